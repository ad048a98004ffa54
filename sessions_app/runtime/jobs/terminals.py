"""Starting, stopping and closing terminals."""

import os
import pwd
import re
import shlex
from pathlib import Path
from uuid import UUID

from orca_web.platform.english import _
from sessions_app.actions import terminals
from sessions_app.actions.worktrees.ports import port_variables
from sessions_app.models import Terminal, agent_named
from sessions_app.processes.launcher import Command
from sessions_app.processes.tmux import terminal_mark, tmux_trouble
from sessions_app.providers.agents import AgentMissing
from sessions_app.queries.problems import require_present
from sessions_app.rules.refusals import Refusal
from sessions_app.rules.terminals import TerminalKind, TerminalState
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.services import GRACE, as_service
from sessions_app.runtime.jobs.work import Work
from sessions_app.runtime.sandbox.confining import confine

# They describe the terminal that Orca itself was started in.
OF_ANOTHER_TERMINAL = re.compile(
    r"TERM|TERMCAP|TMUX|TMUX_PANE|STY|COLUMNS|LINES|(TERM|KITTY|VTE|ITERM)_\w+"
)
# Or `!git log` would wait for a key, and leave one screen of its output.
NO_PAGER = dict.fromkeys(["PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER"], "cat")


def start(work: Work) -> None:
    context = work.context
    context.terminals_changed()  # a command's chat waits to hear even of a start that fails
    opening = Terminal.objects.filter(id=UUID(work["terminal"]), state=TerminalState.OPENING)
    if not (terminal := opening.select_related("worktree__repository").first()):
        return
    if trouble := tmux_trouble():
        raise Refusal("no_tmux", trouble)
    command = command_of(context, terminal)
    if work.job.tries == 1:
        if terminal.worktree and terminal.kind == TerminalKind.SERVICE:
            command = as_service(work, command, terminal.worktree, terminal)
        if terminal.worktree and terminal.confined:
            command = confine(context, terminal.worktree, command, in_terminal=True)
        context.tmux.start(terminal.session, command)
    elif terminal.session not in context.tmux.panes():  # it may have run, so it is not run again
        raise Refusal("interrupted", _("Orca stopped while this terminal was opening."))
    terminals.mark_running(terminal, terminal.name or Path(command.argv[0]).name)
    context.terminals_changed()


def stop(work: Work) -> None:
    work.context.tmux.stop(work["terminal"], GRACE)
    if terminal := Terminal.objects.filter(id=UUID(work["terminal"])).first():
        terminals.mark_ended(terminal, None)


def close(work: Work) -> None:
    work.context.tmux.close(work["terminal"], work.context.timings.sigterm_grace)


def close_all(work: Work) -> None:
    """Those of the job's worktree. Nothing runs in them any more when this returns."""
    for terminal in work.worktree.terminals.all():
        terminals.remove_terminal(terminal)
        work.context.tmux.close(terminal.session, work.context.timings.sigterm_grace)


def command_of(context: Context, terminal: Terminal) -> Command:
    environment = environment_of(context, terminal)
    if terminal.kind == TerminalKind.SIGN_IN:
        return _sign_in(context, terminal, environment)
    shell = environment["SHELL"]
    argv = [shell, "-c", terminal.command] if terminal.command else [shell]
    if terminal.worktree:
        require_present(terminal.worktree)
    folder = Path(terminal.worktree.path) if terminal.worktree else Path.home()
    return Command(argv, folder, environment, terminal_mark(terminal.session))


def _sign_in(context: Context, terminal: Terminal, environment: dict[str, str]) -> Command:
    agent, folder = agent_named(terminal.name), context.config.data.empty_room
    folder.mkdir(exist_ok=True)
    try:
        launch = agent.launch(context.config.agent_paths, environment, folder)
    except AgentMissing as missing:
        raise Refusal("agent_missing", str(missing)) from None
    argv = [*agent.protocol.sign_in_command(launch), *shlex.split(terminal.command)]
    return Command(argv, folder, launch.environment, terminal_mark(terminal.session))


def environment_of(context: Context, terminal: Terminal) -> dict[str, str]:
    """An agent's, with what a program needs to know of this terminal."""
    inherited = context.environment
    kept = {name: inherited[name] for name in inherited if not OF_ANOTHER_TERMINAL.fullmatch(name)}
    if not any(kept.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG")):
        kept["LANG"] = "C.UTF-8"  # or the shell would garble what is typed
    if terminal.kind == TerminalKind.COMMAND:
        kept |= NO_PAGER
    kept |= port_variables(terminal.worktree) if terminal.worktree else {}
    return {**kept, "SHELL": kept.get("SHELL") or _login_shell(), "COLORTERM": "truecolor"}


def _login_shell() -> str:
    """A service's account often has one that only refuses."""
    shells = [each.pw_shell for each in pwd.getpwall() if each.pw_uid == os.geteuid()]
    return next(each for each in [*shells, "/bin/bash", "/bin/sh"] if _is_shell(Path(each)))


def _is_shell(program: Path) -> bool:
    return program.name not in ("nologin", "false") and program.is_file()
