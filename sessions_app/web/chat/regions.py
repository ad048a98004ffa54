"""The parts of a chat's page that show its present state, around the transcript."""

from itertools import takewhile
from typing import Any

from django.db.models.functions import Left
from django.template.loader import render_to_string

from sessions_app.actions.chats.options import offered_modes, options_in_use, permission_modes
from sessions_app.actions.worktrees.operations import setup_to_show
from sessions_app.models import Chat, Worktree
from sessions_app.queries import catalogs, problems, sandbox_policy, usage
from sessions_app.queries.serializers import shown_state
from sessions_app.rules.status import Status
from sessions_app.web.chat.transcript import MESSAGE_PREVIEW, attach_files

REGIONS = ("heading", "outgoing", "activity", "task", "queue", "controls")


def draw(chat: Chat, *, staff: bool = False) -> dict[str, str]:
    status, _problem = shown_state(chat)
    waiting = chat.messages.filter(item=None).queued().of_users().defer("text")
    queued = list(waiting.annotate(preview=Left("text", MESSAGE_PREVIEW)))
    changes = chat.items.order_by("-revision").values_list("updated_at", flat=True)
    attach_files(queued)
    # With no turn to wait for, a message is as good as sent, and is drawn where it will stand.
    due = [] if chat.in_turn else [message for message in queued if not message.paused]
    outgoing = list(takewhile(lambda message: not message.being_edited, due))
    outside = sandbox_policy.only_staff_answer(chat.worktree.repository, chat.lease)
    context = {
        "chat": chat,
        "status": status,
        "waits_for_staff": chat.status == Status.NEEDS_INPUT and outside and not staff,
        "outgoing": outgoing,
        "queue": [message for message in queued if message not in outgoing],
        "can_steer": chat.turn_id and chat.can_steer and not chat.changes_sides,
        "obstacle": problems.obstacle(chat) if outgoing or not chat.lease.released else None,
        "last_output_at": changes.first() if chat.in_turn else None,
        "used": usage.of_chat(chat),
        "notice": worktree_notice(chat.worktree),
        "mode_for_now": permission_modes().get(chat.reported_options.get("permission_mode", "")),
        "modes": offered_modes(chat.worktree.repository, staff=staff),
        **_pickers(chat),
    }
    return {name: render_to_string(f"chat/{name}.html", context) for name in REGIONS}


def worktree_notice(worktree: Worktree, *, polls: bool = False) -> str:
    """That it is gone, or its setup command's output. A page with no chat `polls` for news."""
    setup = None if worktree.is_gone else setup_to_show(worktree)
    if not (setup or worktree.is_gone):
        return ""
    context = {"worktree": worktree, "setup": setup, "polls": polls}
    return render_to_string(
        "changes/notice.html", context | {"absence": problems.absence(worktree)}
    )


def _pickers(chat: Chat) -> dict[str, Any]:
    options = chat.reported_options | options_in_use(chat)
    catalog = catalogs.models_for(chat)
    models = {model["value"]: model["label"] for model in catalog}
    if model := options.get("model"):
        models.setdefault(model, model)
    efforts: list[str] = next((m["efforts"] for m in catalog if m["value"] == model), [])
    mode = options["permission_mode"]
    return {
        "options": options,
        "models": models,
        "efforts": efforts,
        "mode_label": permission_modes().get(mode, mode),
    }
