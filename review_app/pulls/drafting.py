"""A pull request's title and description, and what Orca can truthfully say that it has checked."""

import re
from datetime import datetime

from django.utils.text import Truncator

from orca_web.platform.text import redact
from review_app import actions, wording
from review_app.controller.outdating import look_at_files
from review_app.github.pulls import Pull
from review_app.models import Issue, Review
from review_app.rules.states import OPEN, ReviewKind, ReviewState
from sessions_app.git.changes import uncommitted
from sessions_app.git.refs import find_commit
from sessions_app.models import Item, Turn, Worktree

LONGEST_SUMMARY = 4000  # characters
PROOF = re.compile(r"<!-- orca:proof (\w+) -->.*?<!-- /orca:proof -->", re.S)


def draft(worktree: Worktree, subjects: list[str]) -> tuple[str, str]:
    """From the commits' subjects, and the title of the issue or the chat."""
    first = worktree.chats.listed().exclude(title="").order_by("created_at").first()
    issue = Issue.objects.filter(worktree=worktree).first()
    named = issue.title if issue else first.title if first else ""
    title = subjects[0] if len(subjects) == 1 else named or next(iter(subjects), str(worktree))
    listed = "\n".join(f"- {subject}" for subject in subjects if subject != title)
    closes = f"Closes #{issue.number}" if issue else ""  # GitHub knows the word only in English
    return title, "\n\n".join(filter(None, [listed, closes]))


def summary(worktree: Worktree) -> str:
    """The agent's last words. They were not written for GitHub, so the user must see them first."""
    said = Item.objects.shown().filter(chat__in=worktree.chats.listed(), kind=Item.Kind.ASSISTANT)
    last = said.filter(parent=None, turn__state=Turn.State.COMPLETED).order_by("id").last()
    return redact(Truncator(last.text).chars(LONGEST_SUMMARY), ()) if last else ""


def proof(worktree: Worktree, *, same_files: bool = True) -> list[str]:
    """Of the worktree's files, or with `same_files` false, of some other version of them."""
    return [_checked(worktree, same_files), _reviewed(worktree, same_files)]


def proof_of_commit(worktree: Worktree, commit: str) -> str:
    """In a worker. A result counts for the commit only if the worktree holds exactly that."""
    same = _holds_exactly(worktree, commit)
    if same and worktree.files_identity:
        look_at_files(worktree)
    lines = proof(Worktree.objects.get(id=worktree.id), same_files=same)
    heading = f"What Orca checked, as of {commit[:10]}:"
    listed = "\n".join(f"- {line}" for line in lines)
    return f"<!-- orca:proof {commit} -->\n{heading}\n\n{listed}\n<!-- /orca:proof -->"


def with_newer_proof(worktree: Worktree, seen: Pull, last_look: datetime | None) -> str:
    """The description as it should be now, if a commit or a run of the check has outdated it."""
    head, old = seen.facts["head"], PROOF.search(seen.body)
    if not (old and seen.is_ours and seen.facts["state"] == "open"):
        return ""
    check = actions.latest_check(worktree)
    if (check and check.unfinished) or Review.objects.filter(
        chat__worktree=worktree, state__in=OPEN
    ):
        return ""  # what it says names its commit, so is true until there is more to say
    has_run = check and check.ended_at and last_look and check.ended_at > last_look
    if old[1] == head and not (has_run and _holds_exactly(worktree, head)):
        return ""
    new = proof_of_commit(worktree, head)
    return seen.body[: old.start()] + new + seen.body[old.end() :] if new != old[0] else ""


def _holds_exactly(worktree: Worktree, commit: str) -> bool:
    is_there = not worktree.is_gone and find_commit(worktree.path, "HEAD") == commit
    return is_there and not uncommitted(worktree.path)


def _checked(worktree: Worktree, same_files: bool) -> str:
    """It never gives the command, which may hold a secret."""
    check = actions.latest_check(worktree)
    if not (check and (check.succeeded or check.failed)):
        return "The check was not run."
    if check.is_outdated or not same_files:
        if check.succeeded:
            return "Outdated: the check passed on other files than these."
        return "Outdated: the check failed on other files than these."
    return "The check passed." if check.succeeded else "The check failed."


def _reviewed(worktree: Worktree, same_files: bool) -> str:
    whole = Review.objects.filter(
        chat__worktree=worktree, kind__in=[ReviewKind.FINAL, ReviewKind.CHANGE]
    )
    review = whole.filter(state=ReviewState.APPLIED).order_by("created_at").last()
    if not review or review.skipped:
        return "No agent has reviewed it."
    if not (rests_on := wording.proof(review)):
        return "An agent's review did not pass it."
    if review.is_outdated or not same_files:
        return "Outdated: an agent's review passed other files than these."
    return f"An agent's review passed it ({rests_on[0]})."
