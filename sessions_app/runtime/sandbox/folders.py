"""Where a worktree's sandbox keeps its own files."""

from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from orca_web.platform.config import Config
from sessions_app.processes.loopback import SOCKET, Loopback
from sessions_app.processes.sandbox import discard


@dataclass(frozen=True)
class SandboxFolder:
    """No sandbox sees this folder as a whole, so none can swap what is directly in it."""

    path: Path

    @classmethod
    def of(cls, config: Config, worktree_id: UUID) -> "SandboxFolder":
        return cls(config.sandboxes_dir.resolve() / worktree_id.hex)

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for each in (self.cache, self.attachments):
            each.mkdir(parents=True, exist_ok=True)

    def clear(self) -> None:
        """For a worktree that is removed. Its conversations stay, since it may be recreated."""
        for each in (self.cache, self.git, self.git_scratches, self.scratches):
            discard(each)

    @property
    def loopback(self) -> Loopback:
        return Loopback(self.path / SOCKET)

    @property
    def cache(self) -> Path:
        """It has the same path inside, so that a link into it works outside too."""
        return self.path / "cache"

    @property
    def git(self) -> Path:
        return self.path / "git"

    @property
    def attachments(self) -> Path:
        """Those of its chats, which show where all chats' are kept."""
        return self.path / "attachments"

    @property
    def git_scratches(self) -> Path:
        """For Orca's own git inside, which has no network to keep them."""
        return self.path / "git-scratch"

    @property
    def scratches(self) -> Path:
        """Cleared whenever it has no network, so write there under `Networks.kept`."""
        return self.path / "scratch"

    @property
    def worktree_note(self) -> Path:
        """It holds the worktree's path, until that has been cleared up."""
        return self.scratches / "worktree"

    def scratch(self, mark: str) -> Path:
        """The root, home and temporary folders of one command."""
        return self.scratches / mark

    def agent_home(self, agent: str) -> Path:
        """What that agent keeps from one start to the next."""
        return self.path / "agents" / agent

    def chat_home(self, agent: str, chat_id: UUID) -> Path:
        """What an ACP agent keeps for one chat. It goes when the chat is deleted."""
        return self.agent_home(agent) / "chats" / chat_id.hex
