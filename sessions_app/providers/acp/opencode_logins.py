"""OpenCode's stored logins, in a sandbox.

All its processes share `auth.json`: they read it for each request, and write it in place. A
sandbox reads that very file, so it never refreshes a token that another has used up. It cannot
write it, since an entry there can make OpenCode fetch settings and run their commands. Our plugin
hands over each refreshed token, and `store` takes nothing else.
"""

import json
import logging
from pathlib import Path

from sessions_app.providers.acp.belongings import all_shown, parsed, passing
from sessions_app.providers.acp.opencode import folder_of, has_our_plugin
from sessions_app.providers.contract import Json, Launch
from sessions_app.providers.settings import table
from sessions_app.rules.sandbox import Mount

logger = logging.getLogger(__name__)

REFRESHED = "_orca/login_refreshed"
LONGEST_TOKEN = 20_000


def file_of(launch: Launch) -> Path:
    return folder_of(launch, "DATA") / "auth.json"


def stored(launch: Launch) -> Json:
    return parsed(launch.environment.get("OPENCODE_AUTH_CONTENT", "")) or _read(file_of(launch))


def mounts(launch: Launch) -> list[Mount]:
    """What could not be handed over once it is refreshed is left out."""
    file = file_of(launch)
    of_servers = _read(file.with_name("mcp-auth.json"))
    for server in of_servers.values():
        table(server, "tokens").pop("refreshToken", None)
    found = [_stand_in(launch, file.with_name("mcp-auth.json"), of_servers)] if of_servers else []
    if has_our_plugin(launch):
        return [*found, *all_shown(launch, [file])]
    keys = {name: each for name, each in _read(file).items() if table(each).get("type") != "oauth"}
    return [*found, _stand_in(launch, file, keys)]


def store(launch: Launch, refreshed: Json) -> None:
    """Raises ValueError for anything but new tokens for an OAuth login that the user has."""
    tokens = {name: refreshed[name] for name in ("access", "refresh")}
    expires, file = int(refreshed["expires"]), file_of(launch)
    fit = all(isinstance(each, str) and len(each) <= LONGEST_TOKEN for each in tokens.values())
    logins = _read(file)
    login = table(logins, refreshed["provider"])
    if not (fit and 0 <= expires < 2**53 and login.get("type") == "oauth"):
        raise ValueError
    login.update(tokens, expires=expires)
    try:
        with file.open("r+b") as opened:  # never cut short, or a reader would find no login
            opened.write(json.dumps(logins, indent=2).encode().ljust(file.stat().st_size))
    except OSError as error:
        logger.warning("Could not store OpenCode's refreshed login: %s", error)


def _read(file: Path) -> Json:
    return parsed(file.read_text("utf-8", errors="replace")) if file.is_file() else {}


def _stand_in(launch: Launch, place: Path, content: Json) -> Mount:
    file = passing(launch) / place.name
    file.write_text(json.dumps(content))
    return Mount(file, place, writable=True)
