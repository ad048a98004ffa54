"""Jobs that go back, in the files or in an agent's own conversation, and importing one."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from orca_web.platform.english import _
from orca_web.platform.text import hide, redact, secrets_in
from sessions_app.actions import jobs
from sessions_app.actions.chats import forking, importing, rewinding
from sessions_app.actions.provider.leases import outdate_providers, worker_mark
from sessions_app.git.checkout import not_checked_out
from sessions_app.git.snapshots import discarding, moving, taking_back
from sessions_app.git.snapshots.moments import Moment
from sessions_app.git.snapshots.taking import Snapshot
from sessions_app.git.trees import some_of
from sessions_app.models import Chat, Worktree
from sessions_app.processes.handshake import start_once
from sessions_app.providers.contract import History, Launch, Prompt, Recorded, UsersCommand
from sessions_app.queries import steps
from sessions_app.rules.agents import AgentState
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.provider.sandboxing import RunSandbox
from sessions_app.runtime.provider.secrets import Secrets
from sessions_app.runtime.sandbox.conversations import carry_out

IMPORT_BATCH = 50  # other chats get their turn at the database in between


def rewind(work: Work) -> None:
    job, files = work.job, work.job.arguments.get("tree")
    rewinding.require_nobody_working(work.worktree)
    if "from_seq" in job.arguments:
        if files and "snapshot" not in job.result:
            _plan(work)  # so that a refusal ends no provider
        chats = Chat.objects.filter(id=_chat(work).id)
        outdate_providers(chats)
        work.wait_for_providers_to_end(chats)
        if not job.undoes_id:
            _copy_conversation(work)
    # Last, since it alone changes anything that the user has.
    if files:
        take_back(work)
    rewinding.finish_rewind(job)


def discard(work: Work) -> None:
    done = discarding.discard(work.snapshots(), work["branch"], work["paths"])
    jobs.finish(work.job, **asdict(done))


def fork(work: Work) -> None:
    _copy_conversation(work)
    job = work.job
    if "tree" in job.arguments:
        source = Chat.objects.get(id=work["source"]).worktree
        theirs, ours = work.snapshots(source), work.snapshots()
        if "after" not in job.result:
            branch = work.worktree.branch
            wish = replace(steps.wish_of(job), fork_branch=branch) if work["tree"] else None
            target = taking_back.start_of_fork(theirs, wish)
            _keep(work, ours.take(), target)
        # Its checkout has these, and the source had them too, or leaves them off its disk.
        spare = theirs.ever_unheld() | not_checked_out(source.path)
        moving.move(ours, job.result["snapshot"], job.result["after"], spare)
    forking.finish_fork(job)


def take_back(work: Work) -> None:
    job = work.job
    if "after" not in job.result:
        plan = _plan(work)
        _keep(work, plan.snapshot, plan.target, dropped=len(plan.dropped))
    moving.move(work.snapshots(), job.result["snapshot"], job.result["after"])


def _plan(work: Work) -> taking_back.Plan:
    plan = taking_back.plan(work.snapshots(), steps.wish_of(work.job))
    if not work.job.arguments.get("overwrite"):
        plan.require_no_conflict()
    return plan


def _keep(work: Work, now: Snapshot, target: Moment, **more: object) -> None:
    before, after = moving.keep_both(work.snapshots(), now.moment, target)
    left_out = some_of([*now.nested, *now.left_out])
    jobs.note(work.job, snapshot=before, after=after, left_out=left_out, **more)


def import_conversation(work: Work) -> None:
    agent = _chat(work).profile
    environment = agent.environment(work.context.environment)
    recorded = _history(work).read(work["conversation"], environment, Path(work.worktree.path))
    remaining = islice(recorded, work.job.result.get("stored", 0), None)
    while batch := list(islice(remaining, IMPORT_BATCH)):
        importing.store_batch(work.job, [_without_secrets(each, agent.secrets) for each in batch])
        work.pause(0)
    importing.finish_import(work.job)


def _without_secrets(recorded: Recorded, secrets: Sequence[str]) -> Recorded:
    match what := recorded.what:
        case Prompt():
            what = replace(what, text=hide(what.text, secrets))
        case UsersCommand():
            what = replace(what, text=hide(what.text, secrets), output=hide(what.output, secrets))
        case _:
            what = Secrets((), secrets).kept_from(what)
    return replace(recorded, what=what)


def _copy_conversation(work: Work) -> None:
    if "conversation" in work.job.result:
        return
    context, agent = work.context, _chat(work).profile

    def open_once(launch: Launch) -> str:
        mark = worker_mark(context.worker_id)
        if Worktree.objects.filter(id=work.worktree.id, sandboxed=True).exists():
            with closing(RunSandbox(context, work.worktree, agent)) as sandbox:
                launch = sandbox.prepared(launch)
                standing, conversation_id = start_once(agent, launch, mark, sandbox.confined)
            carry_out(context, agent, work.worktree, conversation_id)
        else:
            standing, conversation_id = start_once(agent, launch, mark)
        if standing.state is not AgentState.READY:
            cause = redact(standing.cause, secrets_in(launch.environment))[-500:]
            words = _("%(agent)s could not copy the conversation: %(cause)s")
            raise Refusal("provider_error", words % {"agent": agent.label, "cause": cause})
        return conversation_id

    copy = ""
    if work["conversation"]:
        source = Chat.objects.get(id=work.job.arguments.get("source", _chat(work).id))
        if source.lease.sandboxed:  # it may be in mid-turn
            carry_out(context, agent, source.worktree, work["conversation"])
        folder = Path(work.worktree.path)
        launch = agent.launch(context.config.agent_paths, context.environment, folder)
        launch = replace(launch, resume=work["conversation"])
        copy = _history(work).fork(launch, work["before"], open_once)
    jobs.note(work.job, conversation=copy)


def _chat(work: Work) -> Chat:
    assert work.job.chat
    return work.job.chat


def _history(work: Work) -> History:
    chat = _chat(work)
    if history := chat.profile.protocol.history:
        return history
    raise Refusal("cannot_rewind", rewinding.why_not_conversation(chat, None))
