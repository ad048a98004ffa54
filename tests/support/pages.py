"""A stand-in for the shell's page, on a socket in this process."""

import json
from uuid import uuid4

from asgiref.testing import ApplicationCommunicator
from channels.db import database_sync_to_async
from channels.testing import WebsocketCommunicator

from orca_web.asgi import application
from sessions_app.web.live import frames

PATIENCE = 60


def in_thread(work, *arguments, **options):
    return database_sync_to_async(work)(*arguments, **options)


class PlainSocket(WebsocketCommunicator):
    # Channels' own keep connections from being closed, and so would drain PostgreSQL's pool.
    send_input = ApplicationCommunicator.send_input
    receive_output = ApplicationCommunicator.receive_output


class Page:
    def __init__(self, cookie):
        headers = {"cookie": cookie, "host": "localhost", "origin": "http://localhost"}
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        self.socket = PlainSocket(application, "/socket", pairs)
        self.pieces = []
        self.number = 0

    async def say(self, kind, **fields):
        await self.socket.send_json_to({"type": kind, **fields})

    async def watch(self, chat, revision=0):
        viewing = str(uuid4())
        await self.say("watch", id="w", chat=str(chat.id), viewing=viewing, revision=revision)
        return viewing

    async def frame(self):
        text = ""
        while True:
            self.pieces.append(await self.socket.receive_from(PATIENCE))
            text += self.pieces[-1][1:]
            if not self.pieces[-1].startswith("+"):
                frame = json.loads(text)
                assert (frame["v"], frame["n"]) == (frames.RELEASE, self.number + 1)
                self.number += 1
                return frame

    async def frame_with(self, key):
        while key not in (frame := await self.frame()):
            pass
        return frame

    async def frame_of(self, kind):
        while (frame := await self.frame())["type"] != kind:
            pass
        return frame

    async def is_closed(self):
        while (await self.socket.receive_output(PATIENCE))["type"] != "websocket.close":
            pass
        return True
