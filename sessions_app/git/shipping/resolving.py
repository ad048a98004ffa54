"""Showing a merge's conflicts, and resolving them as the user chooses."""

import hashlib
import re
from dataclasses import dataclass

from orca_web.platform.english import _
from orca_web.platform.plain_files import opened_file
from sessions_app.git.browsing.paths import content_of, delete_file
from sessions_app.git.command import git_fields, nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.shipping.conflicts import LARGEST_MERGED, unmerged, unresolved
from sessions_app.git.trees import shown_name

MOST_SHOWN, LARGEST_SHOWN = 50, 100_000  # files, and bytes of each
STAGES = {"ours": "2", "theirs": "3"}
REGION = re.compile(
    rb"^<{7,} .*\n(?P<ours>(?:.*\n)*?)(?:\|{7,} .*\n(?:.*\n)*?)?={7,}\r?\n"
    rb"(?P<theirs>(?:.*\n)*?)>{7,} .*\n?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ConflictedFile:
    path: str
    version: str
    resolved: bool
    regions: list[list[str]]  # this branch's lines and the other's, if it has markers
    text: str | None  # unless it cannot be edited in a page


def list_conflicts(worktree: str) -> list[ConflictedFile]:
    left, found = unresolved(worktree), []
    for name in sorted(unmerged(worktree), key=lambda name: shown_name(name) not in left)[
        :MOST_SHOWN
    ]:
        content = content_of(worktree, name, LARGEST_MERGED)
        sides = ((each["ours"], each["theirs"]) for each in REGION.finditer(content))
        regions = [
            [side[:LARGEST_SHOWN].decode(errors="replace") for side in both] for both in sides
        ]
        path = shown_name(name)
        about = (path, _version(content), path not in left, regions[:MOST_SHOWN])
        found.append(ConflictedFile(*about, _editable(content) if regions else None))
    return found


def resolve(worktree: str, path: str, version: str, keep: str, text: str = "") -> None:
    """`keep` is "ours", "theirs" or "both" for each of its conflicts, or "text" for all of it."""
    name = next((each for each in unmerged(worktree) if shown_name(each) == path), None)
    if name is None or _version(content := content_of(worktree, name, LARGEST_MERGED)) != version:
        raise GitError(
            "file_changed",
            _("%(path)s has changed since it was shown. Look at it again.") % {"path": path},
        )
    if not REGION.search(content):
        _keep_one_side(worktree, name, keep)
    elif keep == "text":
        _write(worktree, name, text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode())
    else:
        kept = list(STAGES) if keep == "both" else [keep]
        _write(worktree, name, REGION.sub(lambda each: b"".join(each[s] for s in kept), content))


def _keep_one_side(worktree: str, name: str, side: str) -> None:
    """As for a binary file, or one that a side has deleted."""
    if side not in STAGES:
        raise GitError(
            "bad_choice",
            _("For %(name)s, keep one side or the other.") % {"name": shown_name(name)},
        )
    listing = git_fields(worktree, "ls-files", "-z", "--unmerged", "--", f":(literal){name}")
    given = nul_ended([name])
    if any(line.partition("\t")[0].endswith(f" {STAGES[side]}") for line in listing):
        writing = ("checkout-index", "--force", f"--stage={STAGES[side]}", "-z", "--stdin")
        run_git(worktree, *writing, stdin=given, write=True)
    else:
        delete_file(worktree, name)
    run_git(worktree, "update-index", "--add", "--remove", "-z", "--stdin", stdin=given, write=True)


def _write(worktree: str, name: str, content: bytes) -> None:
    with opened_file(worktree, name, write=True) as file:
        file.write(content)
        file.truncate()


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _editable(content: bytes) -> str | None:
    """A form would make its line endings all alike."""
    if len(content) > LARGEST_SHOWN or content.count(b"\r") not in (0, content.count(b"\n")):
        return None
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None
