"""A repository with a bare remote and a colleague's clone, on whichever machine has them."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.repositories import ISOLATED, commit, git, make_repository


@dataclass
class Project:
    home: Path  # as its own machine sees it
    enter: tuple[str, ...] = ()  # the command that gets there
    id: str = ""

    @property
    def path(self) -> Path:
        return self.home / "project"

    @property
    def remote(self) -> Path:
        return self.home / "remote.git"

    def make(self, disk: Path, files: dict[str, str]) -> None:
        """`disk` is `home`, as this process sees it."""
        commit(make_repository(disk / "project", {}), files, "Begin")
        git(disk, "init", "--bare", "--initial-branch=main", "remote.git")
        git(disk / "remote.git", "config", "core.logAllRefUpdates", "true")
        self.run(f"git remote add origin {self.remote}; git push --quiet -u origin main")
        identity = "-c user.name=Colleague -c user.email=colleague@example.com"
        self.run(f"git clone --quiet {identity} remote.git colleague", self.home)

    def run(self, script: str, folder: Path | str = "") -> str:
        done = self.attempt(script, folder)
        assert done.returncode == 0, (script, done.stdout, done.stderr)
        return done.stdout.strip()

    def attempt(self, script: str, folder: Path | str = "") -> subprocess.CompletedProcess:
        command = [*self.enter, "sh", "-ec", f'cd "$0"; {script}', folder or self.path]
        environment = ISOLATED | {"PATH": os.environ["PATH"], "GIT_OPTIONAL_LOCKS": "0"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def colleague_pushes(self, name: str) -> None:
        clone = self.home / "colleague"
        self.run(f"echo {name} > work/{name}; git add --all; git commit -qm {name}", clone)
        attempts = (self.attempt("git pull -q --rebase; git push -q", clone) for _ in range(200))
        assert any(each.returncode == 0 for each in attempts), f"{name} could not be pushed."
