"""The one place that runs git."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sessions_app.providers.environment import without_ours

READ_SECONDS = 60
WRITE_SECONDS = 15 * 60
LONGEST_REASON = 4000  # characters; a hook may print without end

# Set when we are started from a hook or an alias. They would aim git at another repository.
AMBIENT_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
}

UNATTENDED = {
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": "false",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "en",  # we recognise some of git's messages
    "SSH_ASKPASS_REQUIRE": "never",
}

FOR_READS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "log.showSignature=false",
    # These three would break, or litter the repository for, an index of our own.
    "core.safecrlf=false",
    "core.splitIndex=false",
    "index.sparse=false",
)
READ_NO_FILE = {
    *("branch", "cat-file", "check-attr", "commit-tree", "config", "diff-tree", "for-each-ref"),
    *("merge-base", "remote", "rev-list", "rev-parse", "symbolic-ref", "update-ref"),
}
NOT_INSTALLED = {
    "git": "Git is not installed, or not on PATH. Install git 2.38 or newer.",
    "gh": "Opening a pull request needs GitHub's `gh`. Install it, and run `gh auth login`.",
}


class GitError(Exception):
    """`message` is for the user: it names the cause and the mend."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def run_git(
    folder: str | Path,
    *command: str,
    names: Sequence[str] = (),
    write: bool = False,
    ok_statuses: Sequence[int] = (0,),
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    """What git prints. Anything not of our own wording goes in `names`, never in `command`.

    Only a `write`, which the user asked for, runs their hooks and filters. Bytes that are not
    UTF-8 come back as they do from `os.listdir`.
    """
    environment = _unattended_environment() | dict(variables or {})
    arguments = [*command, "--end-of-options", *names] if names else list(command)
    if not write:
        # Allowing no protocol stops a partial clone from fetching what it lacks.
        environment |= {"GIT_ALLOW_PROTOCOL": "", "ORCA_EMPTY": ""}
        arguments = _without_programs(folder, arguments, environment)
    seconds = WRITE_SECONDS if write else READ_SECONDS
    result = _run(["git", "-C", str(folder), *arguments], environment, seconds, stdin)
    if result.returncode not in ok_statuses:
        raise _failure(folder, command[0], result)
    return result.stdout


def git_line(folder: str | Path, *command: str, **how: Any) -> str:
    return run_git(folder, *command, **how).removesuffix("\n")


def git_fields(folder: str | Path, *command: str, **how: Any) -> list[str]:
    """For a command with -z."""
    return run_git(folder, *command, **how).split("\0")[:-1]


def nul_ended(fields: Iterable[str]) -> str:
    return "".join(f"{field}\0" for field in fields)


def run_gh(folder: str, *arguments: str, stdin: str = "") -> str:
    environment = _unattended_environment() | {"GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
    result = _run(["gh", *arguments], environment, WRITE_SECONDS, stdin, folder)
    if result.returncode:
        raise GitError("gh_failed", f"“gh” failed: {result.stderr}")
    return result.stdout


def _unattended_environment() -> dict[str, str]:
    inherited = without_ours(os.environ)
    return {name: inherited[name] for name in inherited.keys() - AMBIENT_VARIABLES} | UNATTENDED


def _without_programs(
    folder: str | Path, arguments: list[str], environment: dict[str, str]
) -> list[str]:
    """The same call, with each program that the configuration may name switched off."""
    subcommand, *rest = arguments
    filter_keys = []
    # A git folder that we name is our own, whose attributes call for no filter.
    if subcommand not in READ_NO_FILE and "GIT_DIR" not in environment:
        # Filters have no common switch, so each is blanked. Unlike -c, this takes a name with "=".
        listing = ["git", "-C", str(folder), "config", "-z", "--name-only", "--get-regexp"]
        found = _run([*listing, r"^filter\."], environment, READ_SECONDS)
        filter_keys = found.stdout.split("\0")[:-1]
    return [
        *(word for setting in FOR_READS for word in ("-c", setting)),
        *(f"--config-env={key}=ORCA_EMPTY" for key in filter_keys),
        subcommand,
        *(("--no-ext-diff", "--no-textconv") if subcommand in ("diff", "log", "show") else ()),
        *rest,
    ]


def _run(
    command: list[str],
    environment: dict[str, str],
    seconds: float,
    stdin: str = "",
    folder: str | None = None,
) -> subprocess.CompletedProcess[str]:
    # A file and not a pipe, which a server started by a hook would hold open for ever.
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # leaves no terminal for ssh or a hook to prompt on
            )
        except FileNotFoundError:
            raise GitError(f"{command[0]}_missing", NOT_INSTALLED[command[0]]) from None
        except (OSError, ValueError) as error:
            raise GitError("git_not_started", f"Git could not be started: {error}.") from None
        with process:
            try:
                output, _ = process.communicate(os.fsencode(stdin), timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise GitError(
                    "git_timed_out",
                    f"Git did not finish within {seconds:g} seconds. "
                    "Look for a hook that hangs or a drive that does not answer.",
                ) from None
        errors.seek(0)
        reason = errors.read().decode(errors="replace").replace("\0", "").strip()
    return subprocess.CompletedProcess(
        command, process.returncode, os.fsdecode(output), reason[-LONGEST_REASON:]
    )


def _failure(
    folder: str | Path, subcommand: str, result: subprocess.CompletedProcess[str]
) -> GitError:
    printed = result.stdout[-LONGEST_REASON:].replace("\0", " ").strip()
    reason = result.stderr or printed or f"it ended with status {result.returncode}"
    if "not a git repository (or any" in reason:
        return GitError(
            "not_a_repository",
            f"{folder} is not a git repository. Run “git init” there and make a first commit.",
        )
    if "safe.directory" in reason:
        # Git's own words hold the exact command that mends it.
        return GitError(
            "dubious_ownership", f"Git does not trust a repository of another user: {reason}"
        )
    return GitError("git_failed", f"“git {subcommand}” failed in {folder}: {reason}")
