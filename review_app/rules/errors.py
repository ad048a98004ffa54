from collections.abc import Sequence


class ToolError(Exception):
    """A refused call, worded for the model that made it."""

    def __init__(self, code: str, message: str, next_step: str = "", **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.body = {"code": code, "message": message, **details}
        if next_step:
            self.body["next_step"] = next_step


def refuse_if_any(code: str, message: str, next_step: str, **faults: Sequence[object]) -> None:
    """Names every fault at once, so that one more call can be enough."""
    if found := {name: each for name, each in faults.items() if each}:
        raise ToolError(code, message, next_step, **found)
