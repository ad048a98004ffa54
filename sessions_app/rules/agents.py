from dataclasses import dataclass
from enum import StrEnum


class AgentState(StrEnum):
    READY = "ready"
    SIGNED_OUT = "signed_out"
    MISSING = "missing"
    FAILED = "failed"  # it is installed, and did not start
    CHECKING = "checking"


@dataclass(frozen=True)
class AgentStatus:
    """Whether an agent can be used on a host."""

    state: AgentState
    cause: str = ""
    program: str = ""
