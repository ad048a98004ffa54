"""One round: start the product, use it under faults, let it settle, and write down what is so."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.chaos.agents import AGENTS, Agent
from tests.chaos.census import Census
from tests.chaos.client import Client
from tests.chaos.faults import Saboteur, until
from tests.chaos.grounds import Ground, ground
from tests.chaos.plan import plan
from tests.chaos.reading import is_unsettled, read_chat
from tests.chaos.record import Record
from tests.chaos.user import User
from tests.chaos.watcher import Watcher
from tests.support.providers.puppet import is_alive

CENSUS_EVERY = 0.1
SETTLING = 60  # seconds, of which a healthy product needs a few


@dataclass(frozen=True)
class Size:
    seed: int = 1
    messages: int = 5000  # at least: users go on writing until the last fault is over
    faults: int = 300
    chats: int = 20
    watchers: int = 5  # fewer than chats, since one without a hold recovers differently
    provider: str = "scripted"
    fleet: bool = False
    sandbox: bool = False


def play(size: Size, folder: Path, tell: Callable[[str], None] = print) -> Record:
    record, began = Record(), time.monotonic()
    with AGENTS[size.provider](folder) as agent:
        with ground(folder, agent.settings, fleet=size.fleet) as product:
            asyncio.run(Round(size, product, agent, record).play(tell))
            product.stop()
            record.orphans += [f"{_describe(p)}, after serve" for p in product.survivors()]
        record.receipts, record.receipts_lag = agent.receipts(), agent.receipts_lag
        record.twins += agent.twins()
    record.output = (folder / "serve.log").read_text(errors="replace")
    record.seconds = time.monotonic() - began
    return record


class Round:
    def __init__(self, size: Size, product: Ground, agent: Agent, record: Record) -> None:
        self._size = size
        self._product = product
        self._record = record
        self._client = Client(product, record)
        self._census = Census(product.worktrees, agent.argument, record)
        chats = _create_chats(product, agent, size)
        self._users = {
            name: User(name, chat_id, self._client, record, size.seed)
            for name, chat_id in chats.items()
        }
        cookies = httpx.get(product.link, verify=product.tls or True, trust_env=False).cookies
        cookie = "; ".join(f"{name}={value}" for name, value in cookies.items())
        self._watchers = {
            name: Watcher(product, cookie, chats[name]) for name in list(chats)[: size.watchers]
        }

    async def play(self, tell: Callable[[str], None]) -> None:
        async with self._client.http, asyncio.TaskGroup() as tasks:
            onlookers = [tasks.create_task(watcher.watch()) for watcher in self._watchers.values()]
            onlookers.append(tasks.create_task(self._keep_census()))
            users = [tasks.create_task(user.act()) for user in self._users.values()]
            await self._do_harm(tell)
            for user in self._users.values():
                user.finish()
            await asyncio.wait(users)
            await until(self._is_at_rest, SETTLING, every=0.5)
            await self._write_down()
            for onlooker in onlookers:
                onlooker.cancel()

    async def _keep_census(self) -> None:
        while True:
            self._census.take()
            await asyncio.sleep(CENSUS_EVERY)

    async def _do_harm(self, tell: Callable[[str], None]) -> None:
        size, record = self._size, self._record
        cast = (self._client, self._census, self._users, self._watchers)
        saboteur = Saboteur(self._product, *cast, record, size.seed)
        for done, fault in enumerate(plan(size.seed, size.faults, fleet=size.fleet)):
            await self._await_messages(size.messages * done // size.faults)
            await saboteur.strike(fault)
            await asyncio.sleep(fault.rest)
            if done % 20 == 19:
                tell(f"{done + 1} faults, {len(record.sent)} messages")
        await saboteur.let_recover()
        await self._await_messages(size.messages)

    async def _await_messages(self, count: int) -> None:
        sent = self._record.sent
        while (before := len(sent)) < count:
            assert await until(lambda: len(sent) > before), "No chat takes messages any more."

    async def _is_at_rest(self) -> bool:
        for name, user in self._users.items():
            chat = await self._client.get(f"/chats/{user.chat_id}")
            watcher = self._watchers.get(name)
            if chat["status"] == "working" or is_unsettled(chat):
                return False
            if watcher and watcher.page.revision != chat["revision"]:
                return False
        return True

    async def _write_down(self) -> None:
        record = self._record
        for name, user in self._users.items():
            record.chats[name], stored = await read_chat(self._client, name, user.chat_id)
            record.stored += stored
        for name, watcher in self._watchers.items():
            page, final = watcher.page, record.chats[name].revision
            await until(lambda page=page, final=final: page.revision >= final, SETTLING / 4)
            record.pages[name] = page
        await until(self._has_no_strays, SETTLING / 4, every=0.5)
        record.orphans += await self._strays()

    async def _has_no_strays(self) -> bool:
        return not await self._strays()

    async def _strays(self) -> list[str]:
        """Processes that descend from no part of Orca, and providers that no chat owns."""
        everyone, providers = self._product.survivors(), self._census.providers()
        roots = self._product.roots()
        strays = everyone - {each for root in roots for each in (root, *root.children(True))}
        chats = [await self._client.get(f"/chats/{user.chat_id}") for user in self._users.values()]
        owned = {chat["pid"] for chat in chats}
        strays |= {member.process for member in providers if member.pid not in owned}
        return [_describe(process) for process in strays if is_alive(process)]


def _create_chats(product: Ground, agent: Agent, size: Size) -> dict[str, str]:
    def create(route: str, **body: str) -> str:
        return product.api.post(route, json=body).raise_for_status().json()["id"]

    options, profile = dict(agent.chat_options), dict(agent.profile)
    if size.sandbox:
        options["permission_mode"] = "sandbox"
        # Only a profile's variables get in, and the census of survivors goes by this one.
        profile["environment"] = {**profile.get("environment", {}), product.mark: "confined"}
    product.api.patch(f"/agents/{options['agent']}", json=profile).raise_for_status()
    repositories = itertools.cycle([create("/repos", **each) for each in product.make_projects()])
    chats = {}
    for name in (f"chat-{number:02}" for number in range(size.chats)):
        worktree = create(f"/repos/{next(repositories)}/worktrees", name=name)
        chats[name] = create("/chats", worktree=worktree, **options)
    return chats


def _describe(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return f"{' '.join(process.cmdline())[:80]} (pid {process.pid})"
    return f"pid {process.pid}"
