from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    READY = "ready"
    SIGNED_OUT = "signed_out"
    MISSING = "missing"
    FAILED = "failed"  # it is installed, and did not start
    CHECKING = "checking"


@dataclass(frozen=True)
class Standing:
    """Whether an agent can be used on a host."""

    state: State
    cause: str = ""
    program: str = ""
