"""The census sees a second provider, and a command that has outlived the first."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.chaos.census import Census
from tests.chaos.record import Record


@pytest.mark.parametrize(
    ("first", "its_run", "twins", "orphans"),
    [("provider", "old", 1, 0), ("command", "old", 0, 1), ("command", "new", 0, 0)],
)
def test_what_a_new_provider_finds_in_its_chat(tmp_path, first, its_run, twins, orphans):
    record, folder = Record(), tmp_path / "chat-00"
    folder.mkdir()
    census = Census(tmp_path, "provider", record)
    with ExitStack() as running:
        for argument, run in (first, its_run), ("provider", "new"):
            process = subprocess.Popen(
                [sys.executable, "-uc", "print(); open(0).read()", argument],
                cwd=folder,
                env={f"AGENT_RUN_{run}": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            running.enter_context(process).stdout.readline()
            census.take()
        assert process.pid in [member.process.pid for member in census.providers()]
    assert (len(record.twins), len(record.orphans)) == (twins, orphans)
