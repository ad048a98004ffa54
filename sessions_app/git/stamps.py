"""Telling that a folder's files have changed, without running git or reading them."""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass

PASSED_OVER = {".git", "node_modules", "__pycache__"}
MARKS_OF_A_CACHE = {"CACHEDIR.TAG", "pyvenv.cfg"}
MOST_FILES = 200_000  # a plain folder may be a whole home


@dataclass(frozen=True)
class FolderStamp:
    digest: int
    changed_at: float


def folder_stamp(folder: str) -> FolderStamp:
    digest, changed_at, seen, waiting = 0, 0.0, 0, [folder]
    while waiting and seen < MOST_FILES:
        with suppress(OSError):  # it is being changed, or is not ours to read
            entries = list(os.scandir(current := waiting.pop()))
            if current != folder and any(each.name in MARKS_OF_A_CACHE for each in entries):
                continue
            seen += len(entries)
            changed_at = max(changed_at, os.lstat(current).st_ctime)  # for what was deleted
            for entry in (each for each in entries if each.name not in PASSED_OVER):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                    continue
                status = entry.stat(follow_symlinks=False)
                digest += zlib.crc32(os.fsencode(f"{entry.path} {status.st_ctime_ns}"))
                changed_at = max(changed_at, status.st_ctime)
    return FolderStamp(digest, changed_at)
