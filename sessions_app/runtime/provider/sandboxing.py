"""What a run in Sandbox mode does differently.

Its agent is given full access, and knows of no fifth mode. A process cannot enter or leave a
sandbox, so a chat that changes to or from this mode gets a new one after its turn.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import UUID

from sessions_app.git.untrusted import note_untrusted
from sessions_app.models import Worktree
from sessions_app.processes.launcher import Command
from sessions_app.processes.sandbox import discard
from sessions_app.processes.toolchains import folders_of_program
from sessions_app.providers import events
from sessions_app.providers.agents import Agent
from sessions_app.providers.contract import Launch
from sessions_app.rules.lease import Claim
from sessions_app.rules.sandbox import SANDBOX, Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.provider.attachments import attachments_folder, lend_attachments
from sessions_app.runtime.provider.domain_cards import DomainCards
from sessions_app.runtime.provider.renewal import Renewal
from sessions_app.runtime.sandbox.agent_settings import identities
from sessions_app.runtime.sandbox.confining import confine
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.gate import Wants
from sessions_app.runtime.sandbox.indexes import index_urls
from sessions_app.runtime.sandbox.networks import Network, WayOut


class NoSandbox:
    """What a run asks of its sandbox, with the answers of any other mode."""

    home: Path | None = None
    holder: int | None = None  # of its network

    def prepared(self, launch: Launch) -> Launch:
        return launch

    def confined(self, launch: Launch, command: Command) -> Command:
        return command

    async def ready_for(self, message_id: UUID, wake: Callable[[], None]) -> bool:
        """If not, it calls `wake` when it is."""
        return True

    def has_lapsed(self) -> bool:
        return False

    def mode_for_agent(self, chosen: str) -> str:
        return chosen

    def allows(self, request: events.RequestOpened) -> bool:
        return False

    def may_have(self, conversation_id: str) -> bool:
        return True

    def as_shown(self, event: events.Event) -> events.Event:
        return event

    def keep_signed_in(self, *, working: bool) -> None: ...
    async def lend_attachments(self) -> None: ...
    def card_settled(self) -> None: ...
    def turn_ended(self) -> None: ...
    def close(self) -> None: ...
    async def clear(self, mark: str) -> None: ...


class RunSandbox(NoSandbox):
    def __init__(
        self, context: Context, worktree: Worktree, agent: Agent, claim: Claim | None = None
    ) -> None:
        """With no `claim` on a chat, nobody is asked about a name. It must be closed."""
        self._context, self._worktree, self._agent = context, worktree, agent
        self._folder = SandboxFolder.of(context.config, worktree.id)
        self.home: Path = self._folder.agent_home(agent.name)
        self._unasked = True
        self._sign_in: Renewal | None = None
        self._guarded: dict[str, int] | None = None
        self._cards = DomainCards(context, claim) if claim else None
        self._way_out: WayOut | None = None
        self._own: set[str] = set()  # conversations

    def prepared(self, launch: Launch) -> Launch:
        self._own.add(launch.resume)
        self._folder.create()
        self.home.mkdir(parents=True, exist_ok=True)
        return replace(launch, sandbox_home=self.home)

    def confined(self, launch: Launch, command: Command) -> Command:
        with self._context.networks.kept(self._worktree.id) as network:
            return self._confined_in(network, launch, command)

    def _confined_in(self, network: Network, launch: Launch, command: Command) -> Command:
        scratch = self._folder.scratch(command.mark)
        here = Worktree.objects.filter(sandboxed=True, repository__host=self._context.host_id)
        folders = [Path(path) for path in here.values_list("path", flat=True)]
        launch = replace(launch, sandbox_scratch=scratch, sandboxed_folders=folders)
        needs = self._agent.protocol.sandbox_needs(launch)
        self._sign_in = Renewal(needs.renew) if needs.renew else None
        programs = [Mount(each, each) for each in folders_of_program(launch.program)]
        attached = Mount(self._folder.attachments, attachments_folder(self._context.config))
        lend_attachments(self._context.config, self._worktree.id)
        tools = [launch.tools.url] if launch.tools else []
        urls = [*needs.urls, *tools, *index_urls(launch.environment)]  # its profile may name one
        wants = Wants.of(urls, needs.domains, needs.unwanted)
        self._way_out = network.way_out(wants, launch.environment, self._cards)
        command = confine(
            self._context,
            self._worktree,
            command,
            mounts=[attached, *programs, *needs.mounts],
            variables=needs.variables,
            proxy_port=self._way_out.port,
        )
        self._guarded = identities(Path(self._worktree.path))
        self.holder = network.pid
        return command

    def card_settled(self) -> None:
        if self._cards:
            self._cards.look_again()

    def turn_ended(self) -> None:
        if self._way_out:
            self._way_out.gate.end_turn()

    def close(self) -> None:
        if self._sign_in:
            self._sign_in.close()
        if self._way_out:
            self._way_out.close()
        if self._cards:
            self._cards.close()

    def keep_signed_in(self, *, working: bool) -> None:
        if self._sign_in:
            self._sign_in.keep_fresh(working=working)

    async def ready_for(self, message_id: UUID, wake: Callable[[], None]) -> bool:
        if not self._worktree.is_confined and self._worktree.repository.is_git:  # it was prewarmed
            with suppress(FileNotFoundError):
                await asyncio.to_thread(note_untrusted, self._worktree.path)
        return not self._sign_in or await self._sign_in.ready_for(message_id, wake)

    async def lend_attachments(self) -> None:
        await asyncio.to_thread(lend_attachments, self._context.config, self._worktree.id)

    def has_lapsed(self) -> bool:
        return self._guarded not in (None, identities(Path(self._worktree.path)))

    async def clear(self, mark: str) -> None:
        await asyncio.to_thread(discard, self._folder.scratch(mark))

    def mode_for_agent(self, chosen: str) -> str:
        self._unasked = chosen in (SANDBOX, "full")
        return "full" if self._unasked else chosen

    def allows(self, request: events.RequestOpened) -> bool:
        return self._unasked and request.kind == "approval"

    def may_have(self, conversation_id: str) -> bool:
        """Only the one that it resumes, or a new one. Any other would be carried in and out."""
        if conversation_id not in self._own and (history := self._agent.protocol.history):
            if history.exists(conversation_id, self._agent.environment(self._context.environment)):
                return False
            self._own.add(conversation_id)
        return True

    def as_shown(self, event: events.Event) -> events.Event:
        match event:
            case events.OptionReported("permission_mode", "full"):
                return replace(event, value=SANDBOX)
            case events.OptionAnswered("permission_mode", "full"):
                return replace(event, value=SANDBOX)
        return event
