"""The programs outside the system's folders that a sandbox must show, and nothing more."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

# What lies beside a folder of programs and belongs to them. Never `share`, `etc` or the folder
# above as a whole: in a home, those hold other programs' data and credentials.
BESIDE_PROGRAMS = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "conf", "release"),
    *("versions", "version", "installs", "plugins", "registry", "pkg", "src"),
)
PASSED_ON = ("PYENV_ROOT", "PYENV_VERSION", "RUSTUP_HOME", "CARGO_HOME", "JAVA_HOME", "GOROOT")


def folders_for(
    lent: Iterable[Path], users: Mapping[str, str], untrusted: Collection[Path] = ()
) -> set[Path]:
    """Of the project's `lent` folders, the virtual environments need their Python.

    No link is followed out of an `untrusted` folder, though it may be on the user's PATH.
    """
    home = Path(users.get("HOME", "/"))
    of_programs = {each for each in on_path(users) if not _is_within(each, untrusted)}
    for folder in [
        *of_programs,
        *(each / "bin" for each in lent if (each / "pyvenv.cfg").is_file()),
    ]:
        if not folder.is_relative_to("/usr") and not folder.resolve().is_relative_to("/usr"):
            of_programs.update(_link_targets(folder, untrusted))
    found = {*of_programs, Path(users.get("RUSTUP_HOME", home / ".rustup"))}
    found.add(home / ".local/share/uv/python")  # which uv links to, and keeps off the PATH
    for folder in of_programs:
        if folder.name in ("bin", "shims") and not home.is_relative_to(folder.parent):
            found.update(folder.parent / name for name in BESIDE_PROGRAMS)
    return {each for each in found if _reachable(each) and not home.is_relative_to(each)}


def folders_of_program(program: Path) -> list[Path]:
    """What it takes to run an agent: its file, and the package that the file is part of."""
    real = program.resolve()
    packages = [each for each in real.parents if each.name == "node_modules"][-1:]
    return packages or [real]


def on_path(users: Mapping[str, str]) -> list[Path]:
    folders = map(Path, os.get_exec_path(users))
    return [each for each in folders if each.is_absolute() and _reachable(each)]


def _reachable(path: Path) -> bool:
    """`exists` raises for a path in another user's home, as `su` or Docker may leave on PATH."""
    return os.access(path, os.F_OK)


def _is_within(path: Path, folders: Collection[Path]) -> bool:
    if not folders:
        return False
    steps = (Path(os.path.realpath(each)) for each in (path, *path.parents))
    return any(not set(folders).isdisjoint([step, *step.parents]) for step in steps)


def _link_targets(folder: Path, untrusted: Collection[Path]) -> Iterator[Path]:
    """Where its programs really are, as with a virtual environment's Python."""
    for link in folder.glob("*") if _reachable(folder) else ():
        for _hop in range(8):
            if not os.path.islink(link):  # noqa: PTH114 (the method raises as `exists` does)
                break
            link = Path(os.path.normpath(link.parent / link.readlink()))
            if not set(untrusted).isdisjoint(link.parents):
                break
            yield link.parent if link.parent.name == "bin" else link
