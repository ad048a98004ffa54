"""Keeping git from running the hooks, filters and drivers that its settings name."""

import os
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.process import (
    NOT_INSTALLED,
    READ_SECONDS,
    run_process,
    unattended_environment,
)
from sessions_app.git.untrusted import Detour, is_untrusted

FOR_READS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "log.showSignature=false",
    # These three would break, or litter the repository for, an index of our own.
    "core.safecrlf=false",
    "core.splitIndex=false",
    "index.sparse=false",
)
PLAIN_MERGE = "git merge-file --quiet %A %O %B"  # in place of a merge driver
READ_NO_FILE = {
    *("branch", "cat-file", "check-attr", "commit-tree", "config", "diff-tree", "for-each-ref"),
    *("merge-base", "remote", "rev-list", "rev-parse", "symbolic-ref", "update-ref"),
    *("check-ignore", "log", "ls-tree"),
}
# Any other filter may run a file of the worktree, as `python -m` does.
SAFE_FILTER = re.compile(
    r'(git[- ]lfs|"?(/[\w/.+-]+/)?git-crypt"?) (clean|smudge|filter-process)( --skip)?( -- %f)?'
)
# Git LFS takes its server from `.lfsconfig`. In an empty folder, it finds the main checkout's.
LFS_APART = (
    "GIT_DIR=$(git rev-parse --path-format=absolute --git-common-dir) && unset GIT_INDEX_FILE && "
    'cd "$ORCA_NOWHERE" && export GIT_DIR GIT_WORK_TREE=. && '
)
PROGRAM_KEYS = r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver)$"
TRUSTED_KEYS = r"^(gpg\..*(program|command)|core\.(sshcommand|askpass)|credential\..*helper)$"
STAND_INS = Path(__file__).with_name("stand_ins")


def without_programs(
    folder: str | Path, arguments: list[str], environment: dict[str, str]
) -> list[str]:
    """The same call, with each program that the configuration may name switched off."""
    subcommand, *rest = arguments
    filter_keys = []
    # A git folder that we name is our own, whose attributes call for no filter.
    if subcommand not in READ_NO_FILE and "GIT_DIR" not in environment:
        # Filters have no common switch, so each is blanked. Unlike -c, this takes a name with "=".
        listing = ["git", "-C", str(folder), "config", "-z", "--name-only", "--get-regexp"]
        found = run_process([*listing, r"^filter\."], environment, READ_SECONDS)
        filter_keys = found.stdout.split("\0")[:-1]
    drivers = _merge_drivers(folder, environment) if subcommand == "merge-tree" else []
    return [
        *(word for setting in FOR_READS for word in ("-c", setting)),
        *(f"--config-env={key}=ORCA_EMPTY" for key in filter_keys),
        *(f"--config-env={key}=ORCA_PLAIN_MERGE" for key in drivers),
        subcommand,
        *(("--no-ext-diff", "--no-textconv") if subcommand in ("diff", "log", "show") else ()),
        # Or git would run `git status` in each submodule, with the filters that it names.
        *(("--ignore-submodules=dirty",) if subcommand in ("diff-files", "diff-index") else ()),
        *rest,
    ]


def kept_out_of_nested(folder: str | Path, environment: dict[str, str]) -> dict[str, str]:
    """No setting does this, since `.gitmodules` has the last word on what git looks into."""
    if not os.access(STAND_INS / "git", os.X_OK):
        raise GitError(
            "git_not_started",
            _("%(path)s must be executable.") % {"path": STAND_INS / "git"},
        )
    path = search_path(environment)
    if not (program := shutil.which("git", path=path)):
        raise GitError("git_missing", NOT_INSTALLED["git"])
    return {
        "GIT_EXEC_PATH": str(STAND_INS),
        "PATH": os.pathsep.join([_helpers_of(program), path]),
        "ORCA_GIT": program,
        "ORCA_GIT_FOLDER": os.path.realpath(folder),
    }


def search_path(environment: dict[str, str]) -> str:
    """Without an entry such as `./bin`, which would be looked up in the worktree."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environment)))


@cache
def _helpers_of(program: str) -> str:
    return run_process(
        [program, "--exec-path"], unattended_environment(), READ_SECONDS
    ).stdout.strip()


def detoured_programs(
    folder: str | Path, detour: Detour | None, environment: dict[str, str]
) -> list[str]:
    """Options that send hooks and filters through the detour, or else switch them off."""
    settings = {"core.hooksPath": str(detour.hooks) if detour else os.devnull}
    settings |= {"core.fsmonitor": "", "submodule.recurse": "false"}
    listing = ["git", "-C", str(folder), "config", "-z", "--list"]
    found = run_process(listing, environment, READ_SECONDS).stdout.split("\0")[:-1]
    for key, _separator, value in (each.partition("\n") for each in found):
        if re.match(TRUSTED_KEYS, key):
            _require_outside(folder, key, value)
        if not re.match(PROGRAM_KEYS, key):
            continue
        if key.startswith("merge."):
            settings[key] = value if value == "true" else PLAIN_MERGE
        elif key.endswith(".required"):
            settings |= {} if detour else {key: ""}
        elif detour and SAFE_FILTER.fullmatch(value) and re.match("git.lfs", value):
            settings[key], environment["ORCA_NOWHERE"] = LFS_APART + value, str(detour.nowhere)
        elif SAFE_FILTER.fullmatch(value) or not value:
            settings[key] = value
        else:
            settings[key] = _through(detour, key, value) if detour else ""
    environment |= {f"ORCA_SETTING_{n}": value for n, value in enumerate(settings.values())}
    return [f"--config-env={key}=ORCA_SETTING_{n}" for n, key in enumerate(settings)]


def _through(detour: Detour, key: str, command: str) -> str:
    if key.endswith(".process"):
        return shlex.join([str(detour.filter), "sh", "-c", command])
    # Git puts the file's name for %f, in quotes that would end ours.
    script = re.sub("%[%f]", lambda found: "%" if found[0] == "%%" else '"$1"', command)
    return shlex.join([str(detour.filter), "sh", "-c", script, "sh"]).replace("%", "%%") + " %f"


def _require_outside(folder: str | Path, key: str, command: str) -> None:
    """It signs or signs in, which no sandbox could do."""
    root = os.path.realpath(folder)
    paths = (word for word in re.split(r"[\s!='\"]+", command) if "/" in word)
    for file in (Path(os.path.normpath(Path(root, each))) for each in paths):
        is_inside = file.is_relative_to(root) and not file.is_relative_to(f"{root}/.git")
        if is_inside and os.path.lexists(file) and is_untrusted(root):
            raise GitError(
                "program_in_worktree",
                _(
                    "Git's setting %(key)s names %(file)s, which a sandboxed agent can change. "
                    "Have it name a file outside the worktree."
                )
                % {"key": key, "file": file},
            )


def _merge_drivers(folder: str | Path, environment: dict[str, str]) -> list[str]:
    """`true` is the usual way to keep one side, and can do no harm."""
    listing = ["git", "-C", str(folder), "config", "-z", "--get-regexp", r"^merge\..*\.driver$"]
    found = run_process(listing, environment, READ_SECONDS).stdout.split("\0")[:-1]
    return [
        key
        for key, _separator, value in (each.partition("\n") for each in found)
        if value != "true"
    ]
