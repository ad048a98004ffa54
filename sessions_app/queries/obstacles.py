"""Why a chat, a repository or a host cannot be deleted just now. Each is empty if it can."""

from django.db.models import Q, QuerySet

from orca_web.platform.english import _
from sessions_app import job_kinds
from sessions_app.models import Chat, Host, HostJob, Message, Repository
from sessions_app.rules.status import UNDER_WAY
from sessions_app.supervision import supervisor


def to_deleting_chat(chat: Chat) -> str:
    """An agent can be stopped at any moment, but a rewind or a fork must not be left half done."""
    copying = Q(kind=job_kinds.FORK, arguments__source=str(chat.id))
    if HostJob.objects.open().filter(Q(chat=chat) | copying).exists():
        return _("This chat is being rewound, forked or imported. Wait for that to end.")
    return ""


def to_removing_repository(repository: Repository) -> str:
    chats = Chat.objects.filter(worktree__repository=repository)
    if chat := at_work(chats).first():
        words = _("“%(chat)s” has work under way. Stop it, or wait for it to end.")
        return words % {"chat": chat.parent or chat}
    noticed = [name for name, kind in job_kinds.KINDS.items() if kind.label or kind.holds]
    jobs = HostJob.objects.open().filter(worktree__repository=repository, kind__in=noticed)
    if job := jobs.first():
        words = _("Orca is at work in the worktree “%(name)s”. Cancel that, or wait for it to end.")
        return words % {"name": job.target}
    return supervisor().work_in(repository)


def to_removing_host(host: Host) -> str:
    """What only waits for a worker is no obstacle, or a host that is lost could never go."""
    if host.workers.online().exists():
        return _("A worker is running on %(host)s. Drain or stop it first.") % {"host": host}
    if chat := Chat.objects.filter(worktree__repository__host=host).with_provider().first():
        words = _(
            "The agent of “%(chat)s” may still be running on %(host)s. "
            "If that host is gone for good, release its leases in the records first."
        )
        return words % {"chat": chat.parent or chat, "host": host}
    return ""


def at_work(chats: QuerySet[Chat]) -> QuerySet[Chat]:
    busy = Q(turn__isnull=False) | Q(pending_turn_start=True) | Q(background_tasks__gt=0)
    waiting = Q(id__in=Message.objects.due().values("chat"))
    return chats.filter(busy | waiting | Q(supervision__in=UNDER_WAY))
