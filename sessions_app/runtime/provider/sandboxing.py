"""What a run in Sandbox mode does differently.

Its agent is given full access, and knows of no fifth mode. A process cannot enter or leave a
sandbox, so a chat that changes to or from this mode gets a new one after its turn.
"""

from dataclasses import replace
from pathlib import Path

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
from sessions_app.runtime.sandbox.networks import WayOut


class RunSandbox:
    def __init__(
        self, context: Context, worktree: Worktree, agent: Agent, claim: Claim | None = None
    ) -> None:
        """With no `claim` on a chat, nobody is asked about a name. It must be closed."""
        self._context, self._worktree, self._agent = context, worktree, agent
        self._folder = SandboxFolder.of(context.config, worktree.id)
        self.home = self._folder.agent_home(agent.name)
        self._unasked = True
        self.sign_in: Renewal | None = None
        self._guarded: dict[str, int] | None = None
        self._cards = DomainCards(context, claim) if claim else None
        self._way_out: WayOut | None = None
        self.holder: int | None = None  # of its network

    def prepared(self, launch: Launch) -> Launch:
        self._folder.create()
        self.home.mkdir(parents=True, exist_ok=True)
        return replace(launch, sandbox_home=self.home)

    def confined(self, launch: Launch, command: Command) -> Command:
        scratch = self._folder.scratch(command.mark)
        here = Worktree.objects.filter(sandboxed=True, repository__host=self._context.host_id)
        folders = [Path(path) for path in here.values_list("path", flat=True)]
        launch = replace(launch, sandbox_scratch=scratch, sandboxed_folders=folders)
        needs = self._agent.protocol.sandbox_needs(launch)
        self.sign_in = Renewal(needs.renew) if needs.renew else None
        programs = [Mount(each, each) for each in folders_of_program(launch.program)]
        attached = Mount(self._folder.attachments, attachments_folder(self._context.config))
        self.lend_attachments()
        network = self._context.networks.of(self._worktree.id)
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
        self.holder = command.sandbox.network if command.sandbox else None
        return command

    def card_settled(self) -> None:
        if self._cards:
            self._cards.look_again()

    def turn_ended(self) -> None:
        if self._way_out:
            self._way_out.gate.end_turn()

    def close(self) -> None:
        if self.sign_in:
            self.sign_in.close()
        if self._way_out:
            self._way_out.close()
        if self._cards:
            self._cards.close()

    def lend_attachments(self) -> None:
        lend_attachments(self._context.config, self._worktree.id)

    def has_lapsed(self) -> bool:
        return self._guarded not in (None, identities(Path(self._worktree.path)))

    def clear(self, mark: str) -> None:
        discard(self._folder.scratch(mark))

    def mode_for_agent(self, chosen: str) -> str:
        self._unasked = chosen in (SANDBOX, "full")
        return "full" if self._unasked else chosen

    def allows(self, request: events.RequestOpened) -> bool:
        return self._unasked and request.kind == "approval"


def as_shown(event: events.Event) -> events.Event:
    """Of an agent in a sandbox."""
    match event:
        case events.OptionReported("permission_mode", "full"):
            return replace(event, value=SANDBOX)
        case events.OptionAnswered("permission_mode", "full"):
            return replace(event, value=SANDBOX)
    return event
