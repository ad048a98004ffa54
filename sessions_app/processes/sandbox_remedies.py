"""Why bubblewrap does not work on this machine, and how to mend that."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from orca_web.platform.packages import system_install_command

ROOT = Path("/")
PACKAGES = {"bwrap": "bubblewrap", "nsenter": "util-linux"}
RESTART = _("Then restart Orca.")
NOT_LINUX = _(
    "The sandbox needs bubblewrap, which runs only on Linux. Run Orca, or a worker "
    "for this repository, on a Linux machine or in a Linux virtual machine."
)
IN_CONTAINER = _(
    "Orca runs in a container, and Docker's default profile forbids a sandbox "
    "inside one. Start it with `--security-opt seccomp=unconfined --security-opt "
    "apparmor=unconfined --security-opt systempaths=unconfined`."
)


def missing(*programs: str) -> str:
    """Empty if this is Linux, and has them all."""
    if sys.platform != "linux":
        return NOT_LINUX
    if not (lacking := [each for each in programs if not shutil.which(each)]):
        return ""
    packages = " ".join(PACKAGES[each] for each in lacking)
    name = "bubblewrap" if "bwrap" in lacking else "nsenter"
    words = {"name": name, "command": system_install_command(packages)}
    return _("%(name)s is not installed. Run `%(command)s`.") % words + f" {RESTART}"


def explain(complaint: str) -> str:
    """`complaint` is what bubblewrap or nsenter printed as it failed."""
    words = {"cause": complaint.strip().rstrip(".")}
    if "Unknown option" in complaint:
        newer = _("Install a newer one, from your system's backports or from its source.")
        return " ".join([_("bubblewrap is too old (%(cause)s).") % words, newer, RESTART])
    remedies = " ".join(_remedies()) or _("Let this user make user and network namespaces.")
    return " ".join([_("bubblewrap does not work here (%(cause)s).") % words, remedies, RESTART])


def _remedies() -> Iterator[str]:
    """Several may be needed at once."""
    for kind, words in (("user", "User"), ("net", "Network"), ("mnt", "Mount"), ("pid", "PID")):
        if _setting(name := f"user.max_{kind}_namespaces") == "0":
            yield _("%(kind)s namespaces are turned off.") % {"kind": words}
            yield _set(name, 15000)
    if os.geteuid() and _setting(name := "kernel.unprivileged_userns_clone") == "0":
        yield _("User namespaces are for root alone.")
        yield _set(name, 1)
    if _setting(name := "kernel.apparmor_restrict_unprivileged_userns") == "1":
        yield _("AppArmor restricts user namespaces, as it does on Ubuntu.")
        yield _set(name, 0)
    if any((ROOT / sign).exists() for sign in (".dockerenv", "run/.containerenv")):
        yield IN_CONTAINER


def _setting(name: str) -> str:
    with suppress(OSError):
        return ROOT.joinpath("proc/sys", *name.split(".")).read_text().strip()
    return ""


def _set(name: str, value: int) -> str:
    return _("Run `sudo sysctl -w %(name)s=%(value)s`, and keep that setting in /etc/sysctl.d.") % {
        "name": name,
        "value": value,
    }
