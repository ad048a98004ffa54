"""Where a worktree's sandbox keeps its own files."""

from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from orca_web.platform.config import Config
from sessions_app.processes.loopback import Loopback


def sandboxes_folder(config: Config) -> Path:
    """Beside the worktrees, since packages are installed from its caches by hard links."""
    return config.worktrees_dir / ".sandboxes"


@dataclass(frozen=True)
class SandboxFolder:
    """No sandbox sees this folder as a whole, so none can swap what is directly in it."""

    path: Path

    @classmethod
    def of(cls, config: Config, worktree_id: UUID) -> "SandboxFolder":
        return cls(sandboxes_folder(config).resolve() / worktree_id.hex)

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.cache.mkdir(parents=True, exist_ok=True)

    @property
    def loopback(self) -> Loopback:
        return Loopback(self.path / "loopback.sock")

    @property
    def cache(self) -> Path:
        """It has the same path inside, so that a link into it works outside too."""
        return self.path / "cache"

    @property
    def git(self) -> Path:
        return self.path / "git"

    @property
    def scratches(self) -> Path:
        return self.path / "scratch"

    def scratch(self, mark: str) -> Path:
        """The root, home and temporary folders of one command."""
        return self.scratches / mark

    def agent_home(self, agent: str) -> Path:
        """What that agent keeps from one start to the next."""
        return self.path / "agents" / agent
