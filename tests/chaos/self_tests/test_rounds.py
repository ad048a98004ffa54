"""Short rounds. They assert no timings, which a busy machine would spoil."""

import sys

import pytest

from tests.chaos import reviews
from tests.chaos.judge import judge
from tests.chaos.report import report
from tests.chaos.round import Size, play


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "size",
    [
        Size(messages=60, faults=8, chats=8),
        *(
            Size(messages=12, faults=7, chats=2, watchers=1, provider=name)
            for name in ("claude", "codex", "opencode")
        ),
    ],
    ids=lambda size: size.provider,
)
def test_no_promise_breaks_under_faults(size, tmp_path):
    record = play(size, tmp_path)
    print(report(record))

    assert {promise: cases for promise, cases in judge(record).items() if cases} == {}
    assert record.receipts


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")
@pytest.mark.timeout(600)
def test_no_task_hangs_or_passes_wrongly(tmp_path):
    tally = reviews.play(2, 1, tmp_path)
    assert (tally.broken, tally.tasks.total()) == ([], 2)
