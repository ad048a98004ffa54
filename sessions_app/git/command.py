"""The one place that runs git."""

import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from orca_web.platform.english import _
from sessions_app.git.errors import GitError
from sessions_app.git.links import OPENING_FILES, following_no_link, links_trouble
from sessions_app.git.process import (
    LONGEST_REASON,
    READ_SECONDS,
    Stop,
    run_process,
    unattended_environment,
)
from sessions_app.git.programs import (
    PLAIN_MERGE,
    STAND_INS,
    detoured_programs,
    kept_out_of_nested,
    search_path,
    without_programs,
)
from sessions_app.git.untrusted import current_detour, is_untrusted, passes_for_bare

WRITE_SECONDS = 15 * 60
FATAL = 128

_job = ContextVar("job", default="none")

# Whatever the user has set for their terminal, we must be able to read what it prints.
PLAIN_GH = {
    "CLICOLOR_FORCE": "0",
    "GH_DEBUG": "0",
    "GH_FORCE_TTY": "",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
    "NO_COLOR": "1",
}


@contextmanager
def on_behalf_of(job: str) -> Iterator[None]:
    """So that a later try of the job can find what a killed one has left."""
    token = _job.set(job)
    try:
        yield
    finally:
        _job.reset(token)


def job_setting() -> str:
    """It is on the command line of each git that writes, and means nothing to git."""
    return f"orca.job={_job.get()}"


def run_git(
    folder: str | Path,
    *command: str,
    names: Sequence[str] = (),
    write: bool = False,
    slow: bool = False,
    ok_statuses: Sequence[int] = (0,),
    stdin: str | IO[bytes] = "",
    variables: Mapping[str, str] | None = None,
    stop: Stop | None = None,
    within: float | None = None,
    enough_bytes: int | None = None,
) -> str:
    """What git prints. Anything not of our own wording goes in `names`, never in `command`.

    A read is ended once it has printed `enough_bytes`, and fails unless done `within` seconds.

    Only a `write`, which the user asked for, runs their hooks and filters, and for sandboxed work
    only in its sandbox. Bytes that are not UTF-8 come back as they do from `os.listdir`.
    """
    if passes_for_bare(folder) and "--no-index" not in command:
        raise _not_a_repository(folder)
    environment = unattended_environment() | dict(variables or {})
    arguments = [*command, "--end-of-options", *names] if names else list(command)
    if write:
        arguments = ["-c", job_setting(), *arguments]
        # These two run nothing, and are how we learn where the user's hooks are.
        runs_programs = command[0] not in ("config", "rev-parse")
        if runs_programs and ((detour := current_detour()) or is_untrusted(folder)):
            environment |= kept_out_of_nested(folder, environment)
            arguments = [*detoured_programs(folder, detour, environment), *arguments]
    else:
        # Allowing no protocol stops a partial clone from fetching what it lacks.
        environment |= {"GIT_ALLOW_PROTOCOL": "", "ORCA_EMPTY": "", "ORCA_PLAIN_MERGE": PLAIN_MERGE}
        arguments = without_programs(folder, arguments, environment)
    seconds = within or (WRITE_SECONDS if write or slow else READ_SECONDS)
    program = ["git", "-C", str(folder), *arguments]
    if command[0] in OPENING_FILES and "--index-info" not in command and is_untrusted(folder):
        if trouble := links_trouble():
            raise GitError("git_not_started", trouble)
        program = [*following_no_link(folder), *program]
    for pause in (0.05, 0.3, 1, 0):
        result = run_process(program, environment, seconds, stdin, None, stop, write, enough_bytes)
        # A git that lists the worktrees gives up at once if another has yet to fill this file.
        if result.returncode != FATAL or "/commondir" not in result.stderr:
            break
        time.sleep(pause)
    if result.returncode not in ok_statuses:
        apart = command[0] in ("clone", "init") or "GIT_DIR" in environment
        raise _failure(folder, command[0], result, needs_repository=not apart)
    return result.stdout


def git_line(folder: str | Path, *command: str, **how: Any) -> str:
    return run_git(folder, *command, **how).removesuffix("\n")


def git_fields(folder: str | Path, *command: str, **how: Any) -> list[str]:
    """For a command with -z."""
    return run_git(folder, *command, **how).split("\0")[:-1]


def nul_ended(fields: Iterable[str]) -> str:
    return "".join(f"{field}\0" for field in fields)


def run_gh(
    folder: str | None,
    *arguments: str,
    stdin: str = "",
    stop: Stop | None = None,
    seconds: float = WRITE_SECONDS,
) -> str:
    environment = unattended_environment() | PLAIN_GH
    if folder and (current_detour() or is_untrusted(folder)):
        # It runs `git status`, which with no index reads no file and enters no submodule.
        environment |= {"GIT_INDEX_FILE": str(STAND_INS / "no-index"), "GIT_CONFIG_COUNT": "1"}
        environment |= {"GIT_CONFIG_KEY_0": "core.fsmonitor", "GIT_CONFIG_VALUE_0": ""}
        environment["PATH"] = search_path(environment)
    try:
        result = run_process(["gh", *arguments], environment, seconds, stdin, folder, stop)
    except GitError as error:
        if error.code != "git_timed_out":
            raise
        raise GitError(
            "gh_failed",
            _("“gh” had no answer within %(seconds)s seconds.") % {"seconds": f"{seconds:g}"},
        ) from None
    if result.returncode:
        failure = GitError("gh_failed", _("“gh” failed: %(cause)s") % {"cause": result.stderr})
        failure.printed = result.stdout
        raise failure
    return result.stdout


def _failure(
    folder: str | Path,
    subcommand: str,
    result: subprocess.CompletedProcess[str],
    *,
    needs_repository: bool,
) -> GitError:
    """Git's words differ by version and language, so they are shown but never matched."""
    printed = result.stdout[-LONGEST_REASON:].replace("\0", " ").strip()
    reason = result.stderr or printed or _("it ended with status %(n)d") % {"n": result.returncode}
    if needs_repository and result.returncode == FATAL and not _finds_repository(folder):
        if _finds_repository(folder, "-c", "safe.directory=*"):
            # Git's own words hold the exact command that mends it.
            return GitError(
                "dubious_ownership",
                _("Git does not trust a repository of another user: %(reason)s")
                % {"reason": reason},
            )
        if Path(folder).is_dir() and not _has_traces_of_git(Path(folder).resolve()):
            return _not_a_repository(folder)
    error = GitError(
        "git_failed",
        _("“git %(subcommand)s” failed in %(folder)s: %(reason)s")
        % {"subcommand": subcommand, "folder": folder, "reason": reason},
    )
    error.printed = result.stdout
    return error


def _not_a_repository(folder: str | Path) -> GitError:
    return GitError(
        "not_a_repository",
        _("%(folder)s is not a git repository. Run “git init” there and make a first commit.")
        % {"folder": folder},
    )


def _finds_repository(folder: str | Path, *options: str) -> bool:
    asking = ["git", "-C", str(folder), *options, "rev-parse", "--git-dir"]
    return not run_process(asking, unattended_environment(), READ_SECONDS).returncode


def _has_traces_of_git(folder: Path) -> bool:
    """A repository that git cannot open is broken, which is not the same as a plain folder."""
    return any(
        (each / ".git").is_file()
        or (each / ".git/HEAD").is_file()
        or ((each / "HEAD").is_file() and (each / "objects").is_dir())
        for each in (folder, *folder.parents)
    )
