"""Keeping a sandbox from the agents' settings in its worktree, which can name programs to run.

Only what exists can be mounted over. So an empty folder, which git does not see, stands in for
each that is missing, for as long as the sandbox is in use.
"""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.placeholders import IGNORED_BY_OPENCODE, NAMES, stand_ins
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.rules.approvals import SETTINGS
from sessions_app.rules.sandbox import Mount

OF_OPENCODE = ("opencode.json", "opencode.jsonc")  # these would show in every listing
NO_SETTINGS = '{"$schema": "https://opencode.ai/config.json"}\n'  # or OpenCode would add that


def require_no_links(worktree: Path) -> None:
    """A link cannot be mounted over, so an agent could put settings of its own in its place."""
    for name in NAMES:
        if (worktree / name).is_symlink():
            words = _(
                "This worktree's %(name)s is a symbolic link, which a sandbox cannot protect. "
                "Replace it with a copy of what it leads to."
            )
            raise OSError(words % {"name": name})


def guard(worktree: Path, *, with_opencode: bool) -> list[Mount]:
    if with_opencode:
        _stage_deletions(worktree)
    mounts = []
    for name in NAMES:
        with suppress(FileExistsError):
            if name not in OF_OPENCODE:
                (worktree / name).mkdir()
            elif with_opencode:
                _make_unreadable(worktree / name)
        if (worktree / name).exists() and not (worktree / name).is_symlink():
            mounts.append(Mount(worktree / name, worktree / name))
    if with_opencode:
        _add_ignore_file(worktree / ".opencode")
    return mounts


def with_plain_files(mounts: Iterable[Mount], worktree: Path, scratch: Path) -> list[Mount]:
    """A special file would fail whatever copies or packs the worktree inside.

    Git still skips it, since it goes by the type that the folder's listing gives.
    """
    special = {worktree / name for name in stand_ins(worktree) if name in OF_OPENCODE}
    plain = scratch / "no-settings.json"
    if special and not plain.exists():
        plain.write_text(NO_SETTINGS)
    return [Mount(plain, each.place) if each.place in special else each for each in mounts]


def _stage_deletions(worktree: Path) -> None:
    """Git would take the stand-in for the file that it tracks, and then fail to add anything."""
    if missing := [name for name in OF_OPENCODE if not os.path.lexists(worktree / name)]:
        with suppress(GitError):  # as in a plain folder
            # Asked first, since a needless lock on the index could fail another git.
            if tracked := git_fields(worktree, "ls-files", "-z", "--", *missing):
                removing = ("update-index", "--remove", "--ignore-skip-worktree-entries", "--")
                run_git(worktree, *removing, *tracked)


def _make_unreadable(path: Path) -> None:
    """OpenCode dies of a folder with this name, and git would see a file. Both skip these."""
    try:
        os.mknod(path, stat.S_IFCHR, Path(os.devnull).stat().st_rdev)  # root may read anything
    except PermissionError:
        os.mknod(path, stat.S_IFSOCK)


def _add_ignore_file(folder: Path) -> None:
    with suppress(OSError), ExitStack() as opened:
        at = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
        opened.callback(os.close, at)
        file = os.open(".gitignore", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=at)
        opened.callback(os.close, file)
        os.write(file, IGNORED_BY_OPENCODE)


def identities(worktree: Path) -> dict[str, int]:
    """A guard lapses when someone outside replaces what it was mounted over."""
    found = {}
    for name in (*SETTINGS, ".git"):
        with suppress(OSError):
            found[name] = (worktree / name).lstat().st_ino
    return found


def has_opencode(agents: Iterable[Agent], environment: Mapping[str, str]) -> bool:
    for agent in agents:
        if "opencode" in " ".join([agent.command, *agent.arguments]).lower():
            with suppress(AgentMissing):
                return bool(agent.locate({}, environment))
    return False
