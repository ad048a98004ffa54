"""For `serve`, which ends the confined services and terminals after its worker has gone."""

import os
from contextlib import suppress
from pathlib import Path

from orca_web.platform.config import Config
from sessions_app.git.placeholders import remove_stand_ins
from sessions_app.runtime.sandbox.folders import SandboxFolder


def remove_all_stand_ins(config: Config) -> None:
    """The scratch folders stay: they tell the next worker to look for commits."""
    for folder in map(SandboxFolder, config.sandboxes_dir.glob("*")):
        with suppress(OSError):  # nothing has run there
            worktree = Path(os.fsdecode(folder.worktree_note.read_bytes()))
            with folder.loopback.locked():
                if not folder.loopback.pid():
                    remove_stand_ins(worktree)
