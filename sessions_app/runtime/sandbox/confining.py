"""Putting any command into its worktree's sandbox."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from sessions_app.git.untrusted import note_untrusted
from sessions_app.models import Worktree
from sessions_app.processes import toolchains
from sessions_app.processes.launcher import Command
from sessions_app.processes.sandbox import Sandbox, require_sandbox
from sessions_app.processes.system_files import account_files, login_files
from sessions_app.providers.files import users_home
from sessions_app.rules.sandbox import Mount
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.environment import cache_variables, harmless, proxy_variables
from sessions_app.runtime.sandbox.folders import SandboxFolder
from sessions_app.runtime.sandbox.gate import read_lists
from sessions_app.runtime.sandbox.git import git_mounts
from sessions_app.runtime.sandbox.guarding import guards
from sessions_app.runtime.sandbox.hard_links import unshare_files
from sessions_app.runtime.sandbox.indexes import Indexes
from sessions_app.runtime.sandbox.limits import under_limits
from sessions_app.runtime.sandbox.neighbours import private_paths
from sessions_app.runtime.sandbox.networks import PROXY_PORT, Network


def confine(
    context: Context,
    worktree: Worktree,
    command: Command,
    *,
    mounts: Sequence[Mount] = (),
    variables: Mapping[str, str] | None = None,
    proxy_port: int = PROXY_PORT,
    in_terminal: bool = False,
    git: Sequence[Mount] = (),
) -> Command:
    """It blocks, and makes queries.

    Of the command's variables, it drops those that are merely the user's, but for harmless ones.
    `variables` have the last word. Raises OSError, in words for the user, if there is no sandbox.
    `git` shows in place of the sandbox's own git folder.
    """
    require_sandbox()
    users, files = context.environment, Path(worktree.path).resolve()
    folder = SandboxFolder.of(context.config, worktree.id)
    given = harmless(users) | dict(command.environment.items() - users.items())
    home, search_path = users_home(given), given.get("PATH", "")
    if home.resolve().is_relative_to(files):
        raise OSError(_("A sandbox would not protect a home folder that is in its worktree."))
    private = private_paths(context, files, home)
    indexes = Indexes.of(users, [files, *private])
    given |= indexes.certificates_of(given, home)
    with context.networks.kept(worktree.id) as network:
        _open_network(context, worktree, network, indexes)
        (scratch := folder.scratch(command.mark)).mkdir(parents=True, exist_ok=True)
        guarded = _secure_files(context, worktree, private, network.pid)
        give_back_connection()
        git = git or git_mounts(context, worktree)

    sandbox = Sandbox(
        worktree=files,
        copy=files,
        scratch=scratch,
        toolchains=toolchains.folders_for([], {**users, "PATH": search_path}, [files, *private]),
        home=home,
        hidden=private,
        mounts=[
            Mount(folder.cache, folder.cache, writable=True),
            *account_files(scratch, home),
            *login_files(scratch, home, given.get("PATH", os.defpath)),
            *indexes.mounts(scratch),
            *guarded,
            *git,
            *mounts,
        ],
        network=network.pid,
        in_terminal=in_terminal,
    )
    environment = indexes.variables | given | cache_variables(folder.cache)
    environment |= proxy_variables(proxy_port)
    environment |= {"HOME": str(home), "TMPDIR": "/tmp", **(variables or {})}
    argv = [*under_limits(context.config), *command.argv]
    return replace(command, argv=argv, environment=environment, sandbox=sandbox)


def _open_network(context: Context, worktree: Worktree, network: Network, indexes: Indexes) -> None:
    """With its mirrors, and what it may reach."""
    context.mirrors.follow(worktree.id, worktree.port, network.pid)
    network.lists.indexes = indexes.domains
    network.lists.repository_id = worktree.repository_id
    read_lists([network.lists])
    network.follow_lists()


def _secure_files(
    context: Context, worktree: Worktree, private: Sequence[Path], holder: int
) -> list[Mount]:
    """Sees that what is written in the worktree acts on nothing outside. Returns its guards."""
    folder, files = SandboxFolder.of(context.config, worktree.id), Path(worktree.path).resolve()
    # Typing prewarms an agent, which must leave no mark. Its run makes one before any message.
    if worktree.repository.is_git and worktree.is_confined:
        note_untrusted(files)
    unshare_files(files, folder.path / "unshared.json")
    return guards(context, folder, files, private, holder)
