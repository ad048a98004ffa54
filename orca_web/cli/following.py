"""Printing the answer to one message as it comes, and telling how its turn ended."""

import json
import math
import select
import sys
import termios
import time
from argparse import Namespace
from typing import Any

from orca_web.cli import verdicts
from orca_web.cli.client import PAGE, Client, plain
from orca_web.cli.verdicts import Ending

EXIT_STATUS = {"completed": 0, "failed": 1, "needs_input": 3, "stopped": 4, "timeout": 5}
LOOK_EVERY = 0.15  # seconds


def follow(client: Client, message: dict[str, Any], arguments: Namespace, after: int = 0) -> int:
    """`after` is the seq of any item that comes before the message."""
    turn = _Turn(client, message, after, streams=not arguments.json)
    deadline = time.monotonic() + (math.inf if arguments.timeout is None else arguments.timeout)
    while not (ending := turn.look()):
        if time.monotonic() > deadline:
            ending = "timeout", f"It is still going on at {turn.link}"
            break
        time.sleep(LOOK_EVERY)
    outcome, cause = ending
    if arguments.json:
        ids = {"chat": message["chat"], "message": message["id"], "url": turn.link}
        text = "\n\n".join(turn.texts.values())
        why = None if outcome == "completed" else cause or None
        print(json.dumps({**ids, "outcome": outcome, "text": text, "cause": why}))
    else:
        turn.end_line()
        if cause:
            print(plain(cause), file=sys.stderr)
    return EXIT_STATUS[outcome]


class _Turn:
    def __init__(self, client: Client, message: dict[str, Any], after: int, streams: bool) -> None:
        self._client, self._streams, self._after = client, streams, after
        self._chat, self._message = message["chat"], message["id"]
        self._began_at: float = math.inf
        self._told: set[object] = set()
        self._open_reviews: dict[int, str] = {}  # jobs, by the seq of their card
        self._in_mid_line = False
        self.texts: dict[int, str] = {}
        self.link = client.link(self._chat)

    def look(self) -> Ending | None:
        # The items last, so that they hold everything that led to these two.
        message = self._client.get(f"/messages/{self._message}")
        chat = self._client.get(f"/chats/{self._chat}")
        # The others are commands, and a task's automatic prompts.
        look = self._look_at_turn if message["origin"] == "user" else self._look_at_supervised
        ending, stoppage = look(message, chat), chat["stoppage"]
        if ending and ending[0] != "completed" and stoppage and stoppage["goes_on_at"]:
            return ending[0], f"{ending[1]}\nIt goes on by itself at {stoppage['goes_on_at']}."
        return ending

    def _look_at_turn(self, message: dict[str, Any], chat: dict[str, Any]) -> Ending | None:
        ending = self._read_items(to_turns_end=True)
        if message["state"] in ("rejected", "unconfirmed"):
            state = "Not sent" if message["state"] == "rejected" else "Unconfirmed"
            return "failed", f"{state}: {message['cause'] or self.link}"
        if message["state"] == "withdrawn":
            return "stopped", "The message was withdrawn."
        if message["paused"]:
            return "stopped", f"The turn before it did not finish, so it waits at {self.link}"
        if ending:
            return ending
        if (message["state"], chat["status"]) == ("delivered", "idle"):
            return "completed", ""
        return self._attend_to(chat)

    def end_line(self) -> None:
        if self._in_mid_line:
            print(flush=True)
        self._in_mid_line = False

    def _look_at_supervised(self, message: dict[str, Any], chat: dict[str, Any]) -> Ending | None:
        if message["text"].lstrip().lower().startswith("/review"):
            job = verdicts.latest_review(self._client, self._chat)
            if ending := verdicts.of_review(self._client, job):
                self._print(job["card_seq"], job["report"])
            elif chat["stoppage"]:
                return "stopped", f"A usage limit or a budget has paused the review at {self.link}"
            return ending
        ending = verdicts.of_task(self._client, chat)
        self._read_items(to_turns_end=False)
        self._tell_verdicts()
        return ending or self._attend_to(chat)

    def _tell_verdicts(self) -> None:
        for seq, job in list(self._open_reviews.items()):
            if self._client.get(f"/review-jobs/{job}")["state"] in verdicts.JOB_ENDS:
                del self._open_reviews[seq]
                route = f"/chats/{self._chat}/items?after={seq - 1}&limit=1"
                for card in self._client.get(route)["items"]:
                    self._tell(seq, "· " + card["text"].replace("\n", "\n  "))

    def _attend_to(self, chat: dict[str, Any]) -> Ending | None:
        if chat["waiting_on"]:
            self._tell(chat["waiting_on"]["message"], chat["waiting_on"]["message"])
        return self._ask_the_user() if chat["status"] == "needs_input" else None

    def _read_items(self, *, to_turns_end: bool) -> Ending | None:
        cursor, settled = self._after, True
        while True:
            items = self._client.get(f"/chats/{self._chat}/items?after={cursor}")["items"]
            for item in items:
                if item["message"] == self._message:
                    self._began_at = item["seq"]
                if item["seq"] > self._began_at and (ending := self._take(item)) and to_turns_end:
                    return ending
                # Only a text grows, so everything before the first open one can be left behind.
                settled &= (item["kind"], item["state"]) != ("assistant", "open")
                cursor = item["seq"]
                self._after = cursor if settled else self._after
            if len(items) < PAGE:
                return None

    def _take(self, item: dict[str, Any]) -> Ending | None:
        kind, seq, text = item["kind"], item["seq"], item["text"]
        if kind == "turn" and item["state"] != "failed":  # whose cause is the next item
            return ("completed", "") if item["state"] == "done" else ("stopped", "It was stopped.")
        if kind == "status" and item["state"] == "failed":
            return "failed", text
        if kind in ("tool", "status"):
            self._tell(seq, "· " + text.partition("\n")[0][:200])
        elif kind == "review":
            self._open_reviews[seq] = item["data"]["job"]
        elif kind == "assistant" and item["parent"] is None:
            self._print(seq, text)
        return None

    def _print(self, seq: int, text: str) -> None:
        if seq not in self.texts:
            self.end_line()
        if self._streams and (news := plain(text[len(self.texts.get(seq, "")) :])):
            print(news, end="", flush=True)
            self._in_mid_line = not news.endswith("\n")
        self.texts[seq] = text

    def _tell(self, key: object, words: str) -> None:
        if self._streams and key not in self._told:
            self._told.add(key)
            self.end_line()
            print(plain(words), file=sys.stderr, flush=True)

    def _ask_the_user(self) -> Ending | None:
        """It may be answered in the browser meanwhile, so this never waits for a line."""
        if not (self._streams and sys.stdin.isatty()):
            return "needs_input", f"The agent needs your answer at {self.link}"
        for request in self._client.get(f"/chats/{self._chat}/requests")["requests"][:1]:
            data = request["data"]
            if request["kind"] == "question" or data.get("clipped"):
                self._tell(request["id"], f"The agent needs your answer at {self.link}")
            elif request["id"] not in self._told:
                termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before is no answer
                shown = [data.get(name) for name in ("name", "subject", "arguments", "diff")]
                what = "\n".join(filter(None, shown)) or request["text"]
                self._tell(request["id"], f"{what}\nAllow this? [y/N]")
            elif select.select([sys.stdin], [], [], 0)[0]:
                allowed = sys.stdin.readline().strip().lower() in ("y", "yes")
                decision = "allow" if allowed else "deny"
                self._client.post(f"/requests/{request['id']}/answer", decision=decision)
        return None
