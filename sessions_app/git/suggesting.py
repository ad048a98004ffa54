"""The commands that a repository's files call for, as they are committed on its base branch."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.refs import find_commit
from sessions_app.rules import guessing, project_commands
from sessions_app.rules.project_files import BadFile

LARGEST_FILE = 1_000_000


@dataclass(frozen=True)
class Suggestion:
    commit: str = ""
    from_file: bool = False  # or else guessed
    values: dict[str, Any] = field(default_factory=dict)
    error: str = ""

    @property
    def digest(self) -> str:
        """So that a user accepts only what they were shown."""
        shown = json.dumps([self.from_file, self.values, self.error], sort_keys=True)
        return hashlib.sha256(shown.encode()).hexdigest()[:16]


def suggest(repository: str | Path) -> Suggestion:
    def read(name: str) -> bytes:
        blob = f"{commit}:{name}"
        if name not in paths:
            return b""
        if int(run_git(repository, "cat-file", "-s", blob)) > LARGEST_FILE:
            raise BadFile(name, 1, _("The file is over 1 MB."))
        return os.fsencode(run_git(repository, "cat-file", "blob", blob))

    if not (commit := find_commit(repository, "HEAD")):
        return Suggestion()
    paths = set(git_fields(repository, "ls-tree", "-rz", "--name-only", commit))
    from_file = project_commands.FILE in paths
    try:
        if from_file:
            return Suggestion(commit, True, project_commands.read_file(read(project_commands.FILE)))
        return Suggestion(commit, False, guessing.guess(guessing.Project(paths, read)))
    except (BadFile, GitError) as error:  # a partial clone may lack a file
        return Suggestion(commit, from_file, error=storable(str(error)))
