"""The variables that a check runs with."""

import os
from collections.abc import Mapping
from pathlib import Path

from sessions_app.processes.toolchains import PASSED_ON, on_path
from sessions_app.runtime.sandbox.environment import cache_variables

PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")
PACKAGE_STORES = ("CARGO_HOME", "GOPATH", "YARN_GLOBAL_FOLDER")


def environment_for(root: Path, home: Path, users: Mapping[str, str]) -> dict[str, str]:
    path = [*(str(root / each) for each in PROJECT_PROGRAMS), *map(str, on_path(users))]
    return {name: users[name] for name in PASSED_ON if name in users} | {
        "PATH": os.pathsep.join(path),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "CI": "1",
        "UV_NO_SYNC": "1",  # or `uv run` would try to build the project again
        "UV_OFFLINE": "1",
        # A project that does not ignore its bytecode would find it altered by every run.
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def packages_in(cache: Path) -> dict[str, str]:
    """For the tools that keep a project's packages in its sandbox's cache, not in the worktree."""
    folders = cache_variables(cache)
    return {name: folders[name] for name in PACKAGE_STORES if os.path.lexists(folders[name])}
