"""What the runners' command lines share."""

import argparse
import os
import sys

from tests.support.servers.machines import why_no_machines


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def enter_own_network(parser: argparse.ArgumentParser) -> None:
    """A fleet needs one. If there is none yet, the program begins again inside it."""
    if why_no_machines():
        if sys.platform != "linux" or os.geteuid():
            parser.error(why_no_machines())
        script = 'ip link set lo up && exec "$@"'
        os.execvp("unshare", ["unshare", "--net", "sh", "-c", script, "sh", *sys.orig_argv])
