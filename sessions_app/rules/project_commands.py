"""A repository's commands, and what its checks are granted. The API and the file share names."""

import re
from collections.abc import Callable
from typing import Any

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.rules.project_files import BadFile, text_of, toml_of

FILE = ".orca-web.toml"
LONGEST_COMMAND = 20_000
MOST = 20  # run commands, folders or ports
PORTS = range(1024, 65536)  # a sandbox may not listen on lower ones
NAME = re.compile(r"(?!\.+$)[\w.:-]{1,40}")  # dots alone could not stand in an address


def _command(given: object) -> str:
    if not isinstance(given, str) or len(given) > LONGEST_COMMAND:
        raise ValueError(
            _("must be text of up to %(n)s characters.") % {"n": f"{LONGEST_COMMAND:,}"}
        )
    return storable(given).replace("\r\n", "\n").strip()


def _run_commands(given: object) -> dict[str, str]:
    if not isinstance(given, dict) or len(given) > MOST or not all(map(NAME.fullmatch, given)):
        raise ValueError(
            _("must give up to %(n)d commands a short name each, with no spaces.") % {"n": MOST}
        )
    return {name: checked for name, command in given.items() if (checked := _command(command))}


def _folders(given: object) -> list[str]:
    def is_folder(each: object) -> bool:
        return isinstance(each, str) and each.startswith(("/", "~/")) and each.isprintable()

    if not isinstance(given, list) or len(given) > MOST or not all(map(is_folder, given)):
        raise ValueError(
            _("must list up to %(n)d folders, each beginning with / or ~/.") % {"n": MOST}
        )
    return list(dict.fromkeys(given))


def _ports(given: object) -> list[int]:
    if not isinstance(given, list) or len(given) > MOST or any(p not in PORTS for p in given):
        words = _("must list up to %(n)d numbers from %(first)d to %(last)d.")
        raise ValueError(words % {"n": MOST, "first": PORTS[0], "last": PORTS[-1]})
    return list(dict.fromkeys(map(int, given)))


# Each returns the value to store, or raises a ValueError whose words follow the name.
FIELDS: dict[str, Callable[[object], Any]] = {
    "setup_command": _command,
    "check_command": _command,
    "run_commands": _run_commands,
    "check_folders": _folders,
    "check_ports": _ports,
}


def about_setting(name: str, error: ValueError) -> str:
    return _("`%(name)s` %(problem)s") % {"name": name, "problem": error}


def read_file(content: bytes) -> dict[str, Any]:
    values = {}
    for name, given in toml_of(FILE, content).items():
        try:
            if name not in FIELDS:
                raise ValueError(
                    _("is not a setting. There are %(names)s.") % {"names": ", ".join(FIELDS)}
                )
            values[name] = FIELDS[name](given)
        except ValueError as error:
            raise BadFile(FILE, _line_of(name, content), about_setting(name[:64], error)) from None
    return values


def _line_of(key: str, content: bytes) -> int:
    setting = re.compile(rf"""[\s\["']*{re.escape(key)}["'\s]*[=.\]]""")
    lines = enumerate(text_of(FILE, content).split("\n"), 1)
    return next((number for number, line in lines if setting.match(line)), 1)
