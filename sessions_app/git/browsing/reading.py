"""Reading one file of a worktree."""

import hashlib
import os
import stat
from dataclasses import dataclass

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_folder
from sessions_app.git.browsing.paths import naming, resolve
from sessions_app.git.errors import GitError

MEGABYTE = 1024 * 1024
LARGEST_TEXT, LARGEST_IMAGE = 2 * MEGABYTE, 10 * MEGABYTE
BOM = "\ufeff"
UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")


@dataclass(frozen=True)
class TextFile:
    path: str  # from the worktree, with its links resolved
    text: str  # with its own line endings, and without its BOM
    version: str
    read_only: str  # "not_utf8", "no_permission", or empty if it can be saved


def read_text(worktree: str, path: str) -> TextFile:
    *parents, name = resolve(worktree, path) or (".",)
    with naming(path), opened_folder(worktree, parents) as folder:
        content = read_in(folder, name, LARGEST_TEXT)
        read_only = "" if os.access(name, os.W_OK, dir_fd=folder) else "no_permission"
    is_utf16 = content.startswith(UTF16_BOMS)
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise GitError(
            "file_binary", _("%(name)s is not text, so it cannot be shown.") % {"name": name}
        )
    if text.encode() != content.removeprefix(BOM.encode()):
        read_only = "not_utf8"
    return TextFile("/".join([*parents, name]), text, version_of(content), read_only)


def read_bytes(worktree: str, path: str, most: int) -> bytes:
    *parents, name = resolve(worktree, path) or (".",)
    with naming(path), opened_folder(worktree, parents) as folder:
        return read_in(folder, name, most)


def read_in(folder: int, name: str, most: int) -> bytes:
    # Merely opening a device can act on it. A pipe may still be swapped in, so nothing waits.
    _require_plain(name, os.lstat(name, dir_fd=folder), most)
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    with open(name, "rb", opener=lambda *_: os.open(name, flags, dir_fd=folder)) as file:
        _require_plain(name, os.fstat(file.fileno()), most)
        content = file.read(most + 1)
    if len(content) > most:
        raise too_large(name, most)
    return content


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def too_large(name: str, most: int) -> GitError:
    return GitError(
        "file_too_large",
        _("%(name)s is over the limit of %(most)s MB.") % {"name": name, "most": most // MEGABYTE},
    )


def _require_plain(name: str, status: os.stat_result, most: int) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise GitError("is_a_folder", _("%(name)s is a folder.") % {"name": name})
    if not stat.S_ISREG(status.st_mode):
        raise GitError(
            "not_a_file",
            _("%(name)s is a pipe, a socket, a device or a broken link.") % {"name": name},
        )
    if status.st_size > most:
        raise too_large(name, most)
