"""Orca as a user installs it, outside the checkout and without a registry.

Each install is a new virtual environment. It borrows from ours only the packages that Orca's
metadata asks for, so an import of anything undeclared fails there as it would for a user.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[2]
OUR_PACKAGES = Path(sysconfig.get_path("purelib"))


def install_from_wheel(folder: Path) -> list[str]:
    """The `orca-web` command of a wheel, built by way of a source archive."""
    source = _copy_of_checkout(folder)
    _run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", source)
    [wheel] = (folder / "dist").glob("*.whl")
    return _install(folder, str(wheel))


def install_from_git(folder: Path) -> list[str]:
    """The `orca-web` command of `pip install git+file://…`."""
    source = _copy_of_checkout(folder)
    git = ("git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    _run(*git, "init")
    _run(*git, "add", ".")
    _run(*git, "commit", "--message", "The checkout")
    return _install(folder, f"git+{source.as_uri()}")


def _copy_of_checkout(folder: Path) -> Path:
    """The files as they are now, committed or not."""
    listed = _run("git", "-C", CHECKOUT, "ls-files", "-z", "-co", "--exclude-standard")
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / "source" / name)
    return folder / "source"


def _install(folder: Path, requirement: str) -> list[str]:
    programs = folder / "venv" / "bin"
    venv.create(programs.parent, symlinks=True)
    pip = (programs / "python", "-m", "pip", "install", "--ignore-installed")
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    _run(*pip, *offline, requirement, PYTHONPATH=str(OUR_PACKAGES))  # our pip and hatchling
    shutil.rmtree(folder / "source")

    [packages] = programs.parent.glob("lib/*/site-packages")
    [orca] = distributions(path=[str(packages)])
    for name in _top_level_of_requirements(orca, {""}, set()) - {"..", "__pycache__"}:
        (packages / name).symlink_to(OUR_PACKAGES / name)
    return [str(programs / "orca-web")]


def _top_level_of_requirements(
    package: Distribution, extras: set[str], seen: set[Requirement]
) -> set[str]:
    names = set()
    for wanted in map(Requirement, package.requires or []):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in extras)
        if applies and wanted not in seen:
            seen.add(wanted)
            found = distribution(wanted.name)
            names |= {file.parts[0] for file in found.files}
            names |= _top_level_of_requirements(found, {"", *wanted.extras}, seen)
    return names


def _run(*command: str | Path, **variables: str) -> str:
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
