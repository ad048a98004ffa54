"""Going back to just before a message, and undoing that.

Nothing is deleted. The later items are hidden, the agent gets a shortened copy of its conversation,
and the files are saved first. So an undo is a rewind like any other, and can itself be undone.
"""

from typing import Any, Literal
from uuid import UUID

from orca_web.platform.english import _, ngettext
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.chats.journal import add_item, clear_problem, redraw
from sessions_app.actions.ledger import operation
from sessions_app.actions.provider.recording import adopt_conversation, forget_conversation
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, HostJob, Item, Message, Operation, Worktree
from sessions_app.queries.problems import require_present
from sessions_app.queries.serializers import JobAnswer
from sessions_app.rules.jobs import HostJobState
from sessions_app.rules.messages import MessageState
from sessions_app.rules.refusals import NotFound, Refusal
from sessions_app.supervision import supervisor

What = Literal["both", "conversation", "files"]
UNDOABLE = (job_kinds.REWIND, job_kinds.DISCARD, job_kinds.RESTORE)
CONVERSATION_FIELDS = (
    "conversation_id",
    "conversation_begun",
    "conversation_has_history",
    "conversation_cost_usd",
    "context_used",
)


def find_message(message_id: UUID) -> Message:
    shown = Message.objects.filter(id=message_id, item__rewound_by=None)
    if message := shown.select_related("chat__worktree__repository__host").first():
        return message
    raise NotFound(_("There is no such message."))


def why_not_conversation(chat: Chat, message: Message | None) -> str:
    if not chat.has_portable_conversation:
        words = _("%(agent)s cannot go back in a conversation, or copy one.")
        return words % {"agent": chat.agent_label}
    if message and not (message.agent_ref and message.state == MessageState.DELIVERED):
        return _("Only a message that began a turn is a place to go back to.")
    return ""


def why_not_files(message: Message) -> str:
    if not message.chat.worktree.repository.is_git:
        return _("A plain folder has no snapshots.")
    return "" if message.tree_before else _("There is no snapshot of the files at that point.")


@operation
def rewind(asked: Operation, message_id: UUID, what: What, overwrite: bool = False) -> JobAnswer:
    message = find_message(message_id)
    chat, arguments = message.chat, dict[str, Any](prompt=str(message))
    if what != "files":
        if reason := why_not_conversation(chat, message):
            raise Refusal("cannot_rewind", reason)
        arguments |= {"from_seq": message.item.seq, **place_before(message)}
    if what != "conversation":
        if reason := why_not_files(message):
            raise Refusal("no_snapshot", reason)
        arguments |= {"tree": message.tree_before, "message": str(message.id)}
        arguments["overwrite"] = overwrite
    require_present(chat.worktree)
    require_nobody_working(chat.worktree)
    return jobs.enqueue(asked, chat.worktree, job_kinds.REWIND, arguments, chat=chat)


@operation
def undo(asked: Operation, job_id: UUID, overwrite: bool = False) -> JobAnswer:
    done = jobs.find_job(job_id)
    if done.state != HostJobState.DONE or done.kind not in UNDOABLE:
        raise Refusal("not_undoable", _("Only a finished rewind or discard can be undone."))
    if HostJob.objects.filter(undoes=done).exists():
        raise Refusal("already_undone", _("This was already undone."))
    require_present(done.target)
    arguments = {"tree": done.result.get("snapshot", ""), "overwrite": overwrite}
    if done.kind != job_kinds.REWIND:
        arguments["paths"] = (done.arguments | done.result)["paths"]
        return jobs.enqueue(asked, done.target, job_kinds.RESTORE, arguments, undoes=done)
    if not _notice_of(done).filter(rewound_by=None).exists():
        raise Refusal("not_undoable", _("A later rewind went back further. Undo that one first."))
    require_nobody_working(done.target)
    if "from_seq" in done.arguments:
        arguments |= {"from_seq": done.arguments["from_seq"], "state": done.result["state"]}
    arguments |= {"prompt": done.arguments["prompt"], "forward": not done.arguments.get("forward")}
    return jobs.enqueue(
        asked, done.target, job_kinds.REWIND, arguments, chat=done.chat, undoes=done
    )


def place_before(message: Message) -> dict[str, str]:
    return {"conversation": message.conversation_id, "before": message.agent_ref}


def require_nobody_working(worktree: Worktree) -> None:
    """Under each chat's lock, so a turn either shows here or sees a job that is already stored."""
    for chat_id in worktree.chats.with_provider().values_list("id", flat=True):
        with changing(chat_id) as chat:
            if chat.busy and chat.is_reviewer:
                words = _("“%(chat)s” is under review. Pause its task, or wait.")
                raise Refusal("worktree_busy", words % {"chat": chat.parent})
            if chat.busy:
                words = _("“%(chat)s” is working in this worktree. Stop it, or wait.")
                raise Refusal("worktree_busy", words % {"chat": chat})


def continue_from(chat: Chat, conversation_id: str) -> None:
    forget_conversation(chat)
    adopt_conversation(chat, conversation_id)
    chat.conversation_begun = chat.conversation_has_history = bool(conversation_id)


def finish_rewind(job: HostJob) -> None:
    assert job.chat_id
    with changing(job.chat_id) as chat:
        state = {name: getattr(chat, name) for name in CONVERSATION_FIELDS}
        if "from_seq" in job.arguments:
            _switch_conversation(chat, job)
        if job.undoes:
            redraw(chat, id__in=_notice_of(job.undoes))
        data = {"rewind": str(job.id), "left_out": job.result.get("left_out", "")}
        data["forward"] = job.arguments.get("forward", False)
        notice = add_item(chat, Item.Kind.STATUS, text=_describe(job), data=data)
        supervisor().rewound(chat)
        jobs.finish(job, state=state, notice=notice.seq)


def _switch_conversation(chat: Chat, job: HostJob) -> None:
    clear_problem(chat)
    chat.epoch += 1
    later = chat.items.filter(seq__gte=job.arguments["from_seq"])
    later.shown().update(rewound_by=job, revision=chat.revision)
    if job.undoes:
        later.filter(rewound_by=job.undoes).update(rewound_by=None, revision=chat.revision)
        for name, value in job.arguments["state"].items():
            setattr(chat, name, value)
    else:
        continue_from(chat, job.result["conversation"])


def _notice_of(job: HostJob) -> Any:
    return Item.objects.filter(chat=job.chat_id, seq=job.result["notice"])


def _describe(job: HostJob) -> str:
    if job.arguments.get("forward"):
        return _("The rewind was undone.")
    if "from_seq" not in job.arguments:
        words = _("Rewound the files to before “%(prompt)s”. The agent has not been told.")
    elif job.arguments.get("tree"):
        words = _("Rewound the conversation and the files to before “%(prompt)s”.")
    else:
        words = _("Rewound the conversation to before “%(prompt)s”. The files are as they were.")
    words %= {"prompt": job.arguments["prompt"]}
    if dropped := job.result.get("dropped"):
        more = ngettext("%(n)d commit was taken back.", "%(n)d commits were taken back.", dropped)
        return f"{words} {more % {'n': dropped}}"
    return words
