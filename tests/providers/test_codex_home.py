import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from sessions_app.providers.codex import CODEX
from sessions_app.providers.contract import Launch

HOLD = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('PRAGMA user_version'); "


def test_the_lease_on_indexing_is_released_only_once_its_holder_is_dead(tmp_path):
    path = tmp_path / "state_5.sqlite"
    launch = Launch(Path("codex"), tmp_path, {"CODEX_HOME": str(tmp_path)}, "ask")

    def status_after_preparing():
        CODEX.prepare(launch)
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT status FROM backfill_state").fetchone()[0]

    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE backfill_state AS SELECT 'running' AS status"
        )
    command = [sys.executable, "-c", f"{HOLD}print(flush=True); input()", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert status_after_preparing() == "running"
        holder.kill()
    assert status_after_preparing() == "pending"
