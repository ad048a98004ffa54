"""The states of a pull request, of what is said about it, and of the agent's work on that."""

from enum import StrEnum

from sessions_app.rules.lifecycle import Move

MOST_ROUNDS = 3  # that begin by themselves, since the user last sent one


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
    POST = (FeedbackState.ANSWERED,), FeedbackState.POSTING
    CONFIRM = (FeedbackState.POSTING,), FeedbackState.POSTED
    FAIL_TO_POST = (FeedbackState.POSTING,), FeedbackState.ANSWERED
    DISMISS = (FeedbackState.NEW, FeedbackState.ANSWERED), FeedbackState.DISMISSED
