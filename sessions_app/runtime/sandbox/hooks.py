"""Running one of git's hooks or filters in a worktree's sandbox."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psutil

from orca_web.platform.english import _
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.git.browsing.paths import content_of
from sessions_app.git.command import git_line, run_git
from sessions_app.git.process import TIME_TO_CLEAN_UP
from sessions_app.git.sandboxed.hook_folder import HookFolder
from sessions_app.git.sandboxed.layout import Layout
from sessions_app.git.sandboxed.settings import without_credentials
from sessions_app.git.shipping.hooks import HUSKY_STUBS, require_hooks
from sessions_app.git.untrusted import is_untrusted
from sessions_app.git.worktree_list import find_listed
from sessions_app.models import Worktree
from sessions_app.processes.launcher import Child, Command
from sessions_app.processes.sandbox import discard
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.confining import confine
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.git import git_in

STAGING, WORDING = ("pre-commit", "pre-merge-commit"), ("prepare-commit-msg", "commit-msg")
AFTERWARDS = ("post-commit", "post-checkout", "post-merge")
HOOKS = (*STAGING, *WORDING, "pre-push", *AFTERWARDS)
PLACE = Path("/run/orca-hooks")  # inside, for those that the user keeps elsewhere
# The tool that a hook names may have been installed in another checkout, which does not show.
ENTER = 'cd -- "$0" && PATH="$PATH:$PWD/.venv/bin:$PWD/node_modules/.bin" exec "$@"'
ONLY_LFS = re.compile(rb'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs [a-z-]+ "\$@"\n*')


@dataclass(frozen=True)
class Call:
    """What git has asked of a stand-in."""

    folder: Path
    index: str
    name: str
    arguments: list[str]
    streams: list[int]
    caller: socket.socket

    def is_cancelled(self) -> bool:
        poll = select.poll()
        poll.register(self.caller, select.POLLIN)
        return bool(poll.poll(0))


def run_filter(context: Context, worktree: Worktree, call: Call) -> int:
    """It gets the file through its streams, so it needs no sight of the folder that git is in."""
    layout = _layout_of(_own_folder(worktree))
    with _scratch(context, worktree) as (mark, scratch):
        git = SandboxFolder.of(context.config, worktree.id).git
        command = Command(call.arguments, layout.worktree, {}, mark)
        mounts = layout.mounts(git if git.is_dir() else scratch)
        return _run(confine(context, worktree, command, git=mounts), call)


def run_hook(context: Context, worktree: Worktree, call: Call) -> int:
    checkout, hook = call.folder, _find(call.folder, call.name)
    if not os.access(hook, os.X_OK):
        return 0
    if ONLY_LFS.fullmatch(content_of(hook.parent, hook.name, 2000)):
        return _upload_large_files(call) if call.name == "pre-push" else 0
    if checkout != Path(worktree.path).resolve() and not _is_temporary(checkout):
        # Such as the main checkout, which the work is landing in. No sandbox may see that.
        if call.name in AFTERWARDS:
            return 0
        require_hooks(str(checkout := _own_folder(worktree)))
        if not os.access(hook := _find(checkout, call.name), os.X_OK):
            return 0
    _own_folder(worktree)
    layout, arguments = _layout_of(checkout), list(call.arguments)
    program, mounts = _shown(hook, layout, worktree)
    if _is_temporary(checkout):
        mounts.append(Mount(checkout, checkout, writable=True))
    with _scratch(context, worktree) as (mark, scratch):
        index = call.folder / call.index if call.index else layout.own / "index"
        git = HookFolder(git_in(context, SandboxFolder(scratch), layout), index)
        if call.name in WORDING:
            arguments[0] = git.lend_message(message := call.folder / arguments[0])
        elif call.name == "pre-push":
            arguments = list(map(without_credentials, arguments))
        argv = ["/bin/sh", "-c", ENTER, str(checkout), str(program), *arguments]
        command = Command(argv, checkout, {"GIT_EDITOR": ":"}, mark)
        status = _run(confine(context, worktree, command, git=[*mounts, *git.mounts]), call)
        if not status and call.name in STAGING:
            git.take_index()
        elif not status and call.name in WORDING:
            git.take_message(message)
        # One that vets nothing may fail only for being confined, which must not undo a checkout.
        return 0 if call.name in AFTERWARDS else status


def _find(checkout: Path, name: str) -> Path:
    # Not a read, which would switch the hooks off.
    found = git_line(checkout, "rev-parse", "--git-path", f"hooks/{name}", write=True)
    return Path(os.path.normpath(checkout / found))


def _shown(hook: Path, layout: Layout, worktree: Worktree) -> tuple[Path, list[Mount]]:
    """Its path inside, and what must be mounted for that. A sandbox's links are not followed."""
    main = Path(worktree.repository.path).resolve()
    if layout.is_writable(hook):
        return hook, []
    for written in (Path(worktree.path).resolve(), *([main] if is_untrusted(main) else [])):
        if hook.is_relative_to(written) and not hook.is_relative_to(layout.common):
            return layout.worktree / hook.relative_to(written), []
    if hook.is_relative_to(main) and is_untrusted(main):
        return hook, []
    if (real := hook.resolve()).is_relative_to(layout.common):  # which is copied for it
        return hook, []
    folder = real.parent.parent if real.parent.name == HUSKY_STUBS else real.parent
    if hook.is_symlink() or any(each.is_relative_to(folder) for each in (main, Path.home())):
        return PLACE / hook.name, [Mount(real, PLACE / hook.name)]
    return PLACE / real.relative_to(folder), [Mount(folder, PLACE)]


def _upload_large_files(call: Call) -> int:
    """Git LFS's own hook needs the user's sign-in, and runs nothing of the worktree's."""
    with open(call.streams[0], "rb", closefd=False) as refs:
        uploading, given = ("lfs", "pre-push", *call.arguments), os.fsdecode(refs.read())
    common = str(_layout_of(call.folder).common)
    with tempfile.TemporaryDirectory() as nowhere:  # away from the worktree's `.lfsconfig`
        apart = {"GIT_DIR": common, "GIT_WORK_TREE": nowhere}
        run_git(
            nowhere, *uploading, stdin=given, write=True, variables=apart, stop=call.is_cancelled
        )
    return 0


def _is_temporary(checkout: Path) -> bool:
    listed = find_listed(str(checkout), checkout)
    return bool(listed and listed.temporary)


def _own_folder(worktree: Worktree) -> Path:
    if not (folder := Path(worktree.path).resolve()).joinpath(".git").exists():
        raise OSError(_("It needs the worktree that the work is from, and that is gone."))
    return folder


def _layout_of(checkout: Path) -> Layout:
    layout = Layout.of(checkout)
    assert layout
    return layout


@contextmanager
def _scratch(context: Context, worktree: Worktree) -> Iterator[tuple[str, Path]]:
    mark = worker_mark(context.worker_id) + uuid4().hex
    folder = SandboxFolder.of(context.config, worktree.id)
    with context.networks.kept(worktree.id):
        (scratch := folder.scratch(mark) / "hook").mkdir(parents=True)
        try:
            yield mark, scratch
        finally:
            discard(scratch.parent)


def _run(command: Command, call: Call) -> int:
    stdin, stdout, stderr = call.streams
    child = Child(command, stdin, stdout, stderr)
    try:
        while child.process.poll() is None:
            if call.is_cancelled():
                _interrupt(child)
                return 1
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(0.05)
    finally:
        if child.process.poll() is None:
            child.end()
    return child.process.returncode and 1


def _interrupt(child: Child) -> None:
    """As Ctrl-C would, so that it puts back what it hid. That would end bubblewrap at once."""
    with suppress(psutil.Error):
        for process in psutil.Process(child.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.name() != "bwrap":
                    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        child.process.wait(TIME_TO_CLEAN_UP)
