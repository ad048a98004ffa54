"""Questions about a host's files. Each is quick, since wakes share their pool."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any, ParamSpec
from uuid import UUID

from django.conf import settings

from orca_web.celery import app
from sessions_app.git import files, repositories, worktrees
from sessions_app.git.command import GitError
from sessions_app.rules.text import redact, secrets_in
from sessions_app.runtime import measuring

P = ParamSpec("P")


def host_question(question: Callable[P, object]) -> None:
    @app.task(name=question.__name__, ignore_result=False)
    @wraps(question)
    def reply(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        try:
            return {"answer": question(*args, **kwargs)}
        except GitError as error:
            code, message = error.code, error.message
        except OSError as error:
            code, message = "file_error", str(error)
        return {"refusal": {"code": code, "message": redact(message, secrets_in(os.environ))}}


@host_question
def inspect_repository(path: str) -> object:
    return asdict(repositories.inspect(path))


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


@app.task(name="measure")
def measure(worktree_id: str) -> None:
    measuring.measure(UUID(worktree_id))
