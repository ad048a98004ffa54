"""The one place that runs git."""

import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import IO, Any

from orca_web.platform.environment import without_ours
from sessions_app.git.links import OPENING_FILES, following_no_link, links_trouble
from sessions_app.git.untrusted import Detour, current_detour, is_untrusted, passes_for_bare

READ_SECONDS = 60
WRITE_SECONDS = 15 * 60
LONGEST_REASON = 4000  # characters; a hook may print without end
ASK_EVERY, TIME_TO_CLEAN_UP = 0.2, 2  # seconds
FATAL = 128

Stop = Callable[[], bool]  # whether the user has cancelled

_job = ContextVar("job", default="none")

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
    "SSH_ASKPASS_REQUIRE": "never",
}

# Whatever the user has set for their terminal, we must be able to read what it prints.
PLAIN_GH = {
    "CLICOLOR_FORCE": "0",
    "GH_DEBUG": "0",
    "GH_FORCE_TTY": "",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
    "NO_COLOR": "1",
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
NOT_INSTALLED = {
    "git": "Git is not installed, or not on PATH. Install git 2.38 or newer.",
    "gh": "Pull requests need GitHub's `gh`. Install it, and run `gh auth login`.",
}


class GitError(Exception):
    """`message` is for the user: it names the cause and the mend."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.printed = ""  # git's standard output, for a command that reports there as it fails

    def __str__(self) -> str:
        return self.message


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
    environment = _unattended_environment() | dict(variables or {})
    arguments = [*command, "--end-of-options", *names] if names else list(command)
    if write:
        arguments = ["-c", job_setting(), *arguments]
        # These two run nothing, and are how we learn where the user's hooks are.
        runs_programs = command[0] not in ("config", "rev-parse")
        if runs_programs and ((detour := current_detour()) or is_untrusted(folder)):
            environment |= _kept_out_of_nested(folder, environment)
            arguments = [*_detoured_programs(folder, detour, environment), *arguments]
    else:
        # Allowing no protocol stops a partial clone from fetching what it lacks.
        environment |= {"GIT_ALLOW_PROTOCOL": "", "ORCA_EMPTY": "", "ORCA_PLAIN_MERGE": PLAIN_MERGE}
        arguments = _without_programs(folder, arguments, environment)
    seconds = within or (WRITE_SECONDS if write or slow else READ_SECONDS)
    program = ["git", "-C", str(folder), *arguments]
    if command[0] in OPENING_FILES and "--index-info" not in command and is_untrusted(folder):
        if trouble := links_trouble():
            raise GitError("git_not_started", trouble)
        program = [*following_no_link(folder), *program]
    for pause in (0.05, 0.3, 1, 0):
        result = _run(program, environment, seconds, stdin, None, stop, write, enough_bytes)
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
    environment = _unattended_environment() | PLAIN_GH
    if folder and (current_detour() or is_untrusted(folder)):
        # It runs `git status`, which with no index reads no file and enters no submodule.
        environment |= {"GIT_INDEX_FILE": str(STAND_INS / "no-index"), "GIT_CONFIG_COUNT": "1"}
        environment |= {"GIT_CONFIG_KEY_0": "core.fsmonitor", "GIT_CONFIG_VALUE_0": ""}
        environment["PATH"] = _search_path(environment)
    try:
        result = _run(["gh", *arguments], environment, seconds, stdin, folder, stop)
    except GitError as error:
        if error.code != "git_timed_out":
            raise
        raise GitError("gh_failed", f"“gh” had no answer within {seconds:g} seconds.") from None
    if result.returncode:
        failure = GitError("gh_failed", f"“gh” failed: {result.stderr}")
        failure.printed = result.stdout
        raise failure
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


def _kept_out_of_nested(folder: str | Path, environment: dict[str, str]) -> dict[str, str]:
    """No setting does this, since `.gitmodules` has the last word on what git looks into."""
    if not os.access(STAND_INS / "git", os.X_OK):
        raise GitError("git_not_started", f"{STAND_INS / 'git'} must be executable.")
    path = _search_path(environment)
    if not (program := shutil.which("git", path=path)):
        raise GitError("git_missing", NOT_INSTALLED["git"])
    return {
        "GIT_EXEC_PATH": str(STAND_INS),
        "PATH": os.pathsep.join([_helpers_of(program), path]),
        "ORCA_GIT": program,
        "ORCA_GIT_FOLDER": os.path.realpath(folder),
    }


def _search_path(environment: dict[str, str]) -> str:
    """Without an entry such as `./bin`, which would be looked up in the worktree."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environment)))


@cache
def _helpers_of(program: str) -> str:
    return _run([program, "--exec-path"], _unattended_environment(), READ_SECONDS).stdout.strip()


def _detoured_programs(
    folder: str | Path, detour: Detour | None, environment: dict[str, str]
) -> list[str]:
    """Options that send hooks and filters through the detour, or else switch them off."""
    settings = {"core.hooksPath": str(detour.hooks) if detour else os.devnull}
    settings |= {"core.fsmonitor": "", "submodule.recurse": "false"}
    listing = ["git", "-C", str(folder), "config", "-z", "--list"]
    found = _run(listing, environment, READ_SECONDS).stdout.split("\0")[:-1]
    for key, _, value in (each.partition("\n") for each in found):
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
                f"Git's setting {key} names {file}, which a sandboxed agent can change. "
                "Have it name a file outside the worktree.",
            )


def _merge_drivers(folder: str | Path, environment: dict[str, str]) -> list[str]:
    """`true` is the usual way to keep one side, and can do no harm."""
    listing = ["git", "-C", str(folder), "config", "-z", "--get-regexp", r"^merge\..*\.driver$"]
    found = _run(listing, environment, READ_SECONDS).stdout.split("\0")[:-1]
    return [key for key, _, value in (each.partition("\n") for each in found) if value != "true"]


def _run(
    command: list[str],
    environment: dict[str, str],
    seconds: float,
    stdin: str | IO[bytes] = "",
    folder: str | None = None,
    stop: Stop | None = None,
    must_finish: bool = False,
    enough_bytes: int | None = None,
) -> subprocess.CompletedProcess[str]:
    # A file and not a pipe, which a server started by a hook would hold open for ever.
    with ExitStack() as files:
        errors, given = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        # If we are killed, printing to a pipe would kill git too, in the middle of a merge.
        printed = files.enter_context(tempfile.TemporaryFile()) if must_finish else None
        if isinstance(stdin, str):
            given.write(os.fsencode(stdin))
            given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=given if isinstance(stdin, str) else stdin,
                stdout=printed or subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # leaves no terminal for ssh or a hook to prompt on
            )
        except FileNotFoundError:
            raise GitError(f"{command[0]}_missing", NOT_INSTALLED[command[0]]) from None
        except (OSError, ValueError) as error:
            raise GitError("git_not_started", f"Git could not be started: {error}.") from None
        with process:
            if not enough_bytes:
                output = _output_of(process, seconds, stop)
            elif len(output := _beginning_of(process, seconds, enough_bytes)) >= enough_bytes:
                process.kill()
                return subprocess.CompletedProcess(command, 0, os.fsdecode(output), "")
        if printed:
            printed.seek(0)
            output = printed.read()
        errors.seek(0)
        reason = errors.read().decode(errors="replace").replace("\0", "").strip()
    return subprocess.CompletedProcess(
        command, process.returncode, os.fsdecode(output), reason[-LONGEST_REASON:]
    )


def _output_of(process: subprocess.Popen[bytes], seconds: float, stop: Stop | None) -> bytes:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=ASK_EVERY if stop else seconds)[0]
        if stop and stop():
            _end(process)
            raise stopped()
        if not stop or time.monotonic() > deadline:
            _end(process)
            raise _timed_out(seconds)


def _beginning_of(process: subprocess.Popen[bytes], seconds: float, enough: int) -> bytes:
    assert process.stdout
    output, deadline = b"", time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while selector.select(deadline - time.monotonic()):
            output += (more := os.read(process.stdout.fileno(), enough))
            if not more or len(output) >= enough:
                return output
    _end(process)
    raise _timed_out(seconds)


def _timed_out(seconds: float) -> GitError:
    return GitError(
        "git_timed_out",
        f"Git did not finish within {seconds:g} seconds. "
        "Look for a hook that hangs or a drive that does not answer.",
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    """As Ctrl-C would at first, so that git drops its locks and a hook puts back what it hid."""
    with suppress(ProcessLookupError, PermissionError):  # the whole group has ended
        for how in (signal.SIGINT, signal.SIGTERM):
            os.killpg(process.pid, how)
            deadline = time.monotonic() + TIME_TO_CLEAN_UP
            while time.monotonic() < deadline:
                time.sleep(0.02)
                process.poll()
                os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)


def stopped() -> GitError:
    return GitError("cancelled", "This was cancelled.")


def _failure(
    folder: str | Path,
    subcommand: str,
    result: subprocess.CompletedProcess[str],
    *,
    needs_repository: bool,
) -> GitError:
    """Git's words differ by version and language, so they are shown but never matched."""
    printed = result.stdout[-LONGEST_REASON:].replace("\0", " ").strip()
    reason = result.stderr or printed or f"it ended with status {result.returncode}"
    if needs_repository and result.returncode == FATAL and not _finds_repository(folder):
        if _finds_repository(folder, "-c", "safe.directory=*"):
            # Git's own words hold the exact command that mends it.
            return GitError(
                "dubious_ownership", f"Git does not trust a repository of another user: {reason}"
            )
        if Path(folder).is_dir() and not _has_traces_of_git(Path(folder).resolve()):
            return _not_a_repository(folder)
    error = GitError("git_failed", f"“git {subcommand}” failed in {folder}: {reason}")
    error.printed = result.stdout
    return error


def _not_a_repository(folder: str | Path) -> GitError:
    return GitError(
        "not_a_repository",
        f"{folder} is not a git repository. Run “git init” there and make a first commit.",
    )


def _finds_repository(folder: str | Path, *options: str) -> bool:
    asking = ["git", "-C", str(folder), *options, "rev-parse", "--git-dir"]
    return not _run(asking, _unattended_environment(), READ_SECONDS).returncode


def _has_traces_of_git(folder: Path) -> bool:
    """A repository that git cannot open is broken, which is not the same as a plain folder."""
    return any(
        (each / ".git").is_file()
        or (each / ".git/HEAD").is_file()
        or ((each / "HEAD").is_file() and (each / "objects").is_dir())
        for each in (folder, *folder.parents)
    )
