"""Comments on lines of a diff, as one message for the agent.

A comment is anchored to lines of a blob. The file may have changed since, so the message gives the
numbers that the lines have now, or says that they may be gone.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from uuid import UUID

from django.utils.translation import gettext as _

from orca_web.platform.text import fenced, without_mentions
from sessions_app.actions.chats import messages
from sessions_app.actions.ledger import operation
from sessions_app.models import Operation, Worktree
from sessions_app.queries import diffs
from sessions_app.queries.serializers import MessageAnswer
from sessions_app.rules.hunks import carry
from sessions_app.rules.refusals import Refusal


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    code: str
    text: str
    removed: bool = False  # the line is in the old version of the file
    blob: str = ""  # the version that `line` counts in; without one, the number is taken as it is
    end_line: int = 0  # the last of several lines


Place = tuple[str, int]


@operation
def send_comments(
    asked: Operation,
    chat_id: UUID,
    comments: Sequence[Comment],
    *,
    epoch: int | None = None,
    viewing: UUID | None = None,
) -> MessageAnswer:
    anchored = [comment for comment in comments if comment.blob and not comment.removed]
    worktree = Worktree.objects.select_related("repository__host").filter(chats=chat_id).first()
    places = _places_now(worktree, anchored) if worktree and anchored else {}
    text = as_message(comments, places)
    return messages.accept_message(asked, chat_id, text, epoch=epoch, viewing=viewing)


def as_message(comments: Sequence[Comment], places: dict[Comment, Place]) -> str:
    parts = []
    for comment in comments:
        path, line = places.get(comment, (comment.path, comment.line))
        heading = _heading(comment, path, line, is_found=comment in places or not comment.blob)
        quoted = without_mentions(f"{heading}\n{fenced(comment.code)}")
        parts.append((path, line, f"{quoted}\n{comment.text.strip()}"))
    parts.sort(key=lambda part: part[:2])
    opening = _("Please address these comments on your changes.")
    return "\n\n".join([opening, *(words for _path, _line, words in parts)])


def _heading(comment: Comment, path: str, line: int, *, is_found: bool) -> str:
    more = max(comment.end_line - comment.line, 0)
    if comment.removed:
        one = _("%(path)s, removed line %(line)d:")
        several = _("%(path)s, removed lines %(line)d to %(end)d:")
    elif is_found:
        one, several = _("%(path)s, line %(line)d:"), _("%(path)s, lines %(line)d to %(end)d:")
    else:
        one = _("%(path)s, line %(line)d when I wrote this (it may have changed since):")
        several = _(
            "%(path)s, lines %(line)d to %(end)d when I wrote this (they may have changed since):"
        )
    return (several if more else one) % {"path": path, "line": line, "end": line + more}


def _places_now(worktree: Worktree, comments: list[Comment]) -> dict[Comment, Place]:
    """Of those that can be found. A host that does not answer is no reason to hold a message."""
    places, diff = {}, cache(partial(diffs.read_diff, worktree))
    with suppress(Refusal):
        files = [file for file in diffs.read_changes(worktree)[1].files if file.new_blob]
        by_path = {file.old_path: file for file in files} | {file.path: file for file in files}
        for comment in comments:
            if file := by_path.get(comment.path):
                same = file.new_blob == comment.blob
                hunks, cut = ("", False) if same else diff(comment.blob, file.new_blob)
                if line := carry(hunks, comment.line, comment.end_line, cut=cut):
                    places[comment] = (file.path, line)
    return places
