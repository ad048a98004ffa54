"""What a user asks of a pull request."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from orca_web.platform.text import storable
from review_app.github.api import read_address
from review_app.models import Feedback, PullRequest
from review_app.pulls import kinds, rounds
from review_app.pulls.serializers import PullRequestAnswer, serialize_pull_request
from review_app.pulls.store import changing_pull, held_until, watch_soon
from review_app.rules.pulls import FeedbackKind, FeedbackMove, read_number
from sessions_app.actions.job_queue import add_job
from sessions_app.actions.jobs import enqueue
from sessions_app.actions.ledger import operation, record
from sessions_app.actions.transaction import announce
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.models import HostJob, Operation, Worktree
from sessions_app.models.choices import move_rows
from sessions_app.queries.hosts import require_worker
from sessions_app.queries.problems import usable
from sessions_app.queries.serializers import JobAnswer, serialize_job
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

COMMIT = re.compile("[0-9a-f]{10,64}")
OPTIONS = ("draft", "commit", "proof", "automatic")
LONGEST_REPLY = 60_000  # characters; GitHub takes 65,536


@operation
def open_pull_request(
    asked: Operation,
    worktree_id: UUID,
    branch: str,
    base: str,
    title: str,
    body: str,
    *options: str,
) -> JobAnswer:
    worktree = usable(find_worktree(worktree_id))
    if not title.strip():
        raise BadInput("title_empty", _("The title is empty."))
    arguments = {"branch": branch, "base": base, "title": title.strip(), "body": body}
    return enqueue(asked, worktree, kinds.OPEN, arguments | {"options": list(options)})


@operation
def link_pull_request(asked: Operation, worktree_id: UUID, which: str) -> JobAnswer:
    """`which` is a number or an address. If it is empty, the branch's own is looked for."""
    worktree = usable(find_worktree(worktree_id))
    project, number = read_address(which) or ("", read_number(which))
    if which.strip() and not number:
        raise BadInput("bad_number", _("Give a pull request's number, or its address."))
    with transaction.atomic():
        return _ask(asked, worktree, kinds.LINK, project=str(project), number=number)


@operation
def refresh_pull_request(asked: Operation, worktree_id: UUID) -> JobAnswer:
    with changing_pull(worktree_id) as pull:
        if until := held_until(pull.worktree.repository):
            words = _(
                "GitHub's rate limit is nearly or wholly used up. Orca asks again in %(n)d minutes."
            )
            raise Refusal(
                "rate_limited",
                words % {"n": (until - timezone.now()).total_seconds() // 60 + 1},
                429,
            )
        return _ask(asked, pull.worktree, kinds.REFRESH, number=pull.number)


@operation
def mark_ready(asked: Operation, worktree_id: UUID) -> JobAnswer:
    with _changing_open(worktree_id) as pull:
        return _ask(asked, pull.worktree, kinds.READY, number=pull.number)


@operation
def merge_pull_request(
    asked: Operation, worktree_id: UUID, head: str, method: str, in_spite_of_checks: bool
) -> JobAnswer:
    """`head` is the commit that the user saw, or the start of its id."""
    if not COMMIT.fullmatch(head):
        raise BadInput("bad_head", _("Name the commit to merge by at least 10 digits of its id."))
    with _changing_open(worktree_id) as pull:
        if method and pull.merge_methods and method not in pull.merge_methods:
            words = _("This repository can be merged only by: %(methods)s.")
            raise BadInput("bad_method", words % {"methods": ", ".join(pull.merge_methods)})
        how = {"head": head, "method": method, "in_spite_of_checks": in_spite_of_checks}
        return _ask(asked, pull.worktree, kinds.MERGE, number=pull.number, **how)


@operation
def send_feedback(asked: Operation, worktree_id: UUID) -> JobAnswer:
    with _changing_free(worktree_id) as pull:
        if not rounds.news_of(pull).exists():
            raise Refusal("nothing_new", _("There is no new failed check or comment to send."))
        rounds.chat_of(pull.worktree)
        return _begun(asked, rounds.begin(pull, automatic=False))


@operation
def push_to_pull_request(asked: Operation, worktree_id: UUID, message: str) -> JobAnswer:
    """Commits whatever is uncommitted, with this message."""
    with _changing_free(worktree_id) as pull:
        message = storable(message).strip() or f"Update #{pull.number}"
        return _begun(asked, rounds.begin_push(pull, message, by_user=True))


@operation
def change_pull_request(
    asked: Operation, worktree_id: UUID, automatic: bool | None, dismiss_notice: bool = False
) -> PullRequestAnswer:
    with transaction.atomic():
        with changing_pull(worktree_id) as pull:
            if automatic is not None and automatic != pull.automatic:
                pull.automatic, pull.rounds = automatic, 0
            if dismiss_notice:
                pull.notice = ""
        if pull.wants_a_round:
            watch_soon(pull.worktree.repository)
        return record(asked, serialize_pull_request(pull))


@operation
def post_reply(
    asked: Operation, worktree_id: UUID, feedback_id: int, text: str | None
) -> JobAnswer:
    """With no text, it is the agent's answer as it stands."""
    with changing_pull(worktree_id) as pull:
        feedback = find_feedback(pull, feedback_id)
        text = storable(feedback.answer if text is None else text).strip()
        if not 0 < len(text) <= LONGEST_REPLY:
            words = _("A reply holds from 1 to %(limit)d characters.")
            raise BadInput("bad_reply", words % {"limit": LONGEST_REPLY})
        comment = pull.feedback.filter(id=feedback.id).exclude(kind=FeedbackKind.CHECK)
        if not move_rows(comment, FeedbackMove.POST, answer=text):
            raise Refusal("not_answerable", _("This is not a comment that waits for a reply."))
        return _ask(asked, pull.worktree, kinds.REPLY, number=pull.number, feedback=feedback.id)


@operation
def dismiss_feedback(asked: Operation, worktree_id: UUID, feedback_id: int) -> PullRequestAnswer:
    """New feedback then never goes to the agent, and an answer is never posted."""
    with transaction.atomic():
        with changing_pull(worktree_id) as pull:
            this = pull.feedback.filter(id=find_feedback(pull, feedback_id).id)
            if not move_rows(this, FeedbackMove.DISMISS):
                raise Refusal("not_dismissible", _("This has already been dealt with."))
        return record(asked, serialize_pull_request(pull))


def find_feedback(pull: PullRequest, feedback_id: int) -> Feedback:
    if found := pull.feedback.filter(id=feedback_id).first():
        return found
    raise NotFound(_("This pull request has no such feedback. It may have been resolved."))


@contextmanager
def _changing_open(worktree_id: UUID) -> Iterator[PullRequest]:
    with changing_pull(worktree_id) as pull:
        if not pull.is_open:
            words = _("%(pull)s is merged.") if pull.is_merged else _("%(pull)s is closed.")
            raise Refusal("not_open", words % {"pull": pull})
        yield pull


@contextmanager
def _changing_free(worktree_id: UUID) -> Iterator[PullRequest]:
    with _changing_open(worktree_id) as pull:
        require_worker(usable(pull.worktree).repository.host)
        if pull.is_with_agent:
            raise Refusal(
                "with_agent", _("Earlier feedback is still being dealt with. Wait for that.")
            )
        yield pull


def _ask(asked: Operation, worktree: Worktree, kind: str, **arguments: Any) -> JobAnswer:
    repository = worktree.repository
    require_worker(repository.host)
    place = {"host_id": repository.host_id, "key": kinds.key_of(repository.id)}
    return _begun(asked, add_job(worktree=worktree, kind=kind, arguments=arguments, **place))


def _begun(asked: Operation, job: HostJob) -> JobAnswer:
    announce(job.target.id)
    return record(asked, serialize_job(job))
