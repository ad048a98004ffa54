"""When a part is restarted and when a worker is given up on, with the time passed in."""

import os

from orca_web.cli.monitor import Backoff
from orca_web.cli.watchdog import Watchdog


def test_a_crash_loop_waits_longer_each_time_up_to_a_limit():
    backoff = Backoff()
    assert [backoff.wait_after(1) for _ in range(8)] == [0, 0.5, 1, 2, 4, 8, 15, 15]


def test_a_part_that_ran_for_a_while_is_restarted_at_once():
    backoff = Backoff()
    assert [backoff.wait_after(life) for life in (1, 1, 1, 10, 1)] == [0, 0.5, 1, 0, 0.5]


def first_expiry(watchdog, times):
    return next(filter(watchdog.has_expired, times), None)


def test_a_worker_that_never_beats_has_30_seconds(tmp_path):
    assert first_expiry(Watchdog(tmp_path / "beat"), range(100)) == 30


def test_a_beat_starts_the_count_again_even_if_the_clock_was_set_back(tmp_path):
    beat = tmp_path / "beat"
    beat.touch()
    watchdog = Watchdog(beat)
    assert first_expiry(watchdog, range(25)) is None
    os.utime(beat, (0, 0))
    assert first_expiry(watchdog, range(25, 100)) == 55


def test_time_asleep_is_not_counted(tmp_path):
    times = [*range(10), *range(3600, 3700)]
    assert first_expiry(Watchdog(tmp_path / "beat"), times) == 3620
