"""A chat that enters or leaves the sandbox, with an agent whose transcripts Orca cannot read.

Inside, such an agent keeps its conversation in a folder that is the chat's own. A note there, which
no sandbox sees, names each conversation that last ran inside. One that is on the wrong side is
moved by the agent's own commands, each on its own side. Failing that, the chat begins a new one.
"""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.actions.provider.leases import Reservation
from sessions_app.processes import launcher
from sessions_app.processes.launcher import Command, Output
from sessions_app.processes.sandbox import discard
from sessions_app.processes.toolchains import folders_of_program
from sessions_app.providers import events
from sessions_app.providers.contract import MALFORMED, Launch, Move
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.confining import confine
from sessions_app.runtime.sandbox.folders import SandboxFolder

logger = logging.getLogger(__name__)

PATIENCE = 120  # seconds for each command
LARGEST = 100 * 2**20  # bytes


class Crossing:
    def __init__(self, context: Context, wanted: Reservation, stopped: Callable[[], bool]) -> None:
        self._context, self._wanted, self._stopped = context, wanted, stopped
        self._protocol, self._inward = wanted.agent.protocol, wanted.sandboxed_in is not None
        self._folder = SandboxFolder.of(context.config, wanted.worktree.id)
        self._home = self._folder.chat_home(wanted.agent.name, wanted.claim.chat_id)
        self._left_behind = False

    def prepared(self, launch: Launch) -> Launch:
        """It blocks. Raises OSError for a fault that may pass, and leaves all as it was."""
        if self._protocol.history:
            return launch
        if self._inward:
            self._home.mkdir(parents=True, exist_ok=True)
            launch = replace(launch, sandbox_chat=self._home)
        if not launch.resume or self._note(launch.resume).exists() == self._inward:
            return launch
        scratch = self._folder.scratch(self._wanted.mark)
        with self._context.networks.kept(self._wanted.worktree.id):
            scratch.mkdir(parents=True, exist_ok=True)
            try:
                self._left_behind = not self._move(launch, scratch / "conversation.json")
            finally:
                discard(scratch)
        return replace(launch, resume="") if self._left_behind else launch

    def opened(self, conversation_id: str) -> list[events.Event]:
        """What the chat must hear before it learns that id."""
        if self._home.is_dir():
            note = self._note(conversation_id)
            note.touch() if self._inward else note.unlink(missing_ok=True)
        if not self._left_behind:
            return []
        self._left_behind = False
        words = _("%(agent)s could not take its conversation into or out of the sandbox.")
        notice = words % {"agent": self._wanted.agent.label}
        return [events.Notice("left-behind", notice, warning=True), events.ConversationCleared()]

    def _note(self, conversation_id: str) -> Path:
        digest = hashlib.sha256(conversation_id.encode(errors="replace")).hexdigest()
        return self._home / f"inside-{digest}"

    def _move(self, launch: Launch, file: Path) -> bool:
        if not (move := self._protocol.move(launch, file)):
            return False
        file.touch()
        # Not in the worktree, whose settings an agent may have written.
        room = self._context.config.data.empty_room
        room.mkdir(exist_ok=True)
        source = replace(launch, folder=room) if self._inward else launch
        exported = self._run(source, move, move.export, file, inside=not self._inward)
        try:
            file.write_text(move.cleaned(exported or ""))
        except (*MALFORMED, RecursionError):
            logger.warning("The agent exported no conversation that Orca can read.")
            return False
        return self._run(launch, move, move.import_, file, inside=self._inward) is not None

    def _run(
        self, launch: Launch, move: Move, words: Sequence[str], file: Path, *, inside: bool
    ) -> str | None:
        """What it printed, or None if it failed."""
        environment = {**launch.environment, **move.variables}
        command = Command(words, launch.folder, environment, self._wanted.mark)
        if inside:
            command = self._confined(launch, command, move, file)
        deadline = time.monotonic() + PATIENCE
        with closing(Output(str)) as printed, closing(Output(str)) as errors:

            def too_large() -> bool:
                return printed.size + errors.size > LARGEST

            def should_stop(pid: int) -> bool:
                return self._stopped() or too_large() or time.monotonic() > deadline

            status = launcher.run(command, printed, errors, should_stop, every=0.1)
            if status is None and not too_large():
                raise OSError(_("It took too long to move its conversation."))
            return printed.read(printed.size) if status == 0 and not too_large() else None

    def _confined(self, launch: Launch, command: Command, move: Move, file: Path) -> Command:
        needs = self._protocol.sandbox_needs(
            replace(
                launch,
                sandbox_home=self._folder.agent_home(self._wanted.agent.name),
                sandbox_chat=self._home,
                sandbox_scratch=file.parent,
            )
        )
        to_read = [Mount(each, each) for each in (*folders_of_program(launch.program), file)]
        confined = confine(
            self._context,
            self._wanted.worktree,
            command,
            mounts=[*to_read, *needs.mounts],
            variables={**needs.variables, **move.variables},
        )
        assert confined.sandbox
        return replace(confined, sandbox=replace(confined.sandbox, layered=False))
