"""Keeping what a worktree holds outside git, such as an `.env` or a local database.

Everything is kept unless it is in a folder that a tool is known to make again.
"""

import os
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import git_fields
from sessions_app.git.errors import GitError
from sessions_app.git.nested import is_repository
from sessions_app.git.placeholders import stand_ins
from sessions_app.git.trees import SUBMODULE, shown_name
from sessions_app.git.worktrees.included_files import included_files

MADE_AGAIN = {
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit"),
    *(".turbo", ".parcel-cache", ".angular", ".astro", ".docusaurus", ".sass-cache", ".nyc_output"),
    *("__pycache__", ".venv", ".tox", ".nox", ".eggs", ".mypy_cache", ".pytest_cache"),
    *(".ruff_cache", ".dart_tool", ".zig-cache", ".stack-work", "dist-newstyle", "elm-stuff"),
}
# A folder of any name that holds one of these is a cache or a build.
MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt")
# People also keep their own files in a virtual environment's folder, beside these.
ENVIRONMENT_PARTS = {
    *("pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc", "man"),
    *(".gitignore", ".lock", "CACHEDIR.TAG"),
}
JAVASCRIPT, PYTHON = ("package.json",), ("pyproject.toml", "setup.py", "setup.cfg")
GRADLE = ("build.gradle*", "settings.gradle*")
# These names are also given to other things, so they count only beside their tool's own file.
MADE_AGAIN_BESIDE = {
    "dist": (*JAVASCRIPT, *PYTHON),
    "build": (*JAVASCRIPT, *PYTHON, *GRADLE, "pubspec.yaml"),
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "vendor": ("composer.json", "go.mod"),
    "deps": ("mix.exs",),
    "_build": ("mix.exs", "dune-project", "conf.py"),
    "obj": ("*.csproj", "*.fsproj"),
    "Pods": ("Podfile",),
    ".build": ("Package.swift",),
    ".gradle": GRADLE,
}
# A program that is run from such a folder may keep its settings and data there.
NEVER_BUILT = (".env*", "*.env", "*.db", "*.db-*", "*.sqlite*", "*.pem", "*.key", "*.keystore")


def save_ignored_files(worktree: Path, place: Path, listed_in: list[Path]) -> None:
    """Into `place`, if there are any. What a checkout's `.worktreeinclude` lists is always kept."""
    listed = {file for checkout in listed_in for file in included_files(worktree, checkout)}
    try:
        names = {*_irreplaceable(worktree), *listed}
        folders = {n for n in names if (worktree / n).is_dir() and not (worktree / n).is_symlink()}
        if names == folders:
            return
        place.mkdir(parents=True, mode=0o700)
        for name in sorted(names):
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            if name in folders:
                (place / name).mkdir(mode=(worktree / name).stat().st_mode | 0o700)
            else:
                _save(worktree / name, place / name)
    except OSError as error:
        raise GitError(
            "copy_failed",
            _("%(filename)s could not be saved: %(cause)s. The worktree was not removed.")
            % {"filename": shown_name(str(error.filename or worktree)), "cause": error.strerror},
        ) from None


def _save(source: Path, target: Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)  # a data set then takes no time or room
    except FileNotFoundError:
        return  # a cache file, gone since it was listed
    except (OSError, NotImplementedError):
        shutil.copy2(source, target, follow_symlinks=False)


def _irreplaceable(checkout: Path) -> Iterator[Path]:
    """Files, and the folders that git knows nothing of: a database may need its empty ones."""
    tracked = [line.split("\t", 1) for line in git_fields(checkout, "ls-files", "-z", "--stage")]
    untracked = git_fields(checkout, "ls-files", "-z", "--others", "--exclude-standard")
    submodules = {Path(name) for entry, name in tracked if entry.startswith(SUBMODULE)}
    # With a slash, it is a repository of its own, which no snapshot holds.
    in_git = {Path(name) for _entry, name in tracked} | {Path(n) for n in untracked if n[-1] != "/"}
    with_git_files = {Path(), *(folder for name in in_git for folder in name.parents)}

    unsaved = set(map(Path, {".git", *stand_ins(checkout)}))

    def walk(folder: Path, *, built: bool) -> Iterator[Path]:
        entries = list(os.scandir(checkout / folder))
        beside = [entry.name for entry in entries]
        if folder not in with_git_files:
            built = built or any(marker in beside for marker in MARKERS)
            if "pyvenv.cfg" in beside:
                entries = [entry for entry in entries if entry.name not in ENVIRONMENT_PARTS]
                built = False
        for entry in entries:
            name = folder / entry.name
            if name in submodules and is_repository(checkout, name):
                yield from (name / each for each in _irreplaceable(checkout / name))
            elif name in unsaved:
                continue
            elif not entry.is_dir(follow_symlinks=False):
                wanted = not built or any(fnmatch(entry.name, each) for each in NEVER_BUILT)
                if wanted and name not in in_git and (entry.is_symlink() or entry.is_file()):
                    yield name
            elif name in with_git_files or name in submodules:
                yield from walk(name, built=False)
            elif not _is_made_again(Path(entry.path)):
                tools = MADE_AGAIN_BESIDE.get(entry.name, ())
                inside = built or any(fnmatch(file, tool) for tool in tools for file in beside)
                marked = any(os.access(Path(entry, n), os.F_OK) for n in (*MARKERS, "pyvenv.cfg"))
                yield from () if inside or marked else (name,)
                yield from walk(name, built=inside)

    return walk(Path(), built=False)


def _is_made_again(folder: Path) -> bool:
    named = folder.name in MADE_AGAIN or folder.name.endswith(".egg-info")
    return named or folder.match(".husky/_") or os.path.lexists(folder / "conda-meta")
