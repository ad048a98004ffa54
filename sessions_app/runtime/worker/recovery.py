"""Cleaning up after a worker on this host that died without settling its chats."""

import asyncio
from contextlib import suppress
from uuid import UUID

from orca_web.platform.data_folder import try_lock
from sessions_app.actions import workers
from sessions_app.actions.provider import endings
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.actions.provider.leases import git_mark, worker_mark
from sessions_app.git.process import TIME_TO_CLEAN_UP
from sessions_app.models import Chat, Lease, Message, agent_named
from sessions_app.processes.command_logs import CommandLogs
from sessions_app.processes.process_tree import Root, end_tree
from sessions_app.queries import problems
from sessions_app.rules.lease import Claim, LeaseLost
from sessions_app.runtime.context import Context, boot_id
from sessions_app.runtime.provider.carrying import Carrying
from sessions_app.runtime.provider.handover import Handover
from sessions_app.runtime.worker.keeping import keep_conversation
from sessions_app.supervision import supervisor


async def report_if_dead(context: Context, worker_id: UUID) -> None:
    if lock := try_lock(context.config.data.worker_lock(worker_id)):
        with lock:
            await context.db(supervisor().worker_gone, worker_id)


async def recover_if_dead(context: Context, worker_id: UUID) -> None:
    """A worker holds its file lock for life, frozen or not, and no lock outlasts a reboot."""
    path = context.config.data.worker_lock(worker_id)
    if lock := try_lock(path):
        with lock:
            await context.db(supervisor().worker_gone, worker_id)
            # Asked first, git drops its locks.
            await asyncio.to_thread(end_tree, git_mark(worker_id), grace=TIME_TO_CLEAN_UP)
            await asyncio.to_thread(end_tree, worker_mark(worker_id))
            CommandLogs(context.config.data, worker_mark(worker_id)).discard_all()
            leases = await context.db(workers.leases_of, worker_id)
            await asyncio.gather(*(settle_abandoned(context, lease) for lease in leases))
            if await context.db(workers.retire, worker_id):
                path.unlink(missing_ok=True)
                notes = context.config.data.handover(worker_mark(worker_id) + "*")
                for left in notes.parent.glob(notes.name):
                    left.unlink(missing_ok=True)


async def settle_abandoned(context: Context, lease: Lease) -> None:
    roots = []
    if lease.pid and lease.pid_started is not None and lease.boot_id == boot_id():
        roots.append(Root(lease.pid, lease.pid_started))
    if not await asyncio.to_thread(end_tree, lease.mark, roots):
        return  # something would not die, so we have no proof; the next sweep tries again
    find_chat = Chat.objects.filter(id=lease.chat_id).select_related("worktree").first
    if lease.sandboxed and (chat := await context.db(find_chat)):
        agent = await context.db(agent_named, chat.agent)
        await keep_conversation(context, agent, chat.conversation_id, chat.worktree)
        await Carrying(context, chat.worktree, wake=lambda: None).close()
    claim = Claim(lease.chat_id, lease.fence)
    message = await context.db(endings.message_in_flight, claim)
    handover, evidence = Handover(context.config.data.handover(lease.mark)), Evidence.NONE
    if message and lease.boot_id == boot_id():
        evidence = handover.evidence(str(message.id))
    if message and evidence is Evidence.NONE:
        evidence = await look_in_transcript(context, message)
    ending = Ending(if_in_turn=problems.worker_lost(), unexpected=True)
    with suppress(LeaseLost):
        await context.db(endings.settle, claim, ending, evidence)
    handover.discard()


async def look_in_transcript(context: Context, message: Message) -> Evidence:
    """Finding our id proves that the agent took the message. Not finding it proves nothing."""
    chat = message.chat
    agent = await context.db.at_once(agent_named, chat.agent)
    environment = agent.environment(context.environment)
    found = await asyncio.to_thread(
        agent.protocol.has_message, chat.conversation_id, str(message.id), environment
    )
    return Evidence.IN_TRANSCRIPT if found else Evidence.NONE
