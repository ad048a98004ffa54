"""The parts of its own worktree that a sandbox may not change, or not see."""

import json
from collections.abc import Collection
from pathlib import Path

from sessions_app.models import all_agents
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox import agent_settings
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.neighbours import hide_within


def guards(
    context: Context, folder: SandboxFolder, worktree: Path, private: Collection[Path], holder: int
) -> list[Mount]:
    """A running sandbox could swap a name for a link just as the next one mounts it.

    It cannot swap its own mounts. So while sandboxes overlap, each takes from the worktree only
    what the first did.
    """
    agent_settings.require_no_links(worktree)
    with_opencode = agent_settings.has_opencode(all_agents().values(), context.environment)
    mounts = agent_settings.guard(worktree, with_opencode=with_opencode)
    mounts += hide_within(worktree, private, folder.scratches, mounts)
    record = folder.scratches / f"guarded-{holder}.json"
    with folder.loopback.locked():
        if not record.exists():
            folder.worktree_note.write_bytes(bytes(worktree))
            record.write_text(json.dumps([str(each.place) for each in mounts]))
        first = json.loads(record.read_text())
        kept = [each for each in mounts if each.source != each.place or str(each.place) in first]
        return agent_settings.with_plain_files(kept, worktree, folder.scratches)
