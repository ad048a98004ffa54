"""Replacing a file's text in one step, and only if it is still the version that was read."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_folder
from sessions_app.git.browsing.line_endings import with_endings_of
from sessions_app.git.browsing.paths import naming, resolve
from sessions_app.git.browsing.reading import BOM, LARGEST_TEXT, read_in, too_large, version_of
from sessions_app.git.errors import GitError

NO_FILE = ""  # the version of a file that is not there
CHANGED = "file_changed"


def save_text(
    worktree: str, path: str, text: str, version: str, *, mark: str, note: Callable[[str], None]
) -> None:
    """`note` gets the new version before the file does. Tries of one save have the same `mark`."""
    *parents, name = resolve(worktree, path) or (".",)
    spare = f".orca-save-{mark}"
    with naming(path):
        try:
            with opened_folder(worktree, parents, make=version == NO_FILE) as folder:
                with suppress(FileNotFoundError):
                    os.unlink(spare, dir_fd=folder)
                content = _as_stored(name, _unchanged(folder, name, version), text)
                note(version_of(content))
                _replace(folder, name, spare, content, version)
        except (FileNotFoundError, NotADirectoryError):
            if version == NO_FILE:
                raise
            raise _changed(name) from None


def _unchanged(folder: int, name: str, version: str) -> bytes:
    try:
        content = read_in(folder, name, LARGEST_TEXT)
    except FileNotFoundError:
        if version == NO_FILE:
            return b""
        raise
    except GitError:  # it is nothing that could have been read
        raise _changed(name) from None
    if version_of(content) != version:
        raise _changed(name)
    return content


def _as_stored(name: str, old: bytes, text: str) -> bytes:
    was = old.decode(errors="replace")
    if was.encode() != old or "\0" in was:
        raise GitError(
            "not_utf8", _("%(name)s is not UTF-8 text, so it is read-only here.") % {"name": name}
        )
    if was.startswith(BOM) and (was.startswith(BOM * 2) or not text.startswith(BOM)):
        text = BOM + text
    content = with_endings_of(was, text).encode()
    if len(content) > LARGEST_TEXT:
        raise too_large(name, LARGEST_TEXT)
    return content


def _replace(folder: int, name: str, spare: str, content: bytes, version: str) -> None:
    old = None if version == NO_FILE else os.lstat(name, dir_fd=folder)
    if old and not os.access(name, os.W_OK, dir_fd=folder):
        raise PermissionError
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        with os.fdopen(os.open(spare, flags, 0o600 if old else 0o666, dir_fd=folder), "wb") as file:
            file.write(content)
            file.flush()
            if old:
                for owner in (-1, old.st_uid):  # only root may give a file away
                    with suppress(OSError):
                        os.fchown(file.fileno(), owner, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fsync(file.fileno())
        _unchanged(folder, name, version)  # again, since the disk may have taken its time
        os.replace(spare, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(spare, dir_fd=folder)


def _changed(name: str) -> GitError:
    return GitError(
        CHANGED, _("%(name)s has changed since it was read, so nothing was saved.") % {"name": name}
    )
