"""The `orca-web` command.

Each subcommand is imported only when it is chosen, so that `serve`, which lives as long as
everything it starts, never loads Django.
"""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from orca_web.cli.arguments import FLAG_SETTINGS, parse_arguments
from orca_web.cli.errors import CommandFailed
from orca_web.platform.config import Config, ConfigError, load_config


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an answer may not fit the terminal's encoding
    try:
        config = _load_config(arguments)
        command = import_module(f"orca_web.cli.commands.{arguments.command}")
        exit_code: int = command.run(config, arguments)
    except CommandFailed as problem:
        if vars(arguments).get("json"):
            print(json.dumps({"code": problem.code, "message": str(problem)}))
        print(problem, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as when `head` has read enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return exit_code


def _load_config(arguments: Namespace) -> Config:
    """Flags go into the environment, where Django's settings and our children read them."""
    given = {flag: value for flag in FLAG_SETTINGS if (value := vars(arguments).get(flag))}
    os.environ.update({FLAG_SETTINGS[flag]: value for flag, value in given.items()})
    try:
        return load_config()
    except ConfigError as error:
        message = str(error)
        for flag in given:
            message = message.replace(FLAG_SETTINGS[flag], f"--{flag.replace('_', '-')}")
        raise CommandFailed(message) from None
    except OSError as error:
        raise CommandFailed(
            f"Cannot look at {error.filename}: {error.strerror}. Choose another folder."
        ) from None
