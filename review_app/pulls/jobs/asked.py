"""The jobs in which a user opens, links or changes a pull request.

Each that changes GitHub first looks whether that is done already, so it can be run again.
"""

from contextlib import suppress

from django.db import transaction

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from review_app.github import api, changing, pulls
from review_app.github.api import Project
from review_app.github.pulls import Pull
from review_app.models import PullRequest
from review_app.pulls import drafting, store
from review_app.pulls.jobs import watching
from review_app.rules.pulls import FeedbackKind, FeedbackMove, PullState, Result
from sessions_app.actions import jobs
from sessions_app.git.changes import uncommitted
from sessions_app.git.command import run_gh
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.git.shipping import committing, publishing
from sessions_app.models import HostJob
from sessions_app.models.choices import move_rows
from sessions_app.queries.problems import require_present
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.runtime.jobs.work import Work


def open_pull_request(work: Work) -> None:
    worktree, branch, title, body = work.worktree, work["branch"], work["title"], work["body"]
    options = work.job.arguments.get("options", ())
    # From a second tab, say. GitHub would refuse too, but only after the commit and the push.
    pulls = PullRequest.objects.filter(worktree=worktree, branch=branch)
    if pull := pulls.filter(state=PullState.OPEN).first():
        words = _("This branch already has the open pull request %(pull)s.")
        raise Refusal("already_open", words % {"pull": pull})
    if "commit" in options and uncommitted(worktree.path):
        run_gh(worktree.path, "--version")  # so that nothing is committed if it is missing
        committing.commit(worktree.path, branch, title, None, work.is_cancelled)
    head = find_commit(worktree.path, "HEAD") or ""
    if "proof" in options:
        body = f"{body.rstrip()}\n\n{drafting.proof_of_commit(worktree, head)}".lstrip()
    what = (branch, work["base"], title, body, work.is_cancelled)
    url = publishing.open_pull_request(worktree.path, *what, draft="draft" in options)
    project, number = api.read_address(url) or (None, 0)
    with transaction.atomic():
        if number:
            known = {
                "url": url,
                "title": title,
                "branch": branch,
                "base": work["base"],
                "head": head,
            }
            chosen = {"is_draft": "draft" in options, "automatic": "automatic" in options}
            store.link(worktree, str(project), number, **known, **chosen)
            store.expect_news(worktree.repository)
        jobs.finish(work.job, url=url, number=number or None)


def opening_failed(job: HostJob, _cause: str) -> None:
    """It may exist all the same: someone else opened it, or only the answer was lost."""
    if job.tries:
        store.watch_soon(job.target.repository, search=True)


def link(work: Work) -> None:
    worktree, number = work.worktree, work["number"]
    require_present(worktree)
    give_back_connection()
    project = Project.named(work["project"]) if work["project"] else None
    own = api.project_of(worktree.path)
    if project and str(project).lower() != str(own).lower():
        words = _("That pull request is in %(theirs)s, and this repository is %(ours)s.")
        raise Refusal("other_repository", words % {"theirs": project, "ours": own})
    if not number:
        namesakes = pulls.look(own, [], [worktree.branch]).by_branch[worktree.branch]
        if not (number := watching.own_among(worktree, own, namesakes)):
            words = _("%(project)s has no pull request from “%(branch)s”.")
            raise Refusal("no_pull_request", words % {"project": own, "branch": worktree.branch})
    seen = pulls.look_at(own, number)
    if seen.facts["branch"] != worktree.branch:
        words = _("#%(number)d comes from “%(branch)s”, and this worktree is on “%(ours)s”.")
        raise Refusal("other_branch", words % (seen.facts | {"ours": worktree.branch}))
    store.link(worktree, str(own), number)
    store.watch_soon(worktree.repository)  # in case what follows fails
    watching.take_in(worktree, own, seen)
    jobs.finish(work.job, url=seen.facts["url"], number=number)


def refresh(work: Work) -> None:
    repository = work.worktree.repository
    watching.look(work, repository, also=_pull_of(work))
    watching.watch_again(repository)


def mark_ready(work: Work) -> None:
    project, seen = _look(work)
    if seen.facts["is_draft"]:
        changing.mark_ready(project, seen.facts["node_id"])
    _note(work, project, is_draft=False)


def merge(work: Work) -> None:
    project, _seen = _look(work)
    pull = _pull_of(work)
    if not pull.head.startswith(work["head"]):
        words = _("%(pull)s has new commits since you looked, so it was not merged.")
        raise Refusal("head_changed", words % {"pull": pull})
    if pull.is_merged:
        return
    if obstacle := pull.obstacle:  # GitHub would let an administrator through
        raise Refusal("not_mergeable", obstacle)
    if pull.result in (Result.FAILED, Result.PENDING) and not work["in_spite_of_checks"]:
        words = _("The checks of %(pull)s have not all passed, so it was not merged.")
        raise Refusal("checks_not_passed", words % {"pull": pull})
    method = work["method"] or next(iter(pull.merge_methods), "merge")
    give_back_connection()
    try:
        changing.merge(project, pull.node_id, pull.head, method)
    except GitError:
        _note(work, project)
        if not _pull_of(work).is_merged:  # it can succeed, and only the answer be lost
            raise
    else:
        _note(work, project)


def reply(work: Work) -> None:
    project, seen = _look(work)
    feedback = _pull_of(work).feedback.get(id=work["feedback"])
    if feedback.key not in seen.replied_to:
        text, thread = feedback.answer, feedback.about.get("thread", "")
        if feedback.kind != FeedbackKind.THREAD:
            text = f"@{feedback.author} {text}"
        give_back_connection()
        changing.reply(project, seen.facts["node_id"], thread, feedback.key, text)
    with store.changing_pull(work.worktree.id, work["number"]) as pull:
        move_rows(pull.feedback.filter(id=feedback.id), FeedbackMove.CONFIRM)
        jobs.finish(work.job)


def reply_failed(job: HostJob, _cause: str) -> None:
    with suppress(NotFound), store.changing_pull(job.target.id, job.arguments["number"]) as pull:
        move_rows(pull.feedback.filter(id=job.arguments["feedback"]), FeedbackMove.FAIL_TO_POST)


def _pull_of(work: Work) -> PullRequest:
    return store.find_pull_request(work.worktree.id, work["number"])


def _look(work: Work) -> tuple[Project, Pull]:
    project = Project.named(_pull_of(work).project)
    give_back_connection()
    seen = pulls.look_at(project, work["number"])
    watching.take_in(work.worktree, project, seen)
    return project, seen


def _note(work: Work, project: Project, **known: object) -> None:
    """The change is made, so it is no failure of the job if GitHub will not describe it."""
    with store.changing_pull(work.worktree.id, work["number"]) as pull:
        vars(pull).update(known)
    with suppress(GitError):
        watching.take_in(work.worktree, project, pulls.look_at(project, work["number"]))
    watching.watch_again(work.worktree.repository)
