"""A git folder for one run of a hook, so that it disturbs neither the real one nor the agent's."""

from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.checkout import filters_of
from sessions_app.git.command import nul_ended, run_git
from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed import index as indexes
from sessions_app.git.sandboxed.exchange import LONGEST_MESSAGE
from sessions_app.git.sandboxed.objects import Intake, new_submodules
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.sandboxed.sandbox_git import SandboxGit

MESSAGE = "COMMIT_EDITMSG"


class HookFolder:
    def __init__(self, git: SandboxGit, index: Path) -> None:
        """`index` is the one that git has made for the hook to judge."""
        self._git, self._index, self._layout = git, index, git.layout
        self._private = PrivateFolder(git.private)
        if not git.exchange():
            with git.news() as news:
                raise GitError("git_failed", " ".join(news))
        if index.exists():
            self._private.copy(self._layout.own_name("index"), index)
        self.mounts = git.mounts()

    def lend_message(self, file: Path) -> str:
        """Returns its path inside."""
        self._private.copy(self._layout.own_name(MESSAGE), file)
        return str(self._layout.own / MESSAGE)

    def take_message(self, file: Path) -> None:
        most = file.stat().st_size + LONGEST_MESSAGE
        with self._private.open(self._layout.own_name(MESSAGE)) as left:
            if len(message := left.read(most + 1)) > most:
                raise GitError("too_large", _("It has made the message too long."))
        file.write_bytes(message)

    def take_index(self) -> None:
        worktree, there = self._layout.worktree, {"GIT_INDEX_FILE": str(self._index)}
        before = indexes.real_listing(worktree, self._index)
        listing, changes = indexes.staged_inside(self._git.confined, before)
        if new := indexes.gitlinks_in(changes.new) - indexes.gitlinks_in(before):
            raise new_submodules(new)
        # The sandbox lacks their filter, and so would stage a secret unencrypted.
        filtered = filters_of(str(worktree), map(indexes.path_of, changes.new))
        if changes := changes.without(filtered):
            Intake(self._layout, self._private, self._git.confined).take((), changes.blobs, "")
            indexes.stage(worktree, changes, listing, there)
        if filtered:
            adding = ("update-index", "--add", "--remove", "-z", "--stdin")
            run_git(worktree, *adding, stdin=nul_ended(filtered), variables=there, write=True)
