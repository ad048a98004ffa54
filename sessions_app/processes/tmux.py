"""A private tmux server, which holds this host's terminals so that they outlive its worker.

Each terminal is a session with one pane. The server bears the mark of `serve`, and not that of
the worker that happened to start it.
"""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TextIO

from orca_web.platform.english import _
from sessions_app.processes.launcher import Command
from sessions_app.processes.process_tree import SERVE_MARK, Root, end_processes, end_tree, find_tree
from sessions_app.processes.sandbox_signals import terminal_arguments

OLDEST_VERSION = (3, 2)  # the first that can hold back output for a slow reader
SCROLLBACK = 5000  # lines
COLUMNS, ROWS = 120, 30  # until a page shows it
PATIENCE = 20  # seconds
EXITED = "orca-exited-"

# The exit status goes by way of the pane's title, so that it arrives after the last output. The
# pane then stays, since tmux drops what a dead one has not yet passed on.
WRAPPER = f"""
unset TMUX TMUX_PANE TERM_PROGRAM TERM_PROGRAM_VERSION
trap : INT QUIT
name=$1
(cd -- "$2" && shift 2 && export "$1" "$2" && shift 2 && exec "$@")
printf '\\033]2;{EXITED}%s-%d\\007' "$name" $?
stty -echo -isig
exec sleep 2147483647
"""
OPTIONS = [
    ("set", "-g", "history-limit", str(SCROLLBACK)),
    ("set", "-g", "default-terminal", "xterm-256color"),  # xterm.js reads the output as it is
    ("set", "-g", "status", "off"),
    ("set", "-g", "update-environment", ""),
    ("set", "-g", "automatic-rename", "off"),
    ("set", "-g", "remain-on-exit", "on"),
    ("set", "-gq", "remain-on-exit-format", ""),
]


class TmuxError(OSError):
    pass


@dataclass(frozen=True)
class Pane:
    pid: int
    has_ended: bool
    exit_status: int | None  # None if it was killed, or still runs


def terminal_mark(name: str) -> str:
    """Of every process that was started in that terminal."""
    return f"TERMINAL_RUN_{name}"


@dataclass(frozen=True)
class Tmux:
    socket: Path
    user_environment: Mapping[str, str]

    @property
    def argv(self) -> list[str]:
        """To be run in the socket's folder, since a whole path may be too long for a socket."""
        return [shutil.which("tmux") or "tmux", "-u", "-f", os.devnull, "-S", self.socket.name]

    @property
    def environment(self) -> dict[str, str]:
        """Every pane inherits the environment of the client that started the server."""
        kept = ("PATH", "SHELL", "HOME", SERVE_MARK)
        return {n: value for n, value in self.user_environment.items() if n.startswith(kept)}

    def take_turn(self) -> TextIO:
        """Locked until it is closed.

        tmux crashes if it announces a change to a client in control mode that is still connecting.
        """
        lock = self.socket.with_suffix(".turn").open("w")
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def start(self, name: str, command: Command) -> None:
        """The command's mark must be `terminal_mark(name)`."""
        variables = {**command.environment, command.mark: "1"}
        session = ["new-session", "-d", "-s", name, "-x", str(COLUMNS), "-y", str(ROWS)]
        session += [word for pair in variables.items() for word in ("-e", "=".join(pair))]
        session += ["/bin/sh", "-c", WRAPPER, "orca", name, str(command.folder)]
        # tmux overwrites these two, so the wrapper sets them again.
        session += [f"{each}={variables.get(each, '')}" for each in ("PATH", "SHELL")]
        session += [
            *(terminal_arguments(command.sandbox) if command.sandbox else ()),
            *command.argv,
        ]
        # On its input, since any user of this machine can read a command line.
        script = b"".join(as_line(words) for words in (*OPTIONS, session))
        with self.take_turn():
            self._run("start-server", ";", "source-file", "-", given=script)

    def panes(self) -> dict[str, Pane]:
        """By the terminal's name."""
        fields = "#{session_name} #{pane_pid} #{pane_dead} #{pane_title}"
        try:
            lines = self._run("list-panes", "-a", "-F", fields).split("\n")
        except TmuxError as error:
            if re.search("no server running|No such file|no current target|exited", str(error)):
                return {}
            raise
        panes = {}
        for found in filter(None, map(re.compile(r"(\w+) (\d+) (\d) (.*)").match, lines)):
            name, pid, dead, title = found.groups()
            exited = re.fullmatch(rf"{EXITED}{name}-(\d+)", title)
            status = int(exited[1]) if exited else None
            panes[name] = Pane(int(pid), bool(exited) or dead == "1", status)
        return panes

    def text_of(self, name: str) -> str:
        """Its scrollback and screen, with no colours. It is empty if the terminal is gone."""
        with suppress(TmuxError):
            return self._run("capture-pane", "-p", "-J", "-S", "-", "-t", f"={name}:").rstrip()
        return ""

    def stop(self, name: str, grace: float) -> None:
        """Ends all that was started in it. What it shows stays."""
        pane = self.panes().get(name)
        mark, roots = terminal_mark(name), _roots_of(pane)
        # The pane's own process goes last, since its end hangs up on those that are cleaning up.
        end_processes(
            {p for p in find_tree(mark, roots) if not (pane and p.pid == pane.pid)}, grace
        )
        end_tree(mark, roots)

    def close(self, name: str, grace: float) -> None:
        roots = _roots_of(self.panes().get(name))
        # The hangup comes first, since a shell ignores SIGTERM, and saves its history only on that.
        with self.take_turn(), suppress(TmuxError):
            self._run("kill-session", "-t", f"={name}")
        end_tree(terminal_mark(name), roots, grace)

    def paste(self, name: str, text: bytes) -> None:
        """Only tmux knows whether the program there has asked for pastes to be marked."""
        pasting = ("paste-buffer", "-p", "-d", "-b", name, "-t", f"={name}:")
        with self.take_turn():
            self._run("load-buffer", "-b", name, "-", ";", *pasting, given=text)

    def _run(self, *words: str, given: bytes = b"") -> str:
        try:
            done = subprocess.run(
                [*self.argv, *words],
                input=given,
                cwd=self.socket.parent,
                env=self.environment,
                capture_output=True,
                timeout=PATIENCE,
                start_new_session=True,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TmuxError("tmux does not answer.") from None
        if done.returncode:
            raise TmuxError(
                f"tmux: {(done.stderr or done.stdout).decode(errors='replace').strip()}"
            )
        return done.stdout.decode(errors="replace")


def _roots_of(pane: Pane | None) -> list[Root]:
    return [Root.of(pane.pid)] if pane and not pane.has_ended else []


def as_line(words: Sequence[str]) -> bytes:
    """A command in tmux's own language, in which nothing that the words hold has a meaning."""
    escaped = (
        re.sub(rb"[^\w =:/.-]", lambda found: b"\\%03o" % ord(found[0]), os.fsencode(word))
        for word in words
    )
    return b" ".join(b'"%s"' % word for word in escaped) + b"\n"


def tmux_trouble() -> str:
    """Empty if terminals can work here."""
    if not (program := shutil.which("tmux")):
        return _("Terminals need tmux, which is not installed. Install the package `tmux`.")
    if _version(program) < OLDEST_VERSION:
        return _("Terminals need tmux 3.2 or newer, and %(program)s is older. Upgrade it.") % {
            "program": program
        }
    return ""


@cache
def _version(program: str) -> tuple[int, ...]:
    banner = subprocess.run([program, "-V"], capture_output=True, check=False).stdout
    found = re.search(rb"(\d+)\.(\d+)", banner)
    return tuple(map(int, found.groups())) if found else OLDEST_VERSION  # a build of its master
