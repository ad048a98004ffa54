"""Reading what the user typed."""

import re
from enum import StrEnum

LONGEST_OBJECTIVE = 50_000


class Command(StrEnum):
    BARE = ""
    NEW = "new"
    EDIT = "edit"
    STATUS = "status"
    APPROVE = "approve"
    AUTO_APPROVE_ON = "auto-approve-on"
    AUTO_APPROVE_OFF = "auto-approve-off"
    LAND_ON = "land-on"
    LAND_OFF = "land-off"
    PAUSE = "pause"
    OFF = "off"
    CLEAR = "clear"
    ON = "on"
    RESUME = "resume"
    RETRY_REVIEW = "retry-review"
    SKIP_REVIEW = "skip-review"
    REPAIR = "repair"
    RESTORE = "restore"
    APPROVE_TESTS = "approve-tests"
    REJECT_TESTS = "reject-tests"
    WAIVE_CHECK = "waive-check"
    HELP = "help"


_ASSENT = (
    r"yes|yep|y|ok|okay|sure|lgtm|looks good(?: to me)?|sounds good|go|go ahead|go for it|do it"
    r"|proceed|please|thanks|(?:i )?approved?(?: it| (?:the|this) plan)?|plan approved"
)
_APPROVAL = re.compile(rf"(?!(?:please|thanks)\W*$)(?:(?:{_ASSENT})(?:[ ,.!]+|$))+")


def parse(text: str) -> tuple[Command, str] | None:
    """A word such as "pause" is a command only if it stands alone: an objective may begin so."""
    match text.split(maxsplit=1):
        case [first, *more] if first.lower() == "/task":
            rest = "".join(more).strip()
        case _:
            return None
    word, *objective = rest.split(maxsplit=1) or [""]
    if word.lower() in (Command.NEW, Command.EDIT):
        return Command(word.lower()), "".join(objective)
    if rest.lower() in list(Command):
        return Command(rest.lower()), ""
    return (Command.HELP, "") if rest in ("?", "-h", "--help") else (Command.NEW, rest)


def focus_of_review(text: str) -> str | None:
    """None if it is not `/review`."""
    first, *focus = text.split(maxsplit=1) or [""]
    return "".join(focus).strip() if first.lower() == "/review" else None


def is_plain_approval(text: str) -> bool:
    """Nothing but assent. A "yes, but…" changes the plan, and so approves nothing."""
    return len(text) < 80 and bool(_APPROVAL.fullmatch(" ".join(text.lower().split())))
