"""The one place that runs git."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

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
) -> str:
    """What git prints. Anything not of our own wording goes in `names`, never in `command`.

    Only a `write`, which the user asked for, runs their hooks and filters. Bytes that are not
    UTF-8 come back as they do from `os.listdir`.
    """
    environment = {
        name: value
        for name, value in without_ours(os.environ).items()
        if name not in AMBIENT_VARIABLES
    } | UNATTENDED
    arguments = [*command, "--end-of-options", *names] if names else list(command)
    if not write:
        # Allowing no protocol stops a partial clone from fetching what it lacks.
        environment |= {"GIT_ALLOW_PROTOCOL": "", "ORCA_EMPTY": ""}
        arguments = _without_programs(folder, arguments, environment)
    seconds = WRITE_SECONDS if write else READ_SECONDS
    result = _run(folder, arguments, environment, seconds)
    if result.returncode not in ok_statuses:
        raise _failure(folder, command[0], result)
    return result.stdout


def _without_programs(
    folder: str | Path, arguments: list[str], environment: dict[str, str]
) -> list[str]:
    """The same call, with each program that the configuration may name switched off."""
    # Filters have no common switch, so each is blanked. Unlike -c, this takes a name with "=".
    listing = ["config", "--null", "--name-only", "--get-regexp", r"^filter\."]
    filter_keys = _run(folder, listing, environment, READ_SECONDS).stdout.split("\0")[:-1]
    subcommand, *rest = arguments
    return [
        *("-c", "core.fsmonitor="),
        *("-c", f"core.hooksPath={os.devnull}"),
        *("-c", "log.showSignature=false"),
        *(f"--config-env={key}=ORCA_EMPTY" for key in filter_keys),
        subcommand,
        *(("--no-ext-diff", "--no-textconv") if subcommand in ("diff", "log", "show") else ()),
        *rest,
    ]


def _run(
    folder: str | Path, arguments: list[str], environment: dict[str, str], seconds: float
) -> subprocess.CompletedProcess[str]:
    # A file and not a pipe, which a server started by a hook would hold open for ever.
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                ["git", "-C", folder, *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # leaves no terminal for ssh or a hook to prompt on
            )
        except FileNotFoundError:
            raise GitError(
                "git_missing", "Git is not installed, or not on PATH. Install git 2.33 or newer."
            ) from None
        except (OSError, ValueError) as error:
            raise GitError("git_not_started", f"Git could not be started: {error}.") from None
        with process:
            try:
                output, _ = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise GitError(
                    "git_timed_out",
                    f"Git did not finish in {folder} within {seconds:g} seconds. "
                    "Look for a hook that hangs or a drive that does not answer.",
                ) from None
        errors.seek(0)
        reason = errors.read().decode(errors="replace").replace("\0", "").strip()
    return subprocess.CompletedProcess(
        arguments, process.returncode, os.fsdecode(output), reason[-LONGEST_REASON:]
    )


def _failure(
    folder: str | Path, subcommand: str, result: subprocess.CompletedProcess[str]
) -> GitError:
    reason = result.stderr or f"it ended with status {result.returncode}"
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
