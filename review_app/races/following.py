"""Keeping an entrant's row up with its chat, and having its work checked once it has finished."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from orca_web.platform.english import _
from review_app.controller import checks
from review_app.controller.outdating import look_at_files
from review_app.evidence.files import Files
from review_app.evidence.survey import Question, surveyed
from review_app.models import Check, Entrant
from review_app.races.standings import Standing, locked, standing_of
from review_app.races.store import changing_race, stop_entrant
from review_app.rules.races import EntrantState
from sessions_app.actions.transaction import changing
from sessions_app.git.errors import GitError
from sessions_app.models import Chat, Item, Worktree
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.detours import guarding_git
from sessions_app.runtime.sandbox.git import in_step


def follow(work: Work, entrant: Entrant) -> None:
    """Until it is judged, a user can set it going again."""
    limit = entrant.running_since + timedelta(seconds=entrant.race.time_limit)
    is_overdue = entrant.state == EntrantState.RUNNING and timezone.now() >= limit
    if not (is_overdue or _is_news(entrant, standing_of(entrant.chat))):
        return
    with transaction.atomic():
        standing = standing_of(locked(entrant.chat_id))
    finished = standing.state == EntrantState.FINISHED
    files = _files_of(work, entrant.chat.worktree) if finished else None
    with changing_race(entrant.race_id) as race:
        if race.is_settled or not entrant.row.filter(seen=entrant.seen).exists():
            return  # a user has acted meanwhile
        if is_overdue and standing.state == EntrantState.RUNNING:
            stop_entrant(entrant, _("It had not finished within the race's time limit."))
        elif _is_news(entrant, standing):
            _store(entrant, standing, files)


def follow_hand_over(entrant: Entrant) -> None:
    """The chat that has taken its work over takes its place."""
    note = entrant.chat.items.filter(kind=Item.Kind.STATUS, data__has_key="successor").last()
    if not (note and Chat.objects.filter(id=note.data["successor"]).exists()):
        return
    with changing_race(entrant.race_id) as race, changing(UUID(note.data["successor"])) as chat:
        entrant.row.update(chat=chat, seen="")
        if chat.title.endswith(f" · {race}"):
            chat.title = f"{chat.agent_label} · {race}"


def _is_news(entrant: Entrant, standing: Standing) -> bool:
    if entrant.state == EntrantState.STOPPED:
        return _last_turn(standing) > entrant.seen_turn
    return entrant.seen != _grounds(entrant, standing)


def _last_turn(standing: Standing) -> int:
    return standing.turn.id if standing.turn else 0


def _grounds(entrant: Entrant, standing: Standing) -> str:
    if standing.state == EntrantState.RUNNING:
        return standing.state
    check = entrant.chat.worktree.repository.check_command
    return f"{standing.state} {_last_turn(standing)} {check}"


def _files_of(work: Work, worktree: Worktree) -> Files:
    question = Question(check_command=worktree.repository.check_command)
    try:
        with in_step(work.context, worktree), guarding_git(work.context, worktree.id):
            return surveyed(look_at_files(worktree, "turn"), worktree, question)
    except (GitError, OSError) as error:  # which is no reason to end the race for the others
        return Files(trouble=work.context.redact(str(error)))


def _store(entrant: Entrant, standing: Standing, files: Files | None) -> None:
    now = timezone.now()
    row: dict[str, object] = {"state": standing.state, "cause": standing.cause}
    row |= {"seen": _grounds(entrant, standing), "seen_turn": _last_turn(standing)}
    row |= {"snapshot": {}, "survey": {}, "own_check": None, "ended_at": None}
    if standing.state != EntrantState.RUNNING:
        row["ended_at"] = (standing.turn and standing.turn.ended_at) or now
    elif entrant.state != EntrantState.RUNNING:
        row["running_since"] = now
    if files and (trouble := files.trouble or _why_not_checked(entrant.chat.worktree, files)):
        row |= {"state": EntrantState.FAILED, "cause": trouble}
    elif files:
        [survey] = files.surveys.values()
        check = _check_of(entrant, files) if survey["files"] else None
        row |= {"snapshot": files.pinned, "survey": survey, "own_check": check}
    entrant.row.update(**row)


def _check_of(entrant: Entrant, files: Files) -> Check | None:
    """A failure is tried again, since its mend may lie outside the files."""
    worktree, had = entrant.chat.worktree, entrant.own_check
    if not (command := worktree.repository.check_command):
        return None
    same = had and (had.files_identity, had.command) == (files.identity, command)
    if had and same and (had.succeeded or had.unfinished):
        return had
    return checks.add_users_check(worktree, files=files.pinned)[0]


def _why_not_checked(worktree: Worktree, files: Files) -> str:
    repository = worktree.repository
    return checks.why_not_run(repository, files) if repository.check_command else ""
