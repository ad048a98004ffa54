"""A throwaway PostgreSQL. As a program, it runs a command with TEST_DATABASE_URL naming one."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg

SYSTEM = Path(__file__).parents[3] / ".ci" / "system.sh"


class Postgres:
    """Listens on a unix socket, and on `address` if there is one."""

    def __init__(self, address: str = "") -> None:
        found = subprocess.run(
            ["bash", "-c", '. "$0"; postgres_folder', SYSTEM], capture_output=True
        )
        assert found.stdout, "These tests need PostgreSQL's server programs. Install them."
        self._programs, self._address = Path(os.fsdecode(found.stdout.strip())), address
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self) -> "Postgres":
        # A long TMPDIR would not do for a socket.
        parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 20 else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="orca-postgres-", dir=parent))
        if self._user:
            shutil.chown(self._folder, self._user)
        self.url = f"postgres://orca@/postgres?host={self._folder}"
        self._run("initdb", "--username=orca", "--auth=trust", "--encoding=UTF8", "--no-sync")
        with (self._folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all all trust\n")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self) -> None:
        settings = {
            "listen_addresses": self._address,
            "unix_socket_directories": self._folder,
            "fsync": "off",
            "max_connections": 200,
        }
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode: str) -> None:
        """`immediate` is a crash, from which the next start recovers."""
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def _run(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [self._programs / program, "--pgdata=data", *arguments],
            cwd=self._folder,
            user=self._user,
            env={"LC_ALL": "C"},
            capture_output=True,
        )
        log = self._folder / "log"
        assert done.returncode == 0, (done.stderr, log.exists() and log.read_text()[-2000:])


def new_database(server_url: str, template: str = "template1") -> str:
    """The URL of a new one on that server, which is itself thrown away."""
    name = f"orca_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return with_database(server_url, name)


def with_database(url: str, name: str) -> str:
    server, mark, query = url.partition("?")
    return f"{server.rpartition('/')[0]}/{name}{mark}{query}"


if __name__ == "__main__":
    with Postgres() as postgres:
        sys.exit(
            subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": postgres.url})
        )
