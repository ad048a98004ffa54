"""What must be hidden even if it lies inside a folder that a sandbox sees."""

from collections.abc import Collection
from pathlib import Path

from django.db import connection

from sessions_app.models import Repository, Worktree
from sessions_app.processes.sandbox import SYSTEM
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context


def private_paths(context: Context, worktree: Path, home: Path) -> list[Path]:
    """Orca's own, and the other repositories and worktrees of this host."""
    config = context.config
    repositories = Repository.objects.filter(host=context.host_id)
    others = Worktree.objects.listed().filter(repository__host=context.host_id)
    others = others.exclude(path__startswith=f"{config.worktrees_dir}/")
    paths = [config.data.path, config.worktrees_dir]
    paths += map(Path, repositories.values_list("path", flat=True))
    paths += map(Path, others.values_list("path", flat=True))
    if connection.vendor == "sqlite":
        paths += (Path(f"{connection.settings_dict['NAME']}{end}") for end in ("", "-wal"))
    found = {each.resolve() for each in paths if each.exists()} - {worktree, *SYSTEM}
    # A home that was added as a folder is empty inside, but for its toolchains.
    return sorted(each for each in found if not home.is_relative_to(each))


def hide_within(
    worktree: Path, private: Collection[Path], scratch: Path, earlier: Collection[Mount]
) -> list[Mount]:
    """A main checkout may hold its other worktrees."""
    mounts: dict[Path, Mount] = {}
    inside = [each for each in private if each.is_relative_to(worktree) and each.is_dir()]
    for folder in inside:
        if not any(each in inside for each in folder.parents):
            # A mount cannot be renamed, which would show what is in it at the next start.
            on_the_way = [each for each in folder.parents if worktree in each.parents]
            if any(each.place in on_the_way for each in earlier):
                on_the_way = []
            mounts |= {each: Mount(each, each, writable=True) for each in reversed(on_the_way)}
            (scratch / "empty").mkdir(exist_ok=True)
            mounts[folder] = Mount(scratch / "empty", folder)
    return list(mounts.values())
