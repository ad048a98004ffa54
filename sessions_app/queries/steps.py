"""Which of the things that happened in a worktree a rewind, a fork or an undo takes back."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.git.snapshots.taking_back import Step, Wish
from sessions_app.models import Chat, HostJob, Message, Turn, Worktree
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.messages import MessageState

Dated = tuple[datetime, Step]


def wish_of(job: HostJob) -> Wish:
    """Asked as the job runs, by when the last turn's closing snapshot has been taken."""
    if job.undoes:
        return undoing(job.undoes)
    if "message" not in job.arguments:  # an earlier Orca left it waiting
        return Wish([Step(job.arguments["tree"], "")])
    return back_to(Message.objects.get(id=job.arguments["message"]))


def back_to(message: Message) -> Wish:
    """All that its chat has done since, in turns that are hidden now and in rewinds too."""
    chat, since = message.chat, _began(message)
    later = _that_began_turns(chat.messages.filter(written_at__gt=since))
    return _wish(chat.worktree, _turns(chat, [message, *later], since) + _rewinds(chat, since))


def undoing(job: HostJob) -> Wish:
    """The turns since a rewind go back with it if they leave the conversation."""
    assert job.ended_at
    steps = [(job.ended_at, _step_of(job))]
    if job.kind != job_kinds.REWIND:
        return Wish([steps[0][1]], only=(job.arguments | job.result)["paths"])
    if job.chat and "from_seq" in job.arguments:
        later = _that_began_turns(job.chat.messages.filter(written_at__gt=job.ended_at))
        steps += [*_turns(job.chat, later, job.ended_at), *_rewinds(job.chat, job.ended_at)]
    return _wish(job.target, steps)


def _wish(worktree: Worktree, steps: list[Dated]) -> Wish:
    commits = worktree.jobs.filter(kind=job_kinds.COMMIT, state=HostJobState.DONE)
    results = commits.filter(ended_at__gte=steps[0][0]).values_list("result", flat=True)
    in_order = [step for _at, step in sorted(steps, key=lambda dated: dated[0])]
    return Wish(in_order, worktree.base, [result["commit"] for result in results])


def _that_began_turns(messages: QuerySet[Message]) -> list[Message]:
    reached = messages.exclude(state__in=[MessageState.QUEUED, MessageState.WITHDRAWN])
    return list(reached.exclude(agent_ref="", tree_before="").order_by("written_at"))


def _began(message: Message) -> datetime:
    return message.written_at or message.accepted_at


def _turns(chat: Chat, messages: list[Message], since: datetime) -> list[Dated]:
    turns = Turn.objects.filter(chat__worktree=chat.worktree_id).exclude(ended_at__lt=since)
    now, found = timezone.now(), []
    ends = {turn.prompt_id: turn.ended_at or now for turn in turns.filter(chat=chat)}
    others = turns.exclude(chat=chat).exclude(prompt=None).select_related("prompt")
    for message, following in zip(messages, [*map(_began, messages), now][1:], strict=True):
        began = _began(message)
        # A turn whose worker was killed has no snapshot of its end, and so lasts until the next.
        ended = ends.get(message.id, began) if message.tree_after else following
        beside = [
            (turn.prompt.tree_before, turn.prompt.tree_after)
            for turn in others
            if turn.prompt
            and turn.started_at < ended
            and (turn.ended_at or now) > began
            and turn.prompt.written_at != message.written_at  # a fork's copy of the same turn
        ]
        if message.tree_before or message.state != MessageState.REJECTED:
            found.append((began, Step(message.tree_before, message.tree_after, beside=beside)))
        for turn in message.unprompted_turns:
            found.append((datetime.fromisoformat(turn["at"]), Step(turn["before"], turn["after"])))
    return found


def _rewinds(chat: Chat, since: datetime) -> list[Dated]:
    done = chat.jobs.filter(kind=job_kinds.REWIND, state=HostJobState.DONE, ended_at__gt=since)
    return [(job.ended_at, _step_of(job)) for job in done if job.ended_at and has_files(job)]


def has_files(job: HostJob) -> bool:
    return bool(job.result.get("snapshot"))


def _step_of(job: HostJob) -> Step:
    # An earlier Orca's rewind noted no `after`, and made the files just like its `tree`.
    whole = job.arguments.get("tree", "") if job.kind == job_kinds.REWIND else ""
    return Step(job.result["snapshot"], job.result.get("after", whole), is_turn=False)
