"""Repositories whose secrets git-crypt encrypts as they are committed."""

import hmac
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.browsing.paths import content_of
from sessions_app.git.checkout import common_git_folder, filters_of, git_folder
from sessions_app.git.command import git_fields, git_line, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.trees import Entry, some_of

KEYS = "git-crypt"
CIPHERTEXT_BEGINS = b"\0GITCRYPT\0"  # then a nonce, which is the start of the plaintext's HMAC
NONCE_BYTES = 12
HMAC_KEY_FIELD, HMAC_KEY_BYTES = b"\0\0\0\x05\0\0\0\x40", 64  # its id and length in a key file
LARGEST_COMPARED = 20_000_000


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
    if exposed := [p for p, name in secrets.items() if name in off and _is_plain(worktree, p)]:
        raise GitError(
            "repository_locked",
            _(
                "%(names)s would be committed unencrypted, since the repository is locked. Run "
                "`git-crypt unlock` first."
            )
            % {"names": some_of(exposed)},
        )


def unchanged_secrets(worktree: str, paths: list[str]) -> dict[str, Entry]:
    """The index's entry for each of them that still encrypts to it. No filter is run."""
    key_files = list((git_folder(worktree) / KEYS).glob("keys/*"))
    filters = filters_of(worktree, paths) if key_files else {}
    if not (secrets := {path for path, name in filters.items() if name.startswith(KEYS)}):
        return {}
    fields = (field for file in key_files for field in file.read_bytes().split(HMAC_KEY_FIELD)[1:])
    keys = [field[:HMAC_KEY_BYTES] for field in fields]
    listed = (line.split("\t", 1) for line in git_fields(worktree, "ls-files", "-z", "--stage"))
    entries = (Entry(path, *about.split()[:2]) for about, path in listed if path in secrets)
    return {entry.path: entry for entry in entries if _encrypts_to(worktree, entry, keys)}


def _encrypts_to(worktree: str, entry: Entry, keys: list[bytes]) -> bool:
    file = Path(worktree, entry.path)
    with suppress(OSError, GitError):
        status = file.lstat()
        mode = "100755" if status.st_mode & 0o100 else "100644"
        if (
            stat.S_ISREG(status.st_mode)
            and status.st_size < LARGEST_COMPARED
            and mode == entry.mode
        ):
            stored = os.fsencode(run_git(worktree, "cat-file", "blob", entry.blob))
            plain = content_of(worktree, entry.path, LARGEST_COMPARED)
            nonces = (hmac.digest(key, plain, "sha1")[:NONCE_BYTES] for key in keys)
            return any(stored.startswith(CIPHERTEXT_BEGINS + nonce) for nonce in nonces)
    return False


def _is_plain(worktree: str, path: str) -> bool:
    return content_of(worktree, path, len(CIPHERTEXT_BEGINS)) not in (b"", CIPHERTEXT_BEGINS)
