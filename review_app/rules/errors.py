class ToolError(Exception):
    """A refused call, worded for the model that made it."""

    def __init__(self, code: str, message: str, next_step: str = "", **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.body = {"code": code, "message": message, **details}
        if next_step:
            self.body["next_step"] = next_step
