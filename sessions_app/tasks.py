"""Questions about a host's files. Each is quick, since wakes share their pool."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import wraps
from typing import Any, ParamSpec
from uuid import UUID

from django.conf import settings
from django.db import connection

from orca_web.celery import app
from orca_web.outages import DATABASE_OUTAGES
from sessions_app.git import (
    changes,
    cloning,
    diffs,
    files,
    merging,
    publishing,
    repositories,
    taking_back,
    worktrees,
)
from sessions_app.git.command import GitError
from sessions_app.git.snapshots import Snapshots
from sessions_app.git.store import Store
from sessions_app.git.typed_paths import printable
from sessions_app.providers.environment import without_ours
from sessions_app.rules.text import redact, secrets_in, storable
from sessions_app.runtime import conversations

P = ParamSpec("P")


def host_question(question: Callable[P, object]) -> None:
    # The asker gets what a task throws, and reports the outage as it would its own.
    @app.task(name=question.__name__, ignore_result=False, throws=DATABASE_OUTAGES)
    @wraps(question)
    def reply(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        try:
            return {"answer": question(*args, **kwargs)}
        except GitError as error:
            code, message = error.code, error.message
        except OSError as error:
            code, message = "file_error", str(error)
        message = storable(redact(message, secrets_in(os.environ)))
        return {"refusal": {"code": code, "message": message}}


@host_question
def inspect_repository(path: str) -> object:
    return asdict(repositories.inspect(path))


@host_question
def plan_clone(url: str, typed_folder: str) -> object:
    return cloning.plan_clone(url, typed_folder, settings.ORCA.worktrees_dir)


@host_question
def complete_path(typed: str) -> object:
    return repositories.complete_path(typed)


@host_question
def plan_worktree(
    repository: str, name: str, base: str, taken_paths: list[str], taken_branches: list[str]
) -> object:
    folder = settings.ORCA.worktrees_dir
    return asdict(
        worktrees.plan_worktree(repository, name, base, folder, taken_paths, taken_branches)
    )


@host_question
def find_files(folder: str, typed: str) -> object:
    return files.find_files(folder, typed)


@host_question
def read_position(worktree: str, repository: str, base: str) -> object:
    return asdict(changes.position(worktree, repository, base))


@host_question
def read_changes(
    worktree_id: str, worktree: str, repository: str, base: str, since_base: bool, *trees: str
) -> object:
    position = changes.position(worktree, repository, base)
    snapshots = Snapshots(worktree, settings.ORCA.data.snapshots(UUID(worktree_id)))
    if trees:
        snapshots.require(trees[0])
        snapshots.require(after := trees[1] or snapshots.take().tree)
        found = changes.changes_between(snapshots.store, trees[0], after)
    else:
        since = position.fork_point if since_base else position.head or position.fork_point
        found = changes.changes_since(worktree, since, snapshots.store)
    listed = list(map(vars, found.files))
    return {"position": asdict(position), "files": listed, "unlisted": found.unlisted}


@host_question
def read_diff(worktree: str, old_blob: str, new_blob: str) -> object:
    return diffs.hunks_between(Store(worktree, settings.ORCA.data.stores), old_blob, new_blob)


@host_question
def preview_rewind(worktree_id: str, worktree: str, wish: dict[str, Any]) -> object:
    snapshots = Snapshots(worktree, settings.ORCA.data.snapshots(UUID(worktree_id)))
    return taking_back.plan(snapshots, taking_back.Wish.from_json(wish)).summary()


@host_question
def describe_branch(worktree: str, repository: str, base: str) -> object:
    """What the dialogs that merge and publish it show."""
    position = changes.position(worktree, repository, base)
    subjects = merging.subjects_since(worktree, position.fork_point) if position.ahead else []
    return {
        "position": asdict(position),
        "subjects": list(map(printable, subjects)),
        "uncommitted": len(changes.uncommitted(worktree)),
        "remote": printable(publishing.push_remote(worktree, position.branch)),
        "has_gh": shutil.which("gh") is not None,
    }


@host_question
def find_conversations(repository_id: str, only: str) -> object:
    inherited = without_ours(settings.ORCA.user_environment)
    with closing(connection):
        return conversations.find_conversations(UUID(repository_id), inherited, only)
