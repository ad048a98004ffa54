"""When runs begin: across changes of the clocks, with two workers, and after time switched off."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from sessions_app.actions.automations import editing, running
from sessions_app.models import Automation, AutomationRun, Chat, HostJob
from sessions_app.queries.hosts import HostCall
from sessions_app.rules.refusals import Unavailable
from sessions_app.rules.schedules import checked_schedule, times_after
from tests.actions.test_races import together
from tests.automations.shop import HOURLY
from tests.runtime.conftest import clock, errors, project, puppets, worker_host
from tests.runtime.user import OpenChat
from tests.support import records
from tests.support.calendar import Calendar
from tests.support.product import wait_until

__all__ = ["clock", "errors", "project", "puppets", "worker_host"]

# In Berlin, 2:00 becomes 3:00 on 31 March 2030, and 3:00 becomes 2:00 on 27 October.
BERLIN, SANTIAGO, LORD_HOWE = "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"
CHANGES = [
    ("0 9 * * *", BERLIN, "03-30T00:00", "30 09:00+0100, 31 09:00+0200, 01 09:00+0200"),
    ("0 9 * * *", BERLIN, "10-26T00:00", "26 09:00+0200, 27 09:00+0100, 28 09:00+0100"),
    ("30 2 * * *", BERLIN, "03-30T00:00", "30 02:30+0100, 31 03:00+0200, 01 02:30+0200"),
    ("30 2 * * *", BERLIN, "10-26T00:00", "26 02:30+0200, 27 02:30+0200, 28 02:30+0100"),
    ("0,30 2,3 * * *", BERLIN, "03-31T00:00", "31 03:00+0200, 31 03:30+0200, 01 02:00+0200"),
    ("0 * * * *", BERLIN, "03-30T23:30", "31 01:00+0100, 31 03:00+0200, 31 04:00+0200"),
    ("0 * * * *", BERLIN, "10-26T23:30", "27 02:00+0200, 27 02:00+0100, 27 03:00+0100"),
    ("0 0 * * *", SANTIAGO, "09-07T00:00", "07 00:00-0400, 08 01:00-0300, 09 00:00-0300"),
    ("45 1 * * *", LORD_HOWE, "04-05T00:00", "06 01:45+1100, 07 01:45+1100, 08 01:45+1030"),
]


@pytest.mark.parametrize(("schedule", "zone", "start", "expected"), CHANGES)
def test_across_a_change_of_the_clocks_a_time_comes_once_from_wherever_it_is_sought(
    schedule, zone, start, expected
):
    moment, seen = datetime.fromisoformat(f"2030-{start}Z"), {}
    while len(seen) < 3:
        due = next(times_after(schedule, zone, moment))
        assert due > moment
        seen[f"{due.astimezone(ZoneInfo(zone)):%d %H:%M%z}"] = None
        moment += timedelta(minutes=5)
    assert ", ".join(seen) == expected


def test_two_times_that_fall_in_a_skipped_hour_are_one():
    times = times_after("0,30 2 * * *", BERLIN, datetime.fromisoformat("2030-03-31T00:00Z"))
    assert [f"{next(times):%d %H:%M}" for _ in range(2)] == ["31 01:00", "01 00:00"]


@pytest.mark.parametrize(
    ("eve", "expected"),
    [
        ("03-30", ["30 01:30", "31 01:00", "01 00:30"]),
        ("10-26", ["26 00:30", "27 00:30", "28 01:30"]),
    ],
)
def test_two_workers_start_one_run_a_night_while_the_clocks_change(shop, eve, expected):
    shop.calendar.set(f"2030-{eve}T00:00:01Z")
    shop.automate(schedule="30 2 * * *", timezone=BERLIN, when_done="nothing")
    workers = [shop.worker, records.make_worker(shop.host)]
    for _night in range(3):
        for _step in range(6):
            shop.calendar.now += timedelta(minutes=30)
            workers.reverse()
            for worker in workers:
                shop.work(worker)
            if shop.history[-1:] == ["working"]:
                shop.finish()
        shop.calendar.now += timedelta(hours=21)
    assert [f"{datetime.fromisoformat(run['at']):%d %H:%M}" for run in shop.runs] == expected
    assert (shop.history, Chat.objects.count()) == (["finished"] * 3, 3)


def test_real_workers_make_one_run_of_a_day_switched_off(
    worker_host, project, puppets, monkeypatch
):
    monkeypatch.setattr(HostCall, "ask", lambda call, _host, *given: call._function(*given))
    now = timezone.now()
    # The next is half an hour away, whenever this runs.
    terms = HOURLY | {"schedule": f"{(now.minute + 30) % 60} * * * *", "permission_mode": "ask"}
    with monkeypatch.context() as yesterday:
        Calendar(yesterday, now - timedelta(days=1))
        editing.create_automation(worker_host.requester, worker_host.repository.id, terms)
    worker_host.start_worker(), worker_host.start_worker()

    agent = puppets.next().ready().begin_turn()
    [run] = AutomationRun.objects.all()
    OpenChat(str(run.chat_id), worker_host.requester, puppets).wait_for_turn()
    jobs = HostJob.objects.filter(kind="run_automation")
    wait_until(lambda: jobs.count() == 1, "the job to end")
    assert (run.stands_for, len(agent.messages), Chat.objects.count()) == (24, 1, 1)
    assert now < jobs.get().run_after == run.automation.next_run_at <= now + timedelta(minutes=30)


def test_a_job_that_two_workers_run_at_once_with_two_presses_starts_one_run(transactional_db, shop):
    shop.automate()
    automation = Automation.objects.get()
    shop.calendar.now += timedelta(hours=1)

    def as_planned():
        running.run_as_planned(automation.id, automation.next_run_at)

    def by_hand():
        return shop.api.call("POST", f"{shop.route}/runs").status_code

    assert set(together(as_planned, as_planned, by_hand, by_hand)) <= {None, 200, 409}
    assert [run["by_hand"] for run in shop.runs].count(False) == 1
    assert (shop.history.count("working"), shop.repository.worktrees.count()) == (1, 1)


def test_a_clock_that_is_set_back_repeats_no_run(shop):
    shop.automate()
    Automation.objects.update(base="gone")
    shop.let_pass(hours=1)
    shop.let_pass(minutes=-5)
    for paused in (True, False):
        shop.api.patch(shop.route, paused=paused)
    assert shop.api.get(shop.route)["next_run_at"] == "2030-01-07T14:00:00+00:00"


def test_a_run_outlasts_an_outage(shop, monkeypatch):
    def unreachable(*_):
        raise Unavailable("host_unreachable", "Redis is down.")

    shop.automate()
    with monkeypatch.context() as outage:
        outage.setattr(HostCall, "ask", unreachable)
        shop.let_pass(hours=1)
    assert shop.history == []
    shop.let_pass(seconds=10)
    assert shop.history == ["working"]


@pytest.mark.parametrize(
    ("typed", "kept"), [("@Daily", "0 0 * * *"), (" 0  9 * * sat-sun\n", "0 9 * * sat-7")]
)
def test_what_people_type_is_understood(typed, kept):
    assert checked_schedule(typed, timezone.now()) == kept
