"""Fetching. No one has asked for it, so it writes no local branch and leaves FETCH_HEAD alone."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orca_web.platform.english import _
from sessions_app.git.checkout import common_git_folder
from sessions_app.git.command import git_fields, run_git
from sessions_app.git.errors import GitError, stopped
from sessions_app.git.process import Stop
from sessions_app.git.refs import REMOTES, find_commit
from sessions_app.git.shipping.publishing import push_remote

BRIEFLY, PATIENTLY = 3, 120  # seconds
FETCH = (
    *("fetch", "--quiet", "--prune", "--refmap=", "--no-write-fetch-head"),
    *("--no-auto-maintenance", "--no-recurse-submodules"),
)

_last_began: dict[str, float] = {}  # of each repository's latest fetch that went well


def fetch(folder: str, timeout: float, stop: Stop | None = None, mark: str = "") -> None:
    """From `origin`, and from each remote that a branch follows. Its processes bear `mark`."""
    asked_at = time.monotonic()
    if not (remotes := remotes_in_use(folder)):
        return

    def give_up() -> bool:
        return time.monotonic() > asked_at + timeout or bool(stop and stop())

    common = common_git_folder(folder)
    try:
        with _only_fetcher(common, give_up):
            if _last_began.get(common, 0) > asked_at:
                return  # one that began while we waited has seen all that we would
            began, failures = time.monotonic(), []
            for remote in remotes:
                try:
                    _fetch_from(folder, remote, give_up, mark)
                except GitError as error:
                    failures.append(error)
            if failures:
                raise failures[0]
            _last_began[common] = began
    except GitError as error:
        if error.code != "cancelled" or (stop and stop()):
            raise
        words = _("Fetching from %(names)s took more than %(timeout)s seconds.") % {
            "names": ", ".join(remotes),
            "timeout": f"{timeout:g}",
        }
        raise GitError("fetch_slow", words) from None


def upstream_of(folder: str, branch: str) -> str:
    """The remote-tracking ref that it follows, or else its namesake where it would be pushed."""
    ref, listing = f"refs/heads/{branch}", ("for-each-ref", "--format=%(refname) %(upstream)")
    lines = run_git(folder, *listing, names=[ref, f"{REMOTES}*/{branch}"]).split("\n")[:-1]
    found = dict(line.split(" ") for line in lines)
    if ref not in found or not (found[ref] or len(found) > 1):
        return ""
    upstream = found[ref] or f"{REMOTES}{push_remote(folder, branch)}/{branch}"
    is_there = upstream in found or find_commit(folder, upstream)
    return upstream if upstream.startswith(REMOTES) and is_there else ""


def remotes_in_use(folder: str) -> list[str]:
    remotes = run_git(folder, "remote").split("\n")[:-1]
    if len(remotes) < 2:
        return remotes
    asking = ("config", "-z", "--get-regexp", r"^branch\..*\.remote$")
    followed = [each.partition("\n")[2] for each in git_fields(folder, *asking, ok_statuses=(0, 1))]
    return [name for name in dict.fromkeys(["origin", *followed]) if name in remotes] or remotes


@contextmanager
def _only_fetcher(common: str, give_up: Stop) -> Iterator[None]:
    """Of two fetches that update one ref, the later fails."""
    descriptor = os.open(common, os.O_RDONLY)
    try:
        with suppress(OSError):  # a file system with no locks
            while not _locks(descriptor):
                if give_up():
                    raise stopped()
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def _locks(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _fetch_from(folder: str, remote: str, give_up: Stop, mark: str) -> None:
    names, marked = [remote, *_refspecs(folder, remote)], {mark: "1"} if mark else {}
    while not give_up():
        before = run_git(folder, "for-each-ref", REMOTES)
        try:
            run_git(folder, *FETCH, names=names, write=True, stop=give_up, variables=marked)
        except GitError:
            # If the refs have moved, it may only have lost a race with the user's own fetch.
            if run_git(folder, "for-each-ref", REMOTES) == before:
                raise
        else:
            return
    raise stopped()


def _refspecs(folder: str, remote: str) -> list[str]:
    """A mirror's own would overwrite the local branches, and a bare clone has none."""
    asking, key = ("config", "-z", "--get-all"), f"remote.{remote}.fetch"
    configured = git_fields(folder, *asking, names=[key], ok_statuses=(0, 1))
    tracking = [each for each in configured if each.partition(":")[2].startswith(REMOTES)]
    excluded = [each for each in configured if each.startswith("^")]
    return [*(tracking or [f"+refs/heads/*:{REMOTES}{remote}/*"]), *excluded]
