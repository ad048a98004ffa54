"""The states of a pull request, of what is said about it, and of the agent's work on that."""

import re
from enum import StrEnum

from orca_web.platform.text import fenced, without_mentions
from sessions_app.rules.lifecycle import Move

MOST_ROUNDS = 3  # that begin by themselves, since the user last sent one
LABEL = re.compile(r"^[-*# ]*(?:Commit message|Reply (\d{1,3}))\**:(?:\*\*)?", re.M | re.I)


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


class Result(StrEnum):
    """Of a check on GitHub."""

    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Round(StrEnum):
    """One round takes feedback to the agent, and the agent's changes to GitHub."""

    NONE = "none"
    GATHERING = "gathering"  # the logs are being read
    WITH_AGENT = "with_agent"
    PUSHING = "pushing"


class FeedbackKind(StrEnum):
    CHECK = "check"
    COMMENT = "comment"  # on the pull request as a whole
    REVIEW = "review"
    THREAD = "thread"  # on a line


class FeedbackState(StrEnum):
    NEW = "new"
    SENT = "sent"
    ANSWERED = "answered"  # by the agent; the reviewer has not seen that
    POSTING = "posting"
    POSTED = "posted"
    DISMISSED = "dismissed"


class FeedbackMove(Move):
    SEND = (FeedbackState.NEW,), FeedbackState.SENT
    TAKE_BACK = (FeedbackState.SENT,), FeedbackState.NEW  # the agent provably never read it
    ANSWER = (FeedbackState.SENT,), FeedbackState.ANSWERED
    POST = (FeedbackState.NEW, FeedbackState.SENT, FeedbackState.ANSWERED), FeedbackState.POSTING
    CONFIRM = (FeedbackState.POSTING, FeedbackState.ANSWERED), FeedbackState.POSTED
    FAIL_TO_POST = (FeedbackState.POSTING,), FeedbackState.ANSWERED
    DISMISS = (FeedbackState.NEW, FeedbackState.ANSWERED), FeedbackState.DISMISSED


def pause_between_looks(quiet_for: float, failures: int) -> float:
    """In seconds. News tends to follow news."""
    if failures:
        return min(60.0 * 2 ** min(failures - 1, 10), 1800)
    return 15 if quiet_for < 300 else 60 if quiet_for < 3600 else 300


def quoted(*parts: str | None) -> str:
    """Others' text, for an agent."""
    return fenced(without_mentions("\n\n".join(filter(None, parts))))


def read_number(text: str) -> int:
    """Of "12" or "#12". Otherwise 0."""
    found = re.fullmatch(r"#?([0-9]{1,9})", text.strip())
    return int(found[1]) if found else 0


def read_answers(text: str, comments: int) -> tuple[str, list[str]]:
    """The commit message in an agent's last words, and its reply to each comment."""
    before, *parts = LABEL.split(text)
    found = {
        number or "": words.strip() for number, words in zip(parts[::2], parts[1::2], strict=True)
    }
    replies = [found.get(str(number), "") for number in range(1, comments + 1)]
    if comments == 1 and not replies[0]:
        replies = [before.strip()]
    return found.get("", "").partition("\n")[0].strip('`*" '), replies
