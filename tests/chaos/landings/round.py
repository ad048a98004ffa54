"""One run: users land branches through the API, while a colleague pushes and processes die."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from random import Random

from tests.chaos.agents import ScriptedClaude
from tests.chaos.client import Client
from tests.chaos.faults import until
from tests.chaos.grounds import Cluster, Ground, ground
from tests.chaos.landings import plan
from tests.chaos.landings.killing import Killer
from tests.chaos.landings.plan import Piece, Size
from tests.chaos.landings.project import Project
from tests.chaos.landings.record import Branch, Record

UNDER_WAY = ("queued", "checking", "with_agent")
PATIENCE = 600  # seconds for one entry; past it, the judge finds it under way
MOST_RETRIES = 5
WITHOUT_PUSHING = (0.4, 0.55)  # the stretch of the run in which worktrees are kept, too
COLLEAGUE_PUSHES = 0.2  # times for each group of branches
KILLS_MAY_LAG = 4  # before the users wait for them


@contextmanager
def play(size: Size, folder: Path, tell: Callable[[str], None] = print) -> Iterator[Record]:
    """The run is over on entering. Its machines stay until leaving, so that it can be judged."""
    record, began = Record(), time.monotonic()
    agent = ScriptedClaude(folder, Path(__file__).with_name("mending_claude.py"))
    with ground(folder, agent.settings, fleet=size.fleet) as product:
        asyncio.run(Round(size, product, record, tell).play())
        product.stop()
        for branch in record.branches:
            folder_name = Path(branch.worktree["path"]).name
            branch.received = [each.text for each in agent.receipts() if each.chat == folder_name]
        record.output = (folder / "serve.log").read_text(errors="replace")
        record.seconds = time.monotonic() - began
        yield record


class Round:
    def __init__(self, size: Size, product: Ground, record: Record, tell: Callable) -> None:
        self._size, self._record, self._tell = size, record, tell
        self._client, self._killer = Client(product, record), Killer(product, record, size.seed)
        closing = len(product.hosts) if isinstance(product, Cluster) else 1
        self._groups = plan.groups(size.seed, size.landings - closing)
        files = plan.first_files([piece for group in self._groups for piece in group])
        record.projects += _add_projects(product, files)
        self._begun, self._ended, self._pushing = 0, 0, True
        self._colleague = asyncio.Lock()

    async def play(self) -> None:
        projects = self._record.projects
        work = zip(self._groups, cycle(projects))
        async with self._client.http:
            await self._configure(pushing=True)
            users = [self._be_a_user(work) for _ in range(self._size.users)]
            await asyncio.gather(self._do_harm(), *users)
            # It takes to the remote whatever has landed with pushing off.
            await self._configure(pushing=True)
            for number, project in enumerate(projects):
                await self._land_group([Piece(f"last-{number}")], project)
            for branch in self._record.branches:
                await self._read(branch)

    @property
    def _kills_due(self) -> float:
        """They keep a little ahead of the users, so that the last still finds work to hit."""
        due = (self._size.kills + KILLS_MAY_LAG) * self._begun / len(self._groups)
        return min(due, self._size.kills) - self._record.kills.total()

    async def _do_harm(self) -> None:
        for kill in plan.kills(self._size.seed, self._size.kills):
            await until(lambda: self._kills_due > 0, PATIENCE)
            await self._killer.strike(kill)
        await self._killer.finish()

    async def _be_a_user(self, work: Iterator[tuple[list[Piece], Project]]) -> None:
        for group, project in work:
            await until(lambda: self._kills_due <= KILLS_MAY_LAG, PATIENCE)
            self._begun += 1
            progress = self._begun / len(self._groups)
            if self._pushing == (WITHOUT_PUSHING[0] < progress < WITHOUT_PUSHING[1]):
                await self._configure(pushing=not self._pushing)
            await self._land_group(group, project)

    async def _configure(self, *, pushing: bool) -> None:
        self._pushing = pushing
        how = dict.fromkeys(["push_after_landing", "remove_after_landing"], pushing)
        for project in self._record.projects:
            await self._client.patch(f"/repos/{project.id}", **how)

    async def _land_group(self, group: list[Piece], project: Project) -> None:
        branches = await asyncio.gather(*(self._do_work(piece, project) for piece in group))
        dice = Random(f"{self._size.seed} colleague {group[0].name}")
        landing = [self._land(branch) for branch in branches]
        if dice.random() < COLLEAGUE_PUSHES:
            landing.append(self._push_as_colleague(project, f"beside-{group[0].name}", dice))
        await asyncio.gather(*landing)

    async def _push_as_colleague(self, project: Project, name: str, dice: Random) -> None:
        await asyncio.sleep(dice.uniform(0, 3))
        async with self._colleague:
            await asyncio.to_thread(project.colleague_pushes, name)
        self._record.pushed.append((project, name))

    async def _do_work(self, piece: Piece, project: Project) -> Branch:
        dice = Random(f"{self._size.seed} work {piece.name}")
        worktree = await self._ask(f"/repos/{project.id}/worktrees", dice, name=piece.name)
        branch = Branch(piece, project, worktree, kills_met=-self._record.worker_kills)
        self._record.branches.append(branch)
        committing = f"; git add --all; git commit -qm 'Work of {piece.name}'" * (not piece.commit)
        await asyncio.to_thread(project.run, piece.script + committing, worktree["path"])
        if piece.has_agent:
            chat = await self._ask("/chats", dice, worktree=worktree["id"], agent="claude")
            branch.chat = chat["id"]
            while not await self._has_briefed(branch, dice):
                pass
        return branch

    async def _has_briefed(self, branch: Branch, dice: Random) -> bool:
        """A user would not land the work of a turn that was cut off."""
        text = f"{'Mend nothing' if branch.piece.stubborn else 'Mend all'} ({dice.random()})"
        sent = await self._ask(f"/chats/{branch.chat}/messages", dice, text=text)

        async def outcome() -> str:
            message = await self._client.get(f"/messages/{sent['id']}")
            chat = await self._client.get(f"/chats/{branch.chat}")
            if message["paused"]:
                await self._client.post(f"/messages/{sent['id']}/send-now", dice)
            if message["state"] in ("queued", "sending") or chat["status"] == "working":
                return ""
            return "done" if (message["state"], chat["error"]) == ("delivered", None) else "cut"

        ended = await until(outcome, every=0.5)
        assert ended, f"{branch.piece.name} got no answer."
        return ended == "done"

    async def _land(self, branch: Branch) -> None:
        piece, dice = branch.piece, Random(f"{self._size.seed} land {branch.piece.name}")
        wish = {"squash": piece.squash, "commit": piece.commit}
        self._killer.request_sent.set()
        entry = await self._ask(f"/worktrees/{branch.worktree['id']}/land", dice, **wish)
        path, deadline = f"/landings/{entry['id']}", time.monotonic() + PATIENCE
        while entry["state"] in UNDER_WAY and time.monotonic() < deadline:
            await asyncio.sleep(0.7)
            entry = await self._client.get(path)
            if entry["code"] == "agent_unfinished" and branch.retries < MOST_RETRIES:
                branch.retries += 1
                entry = await self._ask(f"{path}/retry", dice)
        branch.kills_met += self._record.worker_kills
        if branch.chat:  # or its agent would stay
            await self._client.patch(f"/chats/{branch.chat}", archived=True)
        self._ended += 1
        if entry["state"] != "landed":
            self._tell(f"{piece.name}: {entry['state']}. {entry['reason']}")
        if self._ended % 20 == 0:
            self._tell(f"{self._ended} landings, {self._record.kills.total()} kills")

    async def _ask(self, path: str, dice: Random, **fields: object) -> dict:
        for _ in range(MOST_RETRIES):
            if "id" in (answer := await self._client.post(path, dice, **fields)):
                return answer
            self._record.refusals.append(f"{path} {fields}: {answer}")
            self._tell(self._record.refusals[-1])
        raise AssertionError(f"{path} keeps being refused.")

    async def _read(self, branch: Branch) -> None:
        path = f"/worktrees/{branch.worktree['id']}"
        branch.entries = (await self._client.get(f"{path}/landings"))["landings"]
        if branch.chat:
            branch.messages = (await self._client.get(f"/chats/{branch.chat}/messages"))["messages"]


def _add_projects(product: Ground, files: dict[str, str]) -> Iterator[Project]:
    places = [(Project(product.folder), product.folder, {})]
    if isinstance(product, Cluster):
        hosts = product.hosts.values()
        places = [(Project(product.home, h.enter), h.disk, {"host": h.name}) for h in hosts]
    for project, disk, host in places:
        project.make(disk, files)
        added = product.api.post("/repos", json={"path": str(project.path), **host})
        project.id = added.raise_for_status().json()["id"]
        how = {"check_command": "sh check.sh", "unsandboxed_checks": True}
        product.api.patch(f"/repos/{project.id}", json=how).raise_for_status()
        yield project
