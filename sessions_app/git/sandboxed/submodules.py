"""Submodules, which a sandbox can read but neither fetch nor commit in.

It sees a read-only likeness of each one's git folder, since the real one's settings may hold a
token. A clone made inside would leave a `.git` file that leads nowhere outside.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed import refs
from sessions_app.git.sandboxed.layout import LENT, Layout
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.sandboxed.record import Stamp
from sessions_app.rules.sandbox import Mount

PLACE = LENT / "modules"


def mounts(layout: Layout, likenesses: Path) -> list[Mount]:
    likenesses.mkdir(exist_ok=True)
    found = [Mount(likenesses, PLACE)]
    for folder in filter(_is_git_folder, _folders(layout)):
        lent = Mount(folder / "objects", _objects_place(layout, folder))
        found += [lent, *layout.alternates(lent.source, lent.place)]
    return found


def copy_submodules(layout: Layout, likenesses: Path, config: str) -> dict[str, Stamp]:
    likenesses.mkdir(exist_ok=True)
    real, copies = layout.own / "modules", PrivateFolder(likenesses)
    stamps = refs.stamps_of([real, *_folders(layout)])
    for folder in filter(_is_git_folder, _folders(layout)):
        name, own = folder.relative_to(real), Layout(folder, folder, folder)
        try:
            found = refs.real_refs(folder)
        except GitError:  # its files are gone
            continue
        copies.make_folder(f"{name}/refs")
        copies.write(f"{name}/config", config)
        copies.write(f"{name}/packed-refs", refs.packed_text(found))
        copies.link(f"{name}/objects", _objects_place(layout, folder))
        for each in ("index", "shallow"):
            if (folder / each).exists():
                copies.copy(f"{name}/{each}", folder / each)
        copies.write(f"{name}/HEAD", refs.real_head(own, found)[1] or "ref: refs/heads/main")
    return stamps


def _folders(layout: Layout) -> Iterator[Path]:
    """Their git folders, and the folders on the way to those."""
    for parent, folders, _files in os.walk(layout.own / "modules"):
        yield Path(parent)
        if _is_git_folder(Path(parent)):
            folders[:] = {"modules"}.intersection(folders)


def _is_git_folder(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir()


def _objects_place(layout: Layout, folder: Path) -> Path:
    return LENT / "of" / folder.relative_to(layout.own) / "objects"
