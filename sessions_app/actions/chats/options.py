"""Keeping the user's saved choices apart from what the agent says it uses."""

from orca_web.platform.english import _
from sessions_app.actions.chats.journal import add_notice
from sessions_app.models import Chat, Repository
from sessions_app.providers.events import OptionAnswered, OptionChosen
from sessions_app.queries import sandbox_policy
from sessions_app.rules.sandbox import SANDBOX


def permission_modes() -> dict[str, str]:
    return {
        "sandbox": _("Sandbox"),
        "ask": _("Ask first"),
        "edits": _("Accept edits"),
        "plan": _("Plan only"),
        "full": _("Full access"),
    }


def offered_modes(repository: Repository, *, staff: bool) -> dict[str, tuple[str, str]]:
    """Each with its label, and why it will be refused. One that a user may not have is left out."""
    offered = {
        mode: (label, "")
        for mode, label in permission_modes().items()
        if not sandbox_policy.mode_refusal(repository, mode, staff=staff)
    }
    if trouble := sandbox_policy.unavailable(repository):
        offered[SANDBOX] = (_("Sandbox (unavailable)"), trouble)
    return offered


def mode_summaries() -> dict[str, str]:
    """Each goes on from "The agent"."""
    return {
        "sandbox": _("never asks, and can reach only its worktree and the allowed domains"),
        "ask": _("asks before edits, and before commands that change something"),
        "edits": _("edits its worktree freely, and asks before commands that change something"),
        "plan": _("proposes a plan, and changes nothing unless you allow it"),
        "full": _("does anything that its own settings do not deny, without asking"),
    }


def sandboxed_code_warning() -> str:
    return _(
        "This worktree is sandboxed. In this mode the agent is not: code that was written in the "
        "sandbox, such as tests and scripts, runs with all your rights."
    )


def record_answer(chat: Chat, answer: OptionAnswered) -> None:
    name = answer.name
    chat.skipped_options = [skipped for skipped in chat.skipped_options if skipped != name]
    if not answer.refusal:
        chat.reported_options[name] = answer.value
        return
    labels = permission_modes() if name == "permission_mode" else {}
    words = {
        "agent": chat.agent_label,
        "value": labels.get(answer.value, answer.value),
        "reason": answer.refusal,
    }
    add_notice(chat, _("%(agent)s refused “%(value)s”: %(reason)s") % words, warning=True)
    # The user may have chosen again since we asked.
    if chat.saved_options.get(name) == answer.value != SANDBOX:
        del chat.saved_options[name]
        chat.saved_options.setdefault(
            "permission_mode", chat.reported_options.get("permission_mode", "ask")
        )


def record_choice(chat: Chat, choice: OptionChosen) -> None:
    chat.reported_options[choice.name] = choice.value
    if choice.name == "permission_mode" and chat.wants_sandbox:
        # An answer to the agent never takes it out of its sandbox.
        chat.unapplied_options = sorted({*chat.unapplied_options, choice.name})
    else:
        chat.saved_options[choice.name] = choice.value


def record_skip(chat: Chat, name: str) -> None:
    chat.skipped_options = sorted({*chat.skipped_options, name})
    words = {"agent": chat.agent_label, "value": chat.saved_options.get(name, name)}
    notice = _("%(agent)s did not confirm “%(value)s”. It will be tried again at the next start.")
    add_notice(chat, notice % words, warning=True)


def options_in_use(chat: Chat) -> dict[str, str]:
    """What the next message will run under, as far as we know."""
    options = dict(chat.saved_options)
    if chat.lease.released or chat.changes_sides:
        return options
    # An agent may change its own mode, as when it starts to plan.
    for name in {"permission_mode", *chat.skipped_options} - set(chat.unapplied_options):
        if name in chat.reported_options:
            options[name] = chat.reported_options[name]
        elif name != "permission_mode":
            options.pop(name, None)
    return options
