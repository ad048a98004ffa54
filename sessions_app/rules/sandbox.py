"""The words in which each layer says what a worktree's sandbox must show."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

SANDBOX: Final = "sandbox"  # the permission mode


@dataclass(frozen=True)
class Mount:
    """A file or folder of this machine, and the place where it shows in a sandbox.

    Links are followed in both paths. So no folder on the way to either may be one whose entries
    a sandbox could have changed, unless the entry has been checked and is itself a mount there.
    """

    source: Path
    place: Path
    writable: bool = False
