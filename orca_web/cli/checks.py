"""What Orca needs from the machine. Each check raises `CommandFailed`, or says what it found."""

import os
import shutil
import tempfile
from importlib.util import find_spec
from urllib.parse import urlsplit

from orca_web.cli.errors import CommandFailed, one_line, python_install_command
from orca_web.cli.redis_server import is_listening
from orca_web.platform.config import Config
from orca_web.platform.packages import system_install_command


def check_git() -> str:
    if program := shutil.which("git"):
        return program
    raise CommandFailed(f"git is not installed. Run: {system_install_command('git')}")


def check_data_folder(config: Config) -> str:
    """Makes the folder, if this is its first use."""
    try:
        config.data.create()
        config.data.secret_key()
        with tempfile.TemporaryFile(dir=config.data.serve_lock.parent) as trial:
            trial.write(bytes(2**20))  # or a full disk would show only as a start that never ends
    except OSError as error:
        raise CommandFailed(
            f"Cannot use the data folder {config.data.path}: {error.strerror}. "
            "Make it writable, or choose another with --data-dir or ORCA_DATA_DIR."
        ) from None
    return os.fspath(config.data.path)


def uses_postgres(config: Config) -> bool:
    return config.database_url.lower().startswith("postgres")


def check_database_driver(config: Config) -> None:
    if uses_postgres(config) and not (find_spec("psycopg") and find_spec("psycopg_pool")):
        raise CommandFailed(
            "ORCA_DATABASE_URL names PostgreSQL, whose driver is not installed. "
            f"Run: {python_install_command('psycopg[binary,pool]')}"
        )


def check_running_redis(config: Config) -> str:
    """The Redis of ORCA_REDIS_URL, or else the private one of a `serve` on this data folder."""
    if not config.redis_url:
        if is_listening(config.data.redis_socket):
            return str(config.data.redis_socket)
        raise CommandFailed(
            "There is no Redis to use. Set ORCA_REDIS_URL, "
            "or run `orca-web serve`, which starts its own."
        )

    import redis  # late: slow to load, and a private Redis has no need of it

    address = without_secrets(config.redis_url)
    try:
        with redis.Redis.from_url(config.redis_url, socket_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError, TypeError) as error:  # the last two: a bad URL option
        raise CommandFailed(
            f"Cannot use Redis at {address}: {one_line(error)}. "
            "Start it, or correct ORCA_REDIS_URL."
        ) from None
    return address


def without_secrets(url: str) -> str:
    parts = urlsplit(url)  # a password may also be in the query
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
