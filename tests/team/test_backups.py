"""The commands of the docs, run as they stand there, on a database with one of everything."""

import os
import pickle
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from sessions_app.access import Access
from sessions_app.queries import search
from tests.runtime.worker_host import database_url
from tests.support.manual import examples
from tests.support.product import ORCA_WEB, clean_environment
from tests.support.servers.postgres import Postgres, new_database
from tests.team.full_repository import SECRET, every_row

pytestmark = pytest.mark.django_db(transaction=True)

PROBE = """
import pickle
from django.contrib.auth.models import User
from sessions_app.access import Access
from sessions_app.queries.search import search
from tests.team.full_repository import SECRET, every_row
found = every_row(), [hit.item.id for hit in search(Access(staff=True), SECRET, 100)]
found += (User.objects.create(username="later").id,)
open("found", "wb").write(pickle.dumps(found))
"""


@pytest.fixture
def shell(tmp_path):
    environment = clean_environment(tmp_path) | {"PYTHONPATH": str(Path(__file__).parents[2])}
    environment["PATH"] = f"{Path(ORCA_WEB[0]).parent}:{environment['PATH']}"

    def run(script, url="", status=0):
        given = environment | {"ORCA_DATABASE_URL": url, "PROBE": PROBE}
        done = subprocess.run(
            ["sh", "-ec", script], env=given, cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stderr

    return run


@pytest.fixture
def postgres_url():
    with ExitStack() as stack:
        server = os.environ.get("TEST_DATABASE_URL") or stack.enter_context(Postgres()).url
        yield new_database(server)


def test_a_backup_and_a_move_to_postgresql_and_back_restore_whole(
    full_repo, shell, postgres_url, tmp_path
):
    full_repo.repository.members.create(user=full_repo.chat.creator, role="view")
    hits = [hit.item.id for hit in search.search(Access(staff=True), SECRET, 100)]
    original = every_row()
    [back_up, restore] = examples("deploy.md", "Backup and restore")
    [move] = examples("deploy.md", "From SQLite to PostgreSQL")
    documented_url = "postgres://orca:PASSWORD@db.example.com/orca"
    assert documented_url in move

    shell(back_up, database_url())
    assert (tmp_path / "orca.backup").stat().st_mode & 0o077 == 0
    shell(restore)
    shell(move.replace(documented_url, f"'{postgres_url}'"))
    assert "in use" in shell(restore, postgres_url, status=1)
    shell("orca-web backup again.backup", postgres_url)
    shell('orca-web manage shell -c "$PROBE"', postgres_url)
    rows, found, new_id = pickle.loads((tmp_path / "found").read_bytes())

    # On purpose, the queued message is paused, in a change of its chat.
    [queued] = [row for row in original["sessions_app.Message"] if row["state"] == "queued"]
    queued["paused"] = True
    next(row for row in original["sessions_app.Chat"] if row["id"] == full_repo.chat.id)[
        "revision"
    ] += 1
    assert rows == original
    assert (found, new_id > full_repo.chat.creator_id) == (hits, True)
    assert len(hits) > 1

    shell('orca-web manage shell -c "$PROBE"', f"sqlite:///{tmp_path}/again.backup")
    assert pickle.loads((tmp_path / "found").read_bytes())[:2] == (original, hits)


def test_what_is_no_backup_is_refused_by_name(shell, tmp_path):
    (tmp_path / "notes").write_text("These are only notes.\n" * 50)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE things (name)")
    for command, cause in {
        "restore missing": "No such file",
        "restore notes": "not a database",
        "restore other": "not a backup of Orca",
        "backup notes": "already there",
    }.items():
        assert cause in shell(f"orca-web {command}", status=1)
