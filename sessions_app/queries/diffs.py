"""Asking a worktree's host what has changed in it."""

import re
from base64 import b64decode
from dataclasses import asdict
from typing import Any
from uuid import UUID

from orca_web.platform.english import _
from sessions_app.git.changes import Changes, Position
from sessions_app.git.shipping.resolving import ConflictedFile
from sessions_app.git.snapshots.taking_back import Wish
from sessions_app.models import Message, Worktree
from sessions_app.queries import host_calls
from sessions_app.queries.problems import usable
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable

BASE, UNCOMMITTED = "base", "uncommitted"
OBJECT_ID = re.compile(r"([0-9a-f]{40}|[0-9a-f]{64})?")


def read_position(worktree: Worktree) -> Position:
    return host_calls.read_position.ask(worktree.repository.host, *_place(worktree))


def list_conflicts(worktree: Worktree) -> list[ConflictedFile]:
    return host_calls.list_conflicts.ask(worktree.repository.host, usable(worktree).path)


def describe_branch(worktree: Worktree) -> dict[str, Any]:
    return host_calls.describe_branch.ask(worktree.repository.host, *_place(worktree))


def read_changes(worktree: Worktree, scope: str = BASE) -> tuple[Position, Changes]:
    """`scope` is "base", "uncommitted", or the id of the message that began a turn."""
    place, trees = _place(worktree), () if scope in (BASE, UNCOMMITTED) else _trees(worktree, scope)
    return host_calls.read_changes.ask(
        worktree.repository.host, worktree.id, *place, scope == BASE, *trees
    )


def read_diff(worktree: Worktree, old_blob: str, new_blob: str) -> tuple[str, bool]:
    folder = _holding(worktree, old_blob, new_blob)
    return host_calls.read_diff.ask(worktree.repository.host, folder, old_blob, new_blob)


def read_diff_to_show(worktree: Worktree, old_blob: str, new_blob: str) -> tuple[str, bool, int]:
    folder = _holding(worktree, old_blob, new_blob)
    return host_calls.read_diff_to_show.ask(worktree.repository.host, folder, old_blob, new_blob)


def read_lines(worktree: Worktree, blob: str, first: int, last: int) -> list[str]:
    folder = _holding(worktree, blob)
    return host_calls.read_blob_lines.ask(worktree.repository.host, folder, blob, first, last)


def read_image(worktree: Worktree, blob: str) -> bytes:
    folder = _holding(worktree, blob)
    return b64decode(host_calls.read_blob_image.ask(worktree.repository.host, folder, blob))


def preview(worktree: Worktree, wish: Wish) -> dict[str, Any]:
    """What taking these steps back would do, or why it cannot be done."""
    try:
        about = (worktree.id, usable(worktree).path, asdict(wish))
        return {"plan": host_calls.preview_rewind.ask(worktree.repository.host, *about)}
    except Unavailable:
        return {"plan": None}
    except Refusal as refusal:
        return {"plan": None, "no_files": refusal.message}


def _holding(worktree: Worktree, *blobs: str) -> str:
    """The folder in which to ask for them."""
    if not all(map(OBJECT_ID.fullmatch, blobs)):
        raise BadInput("bad_blob", _("A blob is named by its whole id, as the changes list it."))
    return usable(worktree).path


def _place(worktree: Worktree) -> tuple[str, str, str]:
    return usable(worktree).path, worktree.repository.path, worktree.base


def _trees(worktree: Worktree, scope: str) -> tuple[str, str]:
    """The second is empty while the turn runs."""
    began_turns = Message.objects.filter(chat__worktree=worktree).exclude(tree_before="")
    try:
        message = began_turns.get(id=UUID(scope))
    except (ValueError, Message.DoesNotExist):
        raise NotFound(_("There is no snapshot of such a turn in this worktree.")) from None
    # A turn whose worker was killed has no snapshot of its own end.
    later = began_turns.filter(chat=message.chat_id, number__gt=message.number).order_by("number")
    after = message.tree_after or later.values_list("tree_before", flat=True).first()
    return message.tree_before, after or ""
