"""How a command tells the user what went wrong."""

import shlex
import shutil
import sys
from importlib.util import find_spec

PACKAGE_MANAGERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "apk": "sudo apk add",
    "brew": "brew install",
}


class CommandFailed(Exception):
    """Something the user can mend. The text names the cause and the mend, and is all they see."""

    def __init__(self, text: str, code: str = "problem") -> None:
        super().__init__(text)
        self.code = code


def system_install_command(package: str, debian_package: str = "") -> str:
    usual = "brew" if sys.platform == "darwin" else "apt-get"
    manager = next(filter(shutil.which, PACKAGE_MANAGERS), usual)
    name = debian_package if debian_package and manager == "apt-get" else package
    return f"{PACKAGE_MANAGERS[manager]} {name}"


def python_install_command(requirement: str) -> str:
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()).rstrip(".")
