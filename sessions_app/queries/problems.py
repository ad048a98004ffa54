"""The wording of each problem, in one place, so that it reads alike whoever met it."""

from orca_web.platform import disk
from orca_web.platform.english import _
from sessions_app.models import Chat, Worker, WorkerState, Worktree, job_holding
from sessions_app.providers.agents import Agent
from sessions_app.providers.events import Failure
from sessions_app.queries.capacity import room_of
from sessions_app.rules.lease import OwnerVerdict
from sessions_app.rules.problems import Code, Problem
from sessions_app.rules.refusals import Refusal, Unavailable


def start_failed(agent: Agent, cause: str, remedy: str = "") -> Problem:
    message = _("%(agent)s could not start: %(cause)s") % {"agent": agent.label, "cause": cause}
    return Problem(Code.START_FAILED, message, remedy)


def folder_gone(agent: Agent, folder: str) -> Problem:
    cause = _("the folder %(folder)s was gone.") % {"folder": folder}
    return start_failed(agent, cause, _("Retry once it is back, or use another worktree."))


def absence(worktree: Worktree) -> str:
    if worktree.state == Worktree.State.REMOVED:
        return _("This worktree was removed. Recreate it to go on.")
    words = _("The folder %(folder)s is gone. Put it back, or recreate the worktree.")
    if not worktree.is_linked:
        words = _("The folder %(folder)s is gone. Put it back to go on.")
    return words % {"folder": worktree.path}


def require_present(worktree: Worktree) -> None:
    if worktree.state == Worktree.State.FAILED:
        raise Refusal("worktree_failed", worktree.error)
    if worktree.is_gone:
        raise Refusal(f"worktree_{worktree.state}", absence(worktree))


def start_refused(agent: Agent, failure: Failure) -> Problem:
    if failure.code in ("signed_out", "conversation_missing"):
        return reported(agent, failure)
    return start_failed(agent, failure.message)


def reported(agent: Agent, failure: Failure) -> Problem:
    words = {"agent": agent.label, "name": agent.name, "cause": failure.message}
    match failure.code:
        case "signed_out":
            return Problem(
                Code.SIGNED_OUT,
                _("%(agent)s is not signed in: %(cause)s") % words,
                _(
                    "Sign it in, then retry. Staff can do that on the page, "
                    "or with `orca-web login %(name)s` on this chat's host."
                )
                % words,
            )
        case "conversation_missing":
            return conversation_lost(agent, failure.message)
        case "rate_limited":
            return Problem(Code.RATE_LIMITED, failure.message)
        case "provider_error":
            return Problem(Code.PROVIDER_ERROR, failure.message)


def conversation_lost(agent: Agent, cause: str) -> Problem:
    words = {"agent": agent.label, "cause": cause}
    return Problem(
        Code.CONVERSATION_LOST,
        _("%(agent)s no longer has this conversation: %(cause)s") % words,
        _("The transcript stays here. Start a new chat to go on."),
    )


def process_exited(agent: Agent, cause: str) -> Problem:
    words = {"agent": agent.label, "cause": cause}
    return Problem(Code.PROCESS_EXITED, _("%(agent)s exited unexpectedly: %(cause)s") % words)


def not_taken(agent: Agent, refusal: str) -> Problem:
    words = {"agent": agent.label, "cause": refusal}
    if refusal:
        return Problem(Code.NOT_TAKEN, _("%(agent)s refused this message: %(cause)s") % words)
    return Problem(Code.NOT_TAKEN, _("The turn ended before %(agent)s took this message.") % words)


def attachment_unsaved(cause: str) -> Problem:
    message = _("An attachment could not be saved for the agent: %(cause)s") % {"cause": cause}
    return Problem(Code.ATTACHMENT_UNSAVED, message)


def worker_lost() -> Problem:
    return Problem(
        Code.WORKER_LOST, _("This turn was interrupted: its worker stopped unexpectedly.")
    )


def cut_off(seconds: float) -> Problem:
    message = _("This turn was interrupted: its worker could store nothing for %(n)g seconds.")
    return Problem(Code.CUT_OFF, message % {"n": seconds})


def shut_down() -> Problem:
    return Problem(Code.SHUTDOWN, _("This turn was interrupted when Orca shut down."))


def archived() -> Problem:
    return Problem(Code.CHAT_ARCHIVED, _("The chat was archived before this was sent."))


def ownership_unknown() -> Problem:
    return Problem(
        Code.OWNERSHIP_UNKNOWN,
        _("The worker that runs this chat is not answering."),
        _("Messages wait until it returns or is shown to be gone."),
        OwnerVerdict.UNVERIFIABLE,
    )


def silence(chat: Chat) -> Problem | None:
    """Why we cannot tell what the chat's agent is doing, if we cannot."""
    if disk.is_full():
        message = _("Orca's disk is full, so it can store nothing new.")
        remedy = _("Free some room, and it goes on.")
        return Problem(Code.DISK_FULL, message, remedy, chat.lease.verdict)
    return ownership_unknown() if chat.lease.verdict is OwnerVerdict.UNVERIFIABLE else None


def obstacle(chat: Chat) -> Problem | None:
    """What keeps the chat's messages waiting, apart from the agent itself."""
    if unheard := silence(chat):
        return unheard
    if not chat.lease.released:
        return None if chat.in_turn else _wait_for_job(chat)
    host = chat.worktree.repository.host
    online = list(Worker.objects.online().filter(host=host))
    taking = [worker for worker in online if worker.state is WorkerState.ONLINE]
    if not taking:
        message = _("Waiting for a worker on %(host)s.") % {"host": host.name}
        reasons = [worker.incompatibility or _("Its worker is draining.") for worker in online]
        return Problem(Code.NO_WORKER, message, reasons[0] if reasons else "")
    if for_job := _wait_for_job(chat):
        return for_job
    if chat.is_reviewer or any(map(room_of, taking)):
        return None
    words = {"host": host.name, "n": sum(worker.capacity for worker in taking)}
    return Problem(
        Code.AT_CAPACITY,
        _("%(host)s is running all the agents that it may (%(n)d).") % words,
        _("This goes when one of them is free."),
    )


def _wait_for_job(chat: Chat) -> Problem | None:
    job = job_holding(chat)
    return Problem(Code.WORKTREE_PREPARING, str(job.traits.waiting)) if job else None


def usable(worktree: Worktree) -> Worktree:
    require_present(worktree)
    if not worktree.repository.is_git:
        raise Refusal("not_a_repository", _("This is a plain folder, with no git history."))
    if worktree.state == Worktree.State.CREATING:
        raise Unavailable("worktree_preparing", _("The worktree is still being created."))
    return worktree
