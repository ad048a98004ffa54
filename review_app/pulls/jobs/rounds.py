"""The two ends of a round: reading the logs for the agent, and pushing what it changed."""

from contextlib import suppress

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from review_app import prompts
from review_app.github import branches, logs
from review_app.github.api import Project
from review_app.landing import following
from review_app.models import Feedback, PullRequest
from review_app.pulls import rounds
from review_app.pulls.store import changing_pull, expect_news, find_pull_request
from review_app.rules.pulls import FeedbackKind, FeedbackMove, Round, quoted
from sessions_app.actions import jobs
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.messages import require_open
from sessions_app.actions.transaction import changing
from sessions_app.git.changes import uncommitted
from sessions_app.git.errors import GitError
from sessions_app.git.shipping import committing, publishing
from sessions_app.models.choices import move_rows
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.remotes import fetch_briefly
from sessions_app.runtime.jobs.work import Work

MOST_CHECKS, MOST_COMMENTS = 8, 40  # in one round; the rest wait for the next
LONGEST_COMMENT = 10_000  # characters


def gather(work: Work) -> None:
    worktree, pull = work.worktree, find_pull_request(work.worktree.id, work["number"])
    fetch_briefly(work, worktree.repository)
    tip = branches.pushed_tip(worktree.path, remote_of(pull), pull.branch)
    at_work = following.is_in_a_turn(worktree)
    if tip and not at_work and worktree.branch == pull.branch:
        with suppress(GitError):  # then the push will say what is wrong
            branches.catch_up(worktree.path, pull.branch, tip)
    clean = not at_work and branches.has_only(worktree.path, tip or pull.head)

    wanted = rounds.news_of(pull).filter(id__in=work["feedback"])
    comments = list(wanted.exclude(kind=FeedbackKind.CHECK)[:MOST_COMMENTS])
    # Just after a push, GitHub may still report on the commit before it.
    overtaken = tip != pull.head and branches.follows(worktree.path, tip, pull.head)
    checks = [] if overtaken else list(wanted.filter(kind=FeedbackKind.CHECK)[:MOST_CHECKS])
    give_back_connection()
    output = {each.id: _output_of(work, pull, each) for each in checks}

    with (
        changing(rounds.chat_of(worktree).id) as chat,
        changing_pull(worktree.id, pull.number) as pull,
    ):
        require_open(chat)
        sent = list(rounds.news_of(pull).filter(id__in=[each.id for each in checks + comments]))
        if work["automatic"] and not (sent and pull.is_open and pull.automatic):
            pull.round, pull.rounds = Round.NONE, max(0, pull.rounds - 1)
            jobs.finish(work.job)
            return
        if not (sent and pull.is_open):
            raise Refusal("nothing_new", _("That feedback no longer applies, so nothing was sent."))
        pull.message = prompting.prompt(chat, _prompt(pull, sent, output))
        pull.round, pull.began_clean = Round.WITH_AGENT, clean
        move_rows(
            pull.feedback.filter(id__in=[each.id for each in sent]),
            FeedbackMove.SEND,
            message=pull.message,
        )
        jobs.finish(work.job, chat=str(chat.id), message=str(pull.message.id), sent=len(sent))


def push(work: Work) -> None:
    worktree, pull = work.worktree, find_pull_request(work.worktree.id, work["number"])
    if not work["by_user"] and pull.message and following.others_had_a_hand(pull.message):
        raise Refusal("mixed_work", rounds.mixed_work())
    remote = remote_of(pull)
    if pull.is_open and not branches.has_only(worktree.path, pull.head):
        if not remote:
            words = _("No remote here leads to the branch of #%(number)d, so nothing was pushed.")
            raise Refusal("no_remote", words % {"number": pull.number})
        if uncommitted(worktree.path):
            committing.commit(worktree.path, pull.branch, work["message"], None, work.is_cancelled)
        publishing.push(worktree.path, pull.branch, work.is_cancelled, remote)
    with changing_pull(worktree.id, pull.number) as pull:
        pull.round = Round.NONE
        jobs.finish(work.job, remote=remote)
        expect_news(worktree.repository)


def remote_of(pull: PullRequest) -> str:
    """Where its branch is. A fork's branch must never be pushed to the repository itself."""
    if pull.worktree.from_fork:
        return ""
    folder = pull.worktree.path
    found = branches.remote_for(folder, pull.head_project, pull.branch)
    return found or ("" if pull.is_from_fork else publishing.push_remote(folder, pull.branch))


def _output_of(work: Work, pull: PullRequest, check: Feedback) -> tuple[str, str]:
    """What the check reported, and why its log is missing if it is."""
    log, trouble = "", ""
    if job := check.about.get("job"):
        try:
            log = logs.end_of_log(Project.named(pull.project), job)
        except GitError as error:
            trouble = error.message
    parts = [check.author, check.url, check.text[:LONGEST_COMMENT], log]
    return work.context.redact("\n\n".join(filter(None, parts))), work.context.redact(trouble)


def _prompt(pull: PullRequest, sent: list[Feedback], output: dict[int, tuple[str, str]]) -> str:
    """Names of checks and files are others' text too, so they go inside the quotation."""
    checks = [(quoted(output[e.id][0]), output[e.id][1]) for e in sent if e.id in output]
    comments = []
    for each in (each for each in sent if each.id not in output):
        parts = [each.place, each.about.get("code"), each.text[:LONGEST_COMMENT]]
        comments.append((each, quoted(*parts)))
    return prompts.render("pull_feedback", pull=pull, checks=checks, comments=comments)
