"""How git fails, in words for the user."""

from orca_web.platform.english import _


class GitError(Exception):
    """`message` is for the user: it names the cause and the mend."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.printed = ""  # git's standard output, for a command that reports there as it fails

    def __str__(self) -> str:
        return self.message


def stopped() -> GitError:
    return GitError("cancelled", _("This was cancelled."))
