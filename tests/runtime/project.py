"""A real repository with linked worktrees, on a worker's host."""

from itertools import count
from pathlib import Path
from uuid import UUID

from sessions_app.actions import jobs
from sessions_app.actions.worktrees import operations
from sessions_app.git.snapshots.store import Store
from sessions_app.models import Worktree
from tests.support.repositories import add_worktree, make_repository
from tests.support.stores import stored

FILES = {"README.md": "Hello\n", ".gitignore": ".env\n*.log\n", ".worktreeinclude": ".env\n"}


class Project:
    def __init__(self, worker_host):
        self.worker_host, self.requester, self._numbers = (
            worker_host,
            worker_host.requester,
            count(1),
        )
        self.folder = make_repository(worker_host.repository.path, FILES)
        worker_host.repository.kind = "git"
        worker_host.repository.save()

    def new_worktree(self) -> tuple[Worktree, Path]:
        branch = f"topic-{next(self._numbers)}"
        path = add_worktree(self.folder, branch)
        return self.worker_host.repository.worktrees.create(path=str(path), branch=branch), path

    @property
    def store(self) -> Store:
        return Store(self.folder, self.worker_host.config.data.stores)

    def stored(self, *command: str) -> str:
        """What git prints when it can read Orca's snapshots and saved work too."""
        return stored(self.store, *command)

    def do(self, action, *arguments) -> dict:
        """Runs a job to its end."""
        job = jobs.outcome_of(action(self.requester, *arguments))
        return job | {"id": UUID(job["id"])}

    def remove(self, worktree, force=False, delete_branch=None) -> dict:
        return self.do(operations.remove, worktree.id, force, delete_branch)["result"]
