"""How a command tells the user what went wrong."""

import shlex
import sys
from importlib.util import find_spec


class CommandFailed(Exception):
    """Something the user can mend. The text names the cause and the mend, and is all they see."""

    def __init__(self, text: str, code: str = "problem") -> None:
        super().__init__(text)
        self.code = code


def python_install_command(requirement: str) -> str:
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()).rstrip(".")
