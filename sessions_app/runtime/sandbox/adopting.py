"""Taking over the network of a confined terminal, whose proxy and mirrors end with their worker."""

from contextlib import suppress
from pathlib import Path

from sessions_app.models import Worktree
from sessions_app.processes.loopback import Loopback
from sessions_app.providers.files import users_home
from sessions_app.runtime.context import Context
from sessions_app.runtime.sandbox.indexes import Indexes
from sessions_app.runtime.sandbox.neighbours import private_paths


def adopt_network(context: Context, worktree: Worktree) -> None:
    """If it is alive. It blocks."""
    with suppress(OSError):  # the next look tries again
        if Loopback.of(context.config, worktree.id).pid():
            network, files = context.networks.of(worktree.id), Path(worktree.path).resolve()
            home = users_home(context.environment)
            untrusted = [files, *context.db.from_thread(private_paths, context, files, home)]
            network.lists.indexes = Indexes.of(context.environment, untrusted).domains
            network.lists.read_again()
            network.follow_lists()
            context.mirrors.follow(worktree.id, worktree.port, network.pid)
