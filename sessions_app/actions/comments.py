"""Comments on lines of a diff, as one message for the agent."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from sessions_app.rules.text import fenced


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    code: str
    text: str
    removed: bool = False  # the line is in the old version of the file


def as_message(comments: Sequence[Comment]) -> str:
    parts = [_("Please address these comments on your changes.")]
    for comment in sorted(comments, key=lambda comment: (comment.path, comment.line)):
        place = _("%(path)s, line %(line)d:")
        if comment.removed:
            place = _("%(path)s, removed line %(line)d:")
        heading = place % {"path": comment.path, "line": comment.line}
        parts.append("\n".join([heading, fenced(comment.code), comment.text.strip()]))
    return "\n\n".join(parts)
