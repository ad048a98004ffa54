"""Keeping a sandbox from the agents' settings in its worktree, which can name programs to run.

Only what exists can be mounted over. So an empty folder, which git does not see, stands in for
each that is missing, for as long as the sandbox is in use.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.providers.approvals import SETTINGS
from sessions_app.rules.sandbox import Mount

NAMES = sorted(SETTINGS - {".git"})
OF_OPENCODE = ("opencode.json", "opencode.jsonc")  # these would show in every listing


def guard(worktree: Path, *, with_opencode: bool) -> list[Mount]:
    mounts = []
    for name in NAMES:
        if with_opencode or name not in OF_OPENCODE:
            with suppress(FileExistsError):
                (worktree / name).mkdir()
        if (worktree / name).exists() and not (worktree / name).is_symlink():
            mounts.append(Mount(worktree / name, worktree / name))
    return mounts


def identities(worktree: Path) -> dict[str, int]:
    """A guard lapses when someone outside replaces what it was mounted over."""
    found = {}
    for name in SETTINGS:
        with suppress(OSError):
            found[name] = (worktree / name).lstat().st_ino
    return found


def remove_stand_ins(worktree: Path) -> None:
    for name in NAMES:
        with suppress(OSError):  # it is a file, or holds some
            (worktree / name).rmdir()


def has_opencode(agents: Iterable[Agent], environment: Mapping[str, str]) -> bool:
    for agent in agents:
        if "opencode" in " ".join([agent.command, *agent.arguments]).lower():
            with suppress(AgentMissing):
                return bool(agent.locate({}, environment))
    return False
