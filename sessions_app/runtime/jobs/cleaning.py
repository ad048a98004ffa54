"""Cleaning a host of what it had of deleted chats. Every step can be repeated."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from orca_web.platform.sqlite.scrubbing import empty_log, rewrite
from sessions_app.actions.deleting.leftovers import Provider
from sessions_app.git.snapshots import pruning
from sessions_app.git.snapshots.store import Store
from sessions_app.models import Conversation, agent_named
from sessions_app.processes.process_tree import Root, end_tree
from sessions_app.processes.sandbox import discard
from sessions_app.queries import search
from sessions_app.runtime.context import boot_id
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.provider.attachments import attachments_folder
from sessions_app.runtime.sandbox.conversations import forget

RUNS_END_WITHIN = 5  # seconds


def clean_up(work: Work) -> None:
    _end_providers(work, work["providers"])
    search.compact()
    rewrite()
    while not empty_log():
        work.pause(1)
    _delete_copies(work)


def _end_providers(work: Work, providers: list[Provider]) -> None:
    deadline = time.monotonic() + RUNS_END_WITHIN
    for provider in providers:
        # A run may write files until it has noticed. The last thing that it does is discard this.
        notes = work.context.config.data.handover(provider["mark"])
        while notes.exists() and time.monotonic() < deadline:
            work.pause(0.02)
        pid, started = provider["pid"], provider["pid_started"]
        same_boot = provider["boot_id"] == boot_id()
        roots = [Root(pid, started)] if pid and started is not None and same_boot else []
        while not end_tree(provider["mark"], roots):
            work.pause(1)
        notes.unlink(missing_ok=True)


def _delete_copies(work: Work) -> None:
    config = work.context.config
    for attachment in work["attachments"]:
        lent = config.sandboxes_dir.glob(f"*/attachments/{attachment}")
        for folder in (attachments_folder(config) / attachment, *lent):
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
    for name, ids in work["conversations"].items():
        agent = agent_named(name)
        if history := agent.protocol.history:
            # A fork has taken these over, or they were imported again since.
            wanted = Conversation.objects.filter(id__in=ids).values_list("id", flat=True)
            unwanted = set(ids) - set(wanted)
            history.let_go(unwanted, agent.environment(work.context.environment))
            forget(work.context, agent, unwanted)
    for chat in work.job.arguments.get("chats", []):
        for home in config.sandboxes_dir.glob(f"*/agents/*/chats/{chat}"):
            discard(home)
    for worktree in work.job.arguments.get("sandboxes", []):
        discard(config.sandboxes_dir / worktree)
    for repository, worktrees in work["snapshots"].items():
        if Path(repository).is_dir():
            pruning.forget(Store(repository, config.data.stores), *worktrees)
