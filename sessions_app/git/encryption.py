"""Repositories whose secrets git-crypt encrypts as they are committed."""

import os
from collections.abc import Iterable
from pathlib import Path

from sessions_app.git.checkout import common_git_folder, filters_of, git_folder
from sessions_app.git.command import GitError, git_line
from sessions_app.git.trees import some_of

KEYS = "git-crypt"
CIPHERTEXT_BEGINS = b"\0GITCRYPT\0"


def is_unlocked(folder: str | Path) -> bool:
    return Path(common_git_folder(str(folder)), KEYS, "keys").is_dir()


def share_key(worktree: Path) -> None:
    """git-crypt looks in each worktree's own git folder. A link leaves no copy after a `lock`."""
    link = git_folder(worktree) / KEYS
    if is_unlocked(worktree) and not os.path.lexists(link):
        link.symlink_to(Path("..", "..", KEYS))


def require_encryption(worktree: str, paths: Iterable[str]) -> None:
    """While the repository is locked, git would commit a new secret as it is."""
    secrets = {p: name for p, name in filters_of(worktree, paths).items() if name.startswith(KEYS)}
    asking = ("config", "--default=", "--get")
    off = {n for n in set(secrets.values()) if not git_line(worktree, *asking, f"filter.{n}.clean")}
    if exposed := [
        p for p, name in secrets.items() if name in off and _is_plain(Path(worktree, p))
    ]:
        raise GitError(
            "repository_locked",
            f"{some_of(exposed)} would be committed unencrypted, since the repository is locked. "
            "Run `git-crypt unlock` first.",
        )


def _is_plain(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(len(CIPHERTEXT_BEGINS)) not in (b"", CIPHERTEXT_BEGINS)
