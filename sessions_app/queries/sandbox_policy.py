"""Who may use which permission mode where, and what a repository that requires the sandbox bars.

There, everyone but staff is *held*: nothing that they do may run outside the sandbox.
"""

from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path

from django.contrib.auth.models import User
from django.db.models import QuerySet

from orca_web.platform.english import _
from sessions_app.models import Chat, Lease, Repository, Worktree
from sessions_app.providers.acp import opencode
from sessions_app.providers.agents import Agent
from sessions_app.providers.contract import Launch
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.sandbox import SANDBOX

# The operations that give a chat's agent nothing to do. Any other, new ones too, drives it.
NOT_DRIVING = {
    *("update_chat", "stop_chat", "dismiss_error", "withdraw_message", "dismiss_message"),
    *("stop_command", "leave_command_out"),
}


class SandboxRequired(Refusal):
    def __init__(self, so: str) -> None:
        message = _("Staff require the sandbox in this repository. %(so)s") % {"so": so}
        super().__init__("sandbox_required", message, HTTPStatus.FORBIDDEN)


def is_held(user: User, repository: Repository) -> bool:
    return repository.sandbox_required and not user.is_staff


def mode_refusal(repository: Repository, mode: str, *, staff: bool) -> Refusal | None:
    if mode == SANDBOX:
        trouble = unavailable(repository)
        return Refusal("sandbox_unavailable", trouble) if trouble else None
    if repository.sandbox_required and not staff:
        return SandboxRequired(_("You can use no other mode."))
    return None


def unavailable(repository: Repository) -> str:
    host = repository.host
    words = _("Sandbox mode does not work on %(host)s. %(why)s")
    return host.mode_trouble and words % {"host": host, "why": host.mode_trouble}


def mode_when_unattended(repository: Repository) -> str:
    return "ask" if unavailable(repository) else SANDBOX


def start_trouble(chat: Chat) -> str:
    """Why its agent must not be started, if so."""
    repository = chat.worktree.repository
    if chat.is_reviewer and repository.sandbox_required and _keeps_its_tools(chat.profile):
        return _(
            "A reviewer runs outside the sandbox, which is required here, and this agent's own "
            "tools cannot be taken away. Staff can choose another in the review settings."
        )
    return unavailable(repository) if chat.wants_sandbox else ""


def _keeps_its_tools(agent: Agent) -> bool:
    as_typed = Launch(Path(agent.command), Path(), {}, "ask", arguments=agent.arguments)
    return agent.protocol.name == "acp" and not opencode.is_started_by(as_typed)


def require_mode(user: User, repository: Repository, mode: str) -> None:
    if refusal := mode_refusal(repository, mode, staff=user.is_staff):
        raise refusal


def require_may_drive(user: User, chat: Chat) -> None:
    if user.is_staff or not chat.worktree.repository.sandbox_required:
        return
    if not chat.wants_sandbox:
        raise SandboxRequired(_("Switch this chat to Sandbox first."))
    if chat.changes_sides and chat.in_turn:
        raise SandboxRequired(_("This agent is outside it until its turn ends. Wait, or stop it."))


def only_staff_answer(repository: Repository, lease: Lease) -> bool:
    """An answer goes to the process that runs now, which may ask between turns too."""
    return repository.sandbox_required and not lease.sandboxed


def require_may_answer(user: User, chat: Chat) -> None:
    if not user.is_staff and only_staff_answer(chat.worktree.repository, chat.lease):
        raise SandboxRequired(_("This agent is outside it. Stop it, or ask staff to answer."))


def require_may_change(user: User, repository: Repository, settings: Iterable[str]) -> None:
    """`settings` are the names of those that reach beyond the sandbox, and would change."""
    if is_held(user, repository) and (names := ", ".join(sorted(settings))):
        raise SandboxRequired(_("Only they can change %(names)s.") % {"names": names})


def require_may_import(user: User, repository: Repository) -> None:
    if is_held(user, repository):
        raise SandboxRequired(_("Only they can import the conversations of its host."))


def would_run_unconfined(chat: Chat) -> bool:
    """Whether its agent would run a sandboxed one's code with all the user's rights."""
    return not (chat.wants_sandbox or chat.is_reviewer) and chat.worktree.is_confined


def promptable(worktree: Worktree) -> QuerySet[Chat]:
    """The chats to which Orca may give work by itself, such as a conflict or a failed check."""
    chats = worktree.chats.listed()
    return chats.filter(saved_options__permission_mode=SANDBOX) if worktree.is_confined else chats


def none_promptable() -> str:
    return _("This worktree is sandboxed, so Orca gives work only to a chat in Sandbox mode.")
