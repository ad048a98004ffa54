"""A hundred chats stream at once. Ten are watched, by sockets that stand in for pages."""

import asyncio
import json
import re
import time
import uuid
from pathlib import Path
from statistics import median

import httpx
from websockets.asyncio.client import connect

from tests.benchmarks.chatting import STAMP
from tests.benchmarks.rows import p95, row
from tests.chaos.agents import ScriptedClaude
from tests.support.product import Product, wait_until
from tests.support.repositories import make_repository

CHATS, WATCHED, DELTAS, SENDS = 100, 10, 900, 40
MEASURED_FOR = 20  # seconds, while all of them stream


def measure(folder: Path) -> None:
    settings = ScriptedClaude(folder).settings | {"ORCA_MAX_IDLE_PROVIDERS": "0"}
    with Product(folder, settings) as product:

        def post(route: str, **body) -> dict:
            return product.api.post(route, json=body).raise_for_status().json()

        def all_are(**wanted) -> bool:
            time.sleep(0.5)
            return all(
                wanted.items() <= each.items() for each in product.api.get("/chats").json()["chats"]
            )

        repository, chats = post("/repos", path=str(make_repository(folder / "shop")))["id"], []
        for number in range(CHATS):
            worktree = post(f"/repos/{repository}/worktrees", name=f"chat-{number}")["id"]
            chats.append(post("/chats", worktree=worktree, agent="claude")["id"])
            post(f"/chats/{chats[-1]}/start")
        wait_until(lambda: all_are(phase="ready"), "the agents to start")
        for chat in chats:
            post(f"/chats/{chat}/messages", text=f"stream {DELTAS}")
        wait_until(lambda: all_are(status="working"), "every chat to stream")
        lags, sends, seen = asyncio.run(_watch(product, chats))
        wait_until(lambda: all_are(status="idle"), "the turns to end", 300)

        stored = {}
        for chat in chats:
            items = product.api.get(f"/chats/{chat}/items").json()["items"]
            stored[chat] = re.findall(
                STAMP, next(i["text"] for i in items if i["kind"] == "assistant")
            )
        dropped = sum(DELTAS - len(stamps) for stamps in stored.values())
        dropped += sum(stored[chat].index(max(at)) + 1 - len(at) for chat, at in seen.items())
        row(f"{CHATS} chats at 20 deltas a second: delta to socket, p50", median(lags))
        row("  p95", p95(lags), 150)
        row("  deltas dropped", dropped, 0, "")
        row("  a send is accepted, p50", median(sends))
        row("  p95", p95(sends), 100)


async def _watch(product: Product, chats: list[str]):
    cookies = httpx.get(product.link, trust_env=False).cookies  # noqa: ASYNC210
    headers = {"Cookie": "; ".join(map("=".join, cookies.items()))}
    lags, sends, seen = [], [], {chat: set() for chat in chats[:WATCHED]}
    since = (time.time() + 2) * 1000

    async def watch(chat: str) -> None:
        address = f"ws://127.0.0.1:{product.port}/socket"
        async with connect(
            address, origin=product.url, additional_headers=headers, proxy=None
        ) as socket:
            position = {"id": "w", "chat": chat, "viewing": str(uuid.uuid4()), "revision": 0}
            await socket.send(json.dumps({"type": "watch", **position}))
            async for piece in socket:
                now, fresh = time.time() * 1000, set(re.findall(STAMP, piece)) - seen[chat]
                seen[chat] |= fresh
                lags.extend(now - float(at) for at in fresh if float(at) > since)
                if '"type":"heartbeat"' in piece:
                    await socket.send(json.dumps({"type": "read", "n": json.loads(piece[1:])["n"]}))

    def send() -> None:
        time.sleep(2)
        for chat in chats[-SENDS:]:
            began = time.perf_counter()
            product.api.post(f"/chats/{chat}/messages", json={"text": "Next"}).raise_for_status()
            sends.append((time.perf_counter() - began) * 1000)
            time.sleep(max(MEASURED_FOR / SENDS - sends[-1] / 1000, 0))

    async with asyncio.TaskGroup() as tasks:
        watchers = [tasks.create_task(watch(chat)) for chat in seen]
        await asyncio.to_thread(send)
        for watcher in watchers:
            watcher.cancel()
    return lags, sends, seen
