"""The `ORCA_*` settings, read and checked in one place. Usable before Django is set up."""

import math
import os
import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import platformdirs

from orca_web.platform import review_settings as review_settings
from orca_web.platform.data_folder import DataFolder

T = TypeVar("T")

SHORTEST_OUTAGE = 15  # seconds; a heartbeat comes every 10
MODES = ("sandbox", "ask", "edits", "plan")
SHORTEST_KEY = 32


class ConfigError(Exception):
    """A setting cannot be used. The text names it and says what would do."""


@dataclass(frozen=True)
class Config:
    data: DataFolder
    worktrees_dir: Path
    database_url: str = field(repr=False)  # empty: SQLite in the data folder
    redis_url: str = field(repr=False)  # empty: a private server that `serve` starts
    host_name: str
    bind_host: str
    public_url: str  # an origin, with no trailing slash
    preview_domain: str  # empty: previews are under `localhost`
    url: str  # of the Orca that the terminal commands talk to; empty for this machine's
    token: str = field(repr=False)
    agent_paths: Mapping[str, str]  # by protocol, for a profile that names no command
    idle_seconds: float
    max_idle_providers: int
    capacity: int  # how many chats' providers one worker runs; 0 is no limit
    offline_seconds: float
    snapshot_bytes: int  # for the earlier versions of one repository's files
    sandbox_memory_bytes: int  # of each worktree's; 0 is half of the machine's
    sandbox_processes: int
    sandbox_disk_bytes: int
    secret_key: str = field(repr=False)  # empty: the data folder's
    log_level: str
    banner: str
    usual_mode: str  # what the page offers a user who has not chosen one yet
    reviews: review_settings.Settings
    # Taken before Django and Celery add variables of their own, such as TZ.
    user_environment: Mapping[str, str] = field(repr=False)

    @property
    def sandboxes_dir(self) -> Path:
        """Beside the worktrees, since packages are installed from its caches by hard links."""
        return self.worktrees_dir / ".sandboxes"


def load_config(environment: Mapping[str, str] = os.environ) -> Config:
    def read(name: str, parse: Callable[[str], T], default: T, wanted: str = "") -> T:
        text = environment.get(name, "").strip()
        try:
            return parse(text) if text else default
        except (ValueError, RuntimeError):
            # The value is not repeated, since it may hold a password.
            raise ConfigError(f"{name} must be {wanted}.") from None

    def read_review(name: str) -> Any:
        parse, default = partial(review_settings.parsed, name), review_settings.FIELDS[name].default
        return read(f"ORCA_{name.upper()}", parse, default, review_settings.wanted(name))

    folder, positive = "the path of a folder", "a whole number above 0"
    return Config(
        data=DataFolder(
            read("ORCA_DATA_DIR", _folder, platformdirs.user_data_path("orca-web"), folder)
        ),
        worktrees_dir=read("ORCA_WORKTREES_DIR", _folder, Path.home() / "orca-worktrees", folder),
        database_url=read(
            "ORCA_DATABASE_URL",
            _url_of("sqlite", "postgres", "postgresql"),
            "",
            "a postgres://user:password@host/name or sqlite:///path URL",
        ),
        redis_url=read(
            "ORCA_REDIS_URL",
            _url_of("redis", "rediss", "unix"),
            "",
            "a redis://host:port, rediss://host:port or unix:///path URL",
        ),
        host_name=read("ORCA_HOST_NAME", str, socket.gethostname()),
        bind_host=read("ORCA_BIND_HOST", str, "127.0.0.1"),
        public_url=read(
            "ORCA_PUBLIC_URL", _origin, "", "an address with no path, like https://orca.example.com"
        ),
        preview_domain=read(
            "ORCA_PREVIEW_DOMAIN", _domain, "", "a domain name alone, like preview.example.net"
        ),
        url=read("ORCA_URL", _origin, "", "an address with no path, like https://orca.example.com"),
        token=read("ORCA_TOKEN", _token, "", "printable ASCII without spaces"),
        agent_paths={
            name.lower(): read(f"ORCA_{name}_PATH", _program, "", "the path of a program")
            for name in ("CLAUDE", "CODEX")
        },
        idle_seconds=read("ORCA_IDLE_SECONDS", _seconds, 1800.0, "a number of seconds, 0 or more"),
        max_idle_providers=read("ORCA_MAX_IDLE_PROVIDERS", _count, 16, "a whole number, 0 or more"),
        capacity=read("ORCA_CAPACITY", _count, 0, "a whole number, 0 or more"),
        snapshot_bytes=read("ORCA_SNAPSHOT_MB", _count, 500, "a whole number, 0 or more") * 10**6,
        sandbox_memory_bytes=read("ORCA_SANDBOX_MEMORY_MB", _positive, 0, positive) * 2**20,
        sandbox_processes=read("ORCA_SANDBOX_PROCESSES", _positive, 4096, positive),
        sandbox_disk_bytes=read("ORCA_SANDBOX_DISK_MB", _positive, 20 * 1024, positive) * 2**20,
        offline_seconds=read(
            "ORCA_OFFLINE_SECONDS", _outage, 60.0, f"a number of seconds, {SHORTEST_OUTAGE} or more"
        ),
        secret_key=read(
            "ORCA_SECRET_KEY", _secret_key, "", f"at least {SHORTEST_KEY} random characters"
        ),
        log_level=read("ORCA_LOG_LEVEL", _log_level, "WARNING", "info, warning or error"),
        banner=read("ORCA_BANNER", str, ""),
        usual_mode=read("ORCA_USUAL_MODE", _mode, MODES[0], f"one of {', '.join(MODES)}"),
        reviews=review_settings.Settings(**{n: read_review(n) for n in review_settings.FIELDS}),
        user_environment=dict(environment),
    )


def _require(holds: object) -> None:
    if not holds:
        raise ValueError


def _folder(text: str) -> Path:
    path = Path(text).expanduser().resolve()
    _require(not path.is_file())
    return path


def _mode(text: str) -> str:
    _require(text in MODES)
    return text


def _program(text: str) -> str:
    return str(Path(text).expanduser().absolute()) if os.sep in text else text


def _url_of(*schemes: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        url = urlsplit(text)
        _require(url.scheme in schemes and (url.hostname or url.path) and url.port != 0)
        return text

    return parse


def _origin(text: str) -> str:
    url = urlsplit(_url_of("http", "https")(text.lower()))
    _require(url.hostname and url.path in ("", "/") and not (url.query or url.username))
    default_port = ":443" if url.scheme == "https" else ":80"
    return f"{url.scheme}://{url.netloc.removesuffix(default_port)}"


def _domain(text: str) -> str:
    name = text.lower().removeprefix("*").strip(".")
    _require(re.fullmatch(r"([a-z0-9-]+\.)*[a-z][a-z0-9-]*", name))
    return name


def _token(text: str) -> str:
    _require(text.isascii() and text.isprintable() and " " not in text)
    return text


def _seconds(text: str) -> float:
    _require(0 <= float(text) < math.inf)
    return float(text)


def _count(text: str) -> int:
    _require(int(text) >= 0)
    return int(text)


def _positive(text: str) -> int:
    _require(int(text) > 0)
    return int(text)


def _outage(text: str) -> float:
    _require(_seconds(text) >= SHORTEST_OUTAGE)
    return float(text)


def _secret_key(text: str) -> str:
    _require(len(text) >= SHORTEST_KEY)
    return text


def _log_level(text: str) -> str:
    _require(text.upper() in ("INFO", "WARNING", "ERROR"))
    return text.upper()
