"""A real repository with linked worktrees, on a stage."""

from itertools import count
from pathlib import Path
from uuid import UUID

from sessions_app.actions import jobs, worktrees
from sessions_app.git.store import Store
from sessions_app.models import Worktree
from tests.support.repositories import add_worktree, make_repository
from tests.support.stores import stored

FILES = {"README.md": "Hello\n", ".gitignore": ".env\n*.log\n", ".worktreeinclude": ".env\n"}


class Project:
    def __init__(self, stage):
        self.stage, self.asker, self._numbers = stage, stage.asker, count(1)
        self.folder = make_repository(stage.repository.path, FILES)
        stage.repository.kind = "git"
        stage.repository.save()

    def new_worktree(self) -> tuple[Worktree, Path]:
        branch = f"topic-{next(self._numbers)}"
        path = add_worktree(self.folder, branch)
        return self.stage.repository.worktrees.create(path=str(path), branch=branch), path

    @property
    def store(self) -> Store:
        return Store(self.folder, self.stage.config.data.stores)

    def stored(self, *command: str) -> str:
        """What git prints when it can read Orca's snapshots and saved work too."""
        return stored(self.store, *command)

    def do(self, action, *arguments) -> dict:
        """Runs a job to its end."""
        job = jobs.outcome_of(action(self.asker, *arguments))
        return job | {"id": UUID(job["id"])}

    def remove(self, worktree, force=False, delete_branch=None) -> dict:
        return self.do(worktrees.remove, worktree.id, force, delete_branch)["result"]
