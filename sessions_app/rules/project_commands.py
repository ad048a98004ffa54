"""A repository's commands, and what its checks are granted. The API and the file share names."""

import re
from collections.abc import Callable
from typing import Any

from orca_web.platform.text import storable
from sessions_app.rules.project_files import BadFile, text_of, toml_of

FILE = ".orca-web.toml"
LONGEST_COMMAND = 20_000
MOST = 20  # run commands, folders or ports
PORTS = range(1024, 65536)  # a sandbox may not listen on lower ones
NAME = re.compile(r"(?!\.+$)[\w.:-]{1,40}")  # dots alone could not stand in an address


def _command(given: object) -> str:
    if not isinstance(given, str) or len(given) > LONGEST_COMMAND:
        raise ValueError(f"must be text of up to {LONGEST_COMMAND:,} characters")
    return storable(given).replace("\r\n", "\n").strip()


def _run_commands(given: object) -> dict[str, str]:
    if not isinstance(given, dict) or len(given) > MOST or not all(map(NAME.fullmatch, given)):
        raise ValueError(f"must give up to {MOST} commands a short name each, with no spaces")
    return {name: checked for name, command in given.items() if (checked := _command(command))}


def _folders(given: object) -> list[str]:
    def is_folder(each: object) -> bool:
        return isinstance(each, str) and each.startswith(("/", "~/")) and each.isprintable()

    if not isinstance(given, list) or len(given) > MOST or not all(map(is_folder, given)):
        raise ValueError(f"must list up to {MOST} folders, each beginning with / or ~/")
    return list(dict.fromkeys(given))


def _ports(given: object) -> list[int]:
    if not isinstance(given, list) or len(given) > MOST or any(p not in PORTS for p in given):
        raise ValueError(f"must list up to {MOST} numbers from {PORTS[0]} to {PORTS[-1]}")
    return list(dict.fromkeys(map(int, given)))


# Each returns the value to store, or raises a ValueError whose words follow the name.
FIELDS: dict[str, Callable[[object], Any]] = {
    "setup_command": _command,
    "check_command": _command,
    "run_commands": _run_commands,
    "check_folders": _folders,
    "check_ports": _ports,
}


def read_file(content: bytes) -> dict[str, Any]:
    values = {}
    for name, given in toml_of(FILE, content).items():
        try:
            if name not in FIELDS:
                raise ValueError(f"is not a setting. There are {', '.join(FIELDS)}")
            values[name] = FIELDS[name](given)
        except ValueError as error:
            raise BadFile(FILE, _line_of(name, content), f"{name[:64]} {error}") from None
    return values


def _line_of(key: str, content: bytes) -> int:
    setting = re.compile(rf"""[\s\["']*{re.escape(key)}["'\s]*[=.\]]""")
    lines = enumerate(text_of(FILE, content).split("\n"), 1)
    return next((number for number, line in lines if setting.match(line)), 1)
