"""Carrying out faults. Only processes of the round's own product are ever signalled."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from random import Random

import psutil

from tests.chaos.census import Census
from tests.chaos.client import PATIENCE, Client
from tests.chaos.grounds import Ground
from tests.chaos.plan import Fault
from tests.chaos.record import Blow, Record
from tests.chaos.user import User
from tests.chaos.watcher import Watcher
from tests.support.providers.puppet import is_alive


async def until(condition: Callable, seconds: float = PATIENCE, every: float = 0.05):
    """The condition's first true value, or its last false one."""
    for _ in range(int(seconds / every)):
        result = condition()
        if result := (await result if isinstance(result, Awaitable) else result):
            break
        await asyncio.sleep(every)
    return result


class Saboteur:
    def __init__(
        self,
        product: Ground,
        client: Client,
        census: Census,
        users: dict[str, User],
        watchers: dict[str, Watcher],
        record: Record,
        seed: int,
    ) -> None:
        self._product = product
        self._client = client
        self._census = census
        self._users = users
        self._watchers = watchers
        self._record = record
        self._dice = Random(seed)
        self._frozen: set[psutil.Process] = set()
        self._shown_pids: dict[psutil.Process, int] = {}
        self._sequels: list[asyncio.Task] = []
        self._out: set[str] = set()  # the hosts that are cut off, and PostgreSQL while it is down

    async def strike(self, fault: Fault) -> None:
        """Returns once the fault has landed. Its thaw and its recovery overlap later faults."""
        if fault.calm:
            await self.let_recover()
        match fault.target:
            case "socket":
                await self._drop_socket(fault)
            case "chat":
                user = self._dice.choice(list(self._users.values()))
                await self._stir([user])
                self._follow(self._note(fault, user.chat), self._press_stop(user))
            case "serve":
                await self._stir(self._some_users())
                await self._restart_serve(fault)
            case "network":
                await self._cut(fault)
            case "postgres":
                await self._restart_postgres(fault)
            case "drain":
                await self._drain(fault)
            case _:
                assert await until(lambda: self._signal(fault)), f"There is no {fault.target}."

    async def let_recover(self) -> None:
        sequels, self._sequels = self._sequels, []
        await asyncio.gather(*sequels)

    def _note(self, fault: Fault, chat: str = "") -> Blow:
        blow = Blow(fault.target, fault.how, time.time(), time.time(), chat)
        self._record.blows.append(blow)
        return blow

    def _follow(self, blow: Blow, sequel: Awaitable) -> None:
        async def follow() -> None:
            await sequel
            blow.over_at = time.time()

        self._sequels.append(asyncio.create_task(follow()))

    def _some_users(self) -> list[User]:
        return self._dice.sample(list(self._users.values()), min(3, len(self._users)))

    async def _stir(self, users: list[User]) -> None:
        for user in users:
            user.urge()
        await asyncio.sleep(self._dice.uniform(0, 0.3))

    async def _drop_socket(self, fault: Fault) -> None:
        chat, watcher = self._dice.choice(list(self._watchers.items()))
        self._users[chat].urge()
        assert await until(lambda: watcher.connected), f"The socket of {chat} never came back."
        watcher.drop()
        self._follow(self._note(fault, chat), until(lambda: watcher.connected))

    async def _press_stop(self, user: User) -> None:
        await self._client.post(f"/chats/{user.chat_id}/stop", self._dice)

    async def _restart_serve(self, fault: Fault) -> None:
        blow, product = self._note(fault), self._product
        await asyncio.to_thread(product.kill if fault.how == "kill" else product.stop)
        await asyncio.to_thread(product.start)
        blow.over_at = time.time()

    async def _cut(self, fault: Fault) -> None:
        name, host = self._dice.choice(list(self._product.hosts.items()))
        await self._take_out(name)

        async def mend() -> None:
            await asyncio.sleep(fault.frozen_for)
            host.mend()
            self._out.remove(name)

        host.cut(one_way="one way" in fault.how)
        self._follow(self._note(fault), mend())

    async def _restart_postgres(self, fault: Fault) -> None:
        server = self._product.postgres
        await self._take_out("postgres")

        async def restart() -> None:
            await asyncio.to_thread(server.stop, "immediate" if fault.how == "crash" else "fast")
            await asyncio.sleep(fault.frozen_for)
            await asyncio.to_thread(server.start)
            await self._client.get("/repos")
            self._out.remove("postgres")

        self._follow(self._note(fault), restart())

    async def _take_out(self, name: str) -> None:
        assert await until(lambda: name not in self._out), f"{name} never came back."
        self._out.add(name)
        await self._stir(self._some_users())

    async def _drain(self, fault: Fault) -> None:
        hosts = (await self._client.get("/hosts"))["hosts"]
        running = {process.pid: process for process in self._product.processes("worker")}
        workers = [
            worker for host in hosts for worker in host["workers"] if worker["pid"] in running
        ]
        if workers:
            worker = self._dice.choice(workers)
            await self._client.post(f"/workers/{worker['id']}/drain", self._dice)
            blow = self._note(fault)
            self._follow(blow, self._await_successor(blow, running[worker["pid"]], "worker"))

    async def _signal(self, fault: Fault) -> bool:
        """False if there was nothing to hit."""
        chat = ""
        if fault.target == "provider":
            if not (providers := self._census.providers()):
                return False
            provider = self._dice.choice(providers)
            victim, chat = provider.process, provider.chat
            self._shown_pids[victim] = provider.pid
        else:
            victim = self._dice.choice(self._product.processes(fault.target) or [None])
        if victim is None or victim in self._frozen:
            return False
        await self._stir([self._users[chat]] if chat else self._some_users())
        if not _send(victim, victim.kill if fault.how == "kill" else victim.suspend):
            return False
        blow = self._note(fault, chat)
        if fault.how == "kill":
            blow.killed_at = blow.at
            self._follow(blow, self._await_successor(blow, victim))
        else:
            self._frozen.add(victim)
            self._follow(blow, self._end_freeze(fault, blow, victim))
        return True

    async def _end_freeze(self, fault: Fault, blow: Blow, victim: psutil.Process) -> None:
        if blow.chat:
            self._users[blow.chat].urge()  # a message for the frozen provider's pipe
        await asyncio.sleep(fault.frozen_for)
        if fault.how == "freeze, Stop":
            await self._press_stop(self._users[blow.chat])
            await until(lambda: not is_alive(victim), seconds=15)  # spared if it was idle
        elif fault.how == "freeze until replaced":
            assert await until(lambda: not is_alive(victim)), "serve kept a frozen worker."
        elif fault.how == "freeze, kill" and _send(victim, victim.kill):
            blow.killed_at = time.time()
        thawed = blow.killed_at is None and _send(victim, victim.resume)
        self._frozen.discard(victim)
        if not thawed:
            await self._await_successor(blow, victim)

    async def _await_successor(self, blow: Blow, victim: psutil.Process, kind: str = "") -> None:
        kind = kind or blow.target

        async def shown_gone() -> bool:
            chat = await self._client.get(f"/chats/{self._users[blow.chat].chat_id}")
            return chat["pid"] != self._shown_pids[victim]

        async def replaced() -> bool:
            parts = self._product.processes(kind)
            if victim in parts or len(parts) < self._product.count_of(kind):
                return False
            if kind == "worker":
                return all(map(self._product.has_started, parts))
            return kind == "redis" or bool(await self._client.get("/repos"))

        if blow.target == "worker":
            for user in self._users.values():
                user.urge()  # so that every chat has something to show that it works with
        back = await until(shown_gone if blow.chat else replaced, every=0.1)
        assert back, f"Orca never got over {blow}."


def _send(victim: psutil.Process, signal: Callable[[], None]) -> bool:
    """psutil checks the start time, so a pid that was given to another is never signalled."""
    with suppress(psutil.NoSuchProcess):
        if is_alive(victim):
            signal()
            return True
    return False
