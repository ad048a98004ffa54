"""Telling the user how to install one of the system's packages."""

import shutil
import sys

PACKAGE_MANAGERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "apk": "sudo apk add",
    "brew": "brew install",
}


def system_install_command(package: str, debian_package: str = "") -> str:
    usual = "brew" if sys.platform == "darwin" else "apt-get"
    manager = next(filter(shutil.which, PACKAGE_MANAGERS), usual)
    name = debian_package if debian_package and manager == "apt-get" else package
    return f"{PACKAGE_MANAGERS[manager]} {name}"
