"""When an automation runs. Across a change of the clocks, a schedule behaves as Debian's cron."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.rules.refusals import BadInput

LONGEST = 200  # characters
SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
FORM = _(
    "A schedule has five fields: minute, hour, day of the month, month and day of "
    "the week. `0 9 * * mon-fri` is 9:00 on weekdays."
)
FIELDS = (
    _("The schedule's minute cannot be “%(typed)s”. It takes 0 to 59."),
    _("The schedule's hour cannot be “%(typed)s”. It takes 0 to 23."),
    _(
        "The schedule's day of the month cannot be “%(typed)s”. It takes 1 to 31, or L for the "
        "last."
    ),
    _("The schedule's month cannot be “%(typed)s”. It takes 1 to 12, or jan to dec."),
    _(
        "The schedule's day of the week cannot be “%(typed)s”. "
        "It takes 0 to 7, where both ends are Sunday, or sun to sat."
    ),
)
# How CronSim explains the usual schedules. They are here so that the catalogues have them.
EXPLANATIONS = (
    *(_("At %(time)s every day"), _("At %(time)s on %(weekday)s"), _("Monday through Friday")),
    *(_("Monday"), _("Tuesday"), _("Wednesday"), _("Thursday"), _("Friday"), _("Saturday")),
    *(_("Sunday"), _("the first day of every month"), _("At the start of every hour")),
    *(_("the last day of every month"), _("Every minute"), _("At minute %(n)d of every hour")),
)
UP_TO_SUNDAY = re.compile(r"-sun\b(?=\S*$)", re.I)  # which cron takes for the first day


def checked_schedule(typed: str, now: datetime) -> str:
    schedule = " ".join(storable(typed).split())
    schedule = UP_TO_SUNDAY.sub("-7", SHORTHANDS.get(schedule.lower(), schedule))
    if len(schedule) > LONGEST:
        raise BadInput(
            "bad_schedule",
            _("A schedule holds up to %(longest)s characters.") % {"longest": LONGEST},
        )
    if (fields := len(schedule.split())) != 5:
        raise BadInput("bad_schedule", f"{FORM} " + _("This one has %(n)d.") % {"n": fields})
    try:
        next(CronSim(schedule, now))
    except (CronSimError, StopIteration):
        raise BadInput("bad_schedule", _fault_in(schedule.split(), now)) from None
    return schedule


def checked_zone(typed: str) -> str:
    if found := _zones().get("_".join(typed.lower().split())):
        return found
    shown = "".join(filter(str.isprintable, typed[:60])).strip()
    cause = (
        _("There is no time zone “%(shown)s”.") % {"shown": shown}
        if shown
        else _("The time zone is missing.")
    )
    city = "/" + "_".join(shown.lower().split())
    like = next((name for name in zone_names() if name.lower().endswith(city)), "Europe/Paris")
    remedy = _("Give a name such as %(like)s, or UTC.") % {"like": like}
    raise BadInput("bad_timezone", f"{cause} {remedy}")


def zone_names() -> list[str]:
    return sorted(_zones().values())


def times_after(schedule: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """In UTC, since Python compares two times of one zone by their clocks alone."""
    times = (each.astimezone(UTC) for each in CronSim(schedule, moment.astimezone(ZoneInfo(zone))))
    # From within the hour that is repeated, it may begin with that hour's first pass.
    return (each for each in times if each > moment)


def day_of(moment: datetime, zone: str) -> tuple[datetime, datetime]:
    """When that day begins, and when the next does."""
    midnight = datetime.combine(moment.astimezone(ZoneInfo(zone)), time(), ZoneInfo(zone))
    return midnight.astimezone(UTC), (midnight + timedelta(days=1)).astimezone(UTC)


def _fault_in(fields: list[str], now: datetime) -> str:
    for place, complaint in enumerate(FIELDS):
        try:
            CronSim(" ".join(fields[n] if n == place else "*" for n in range(5)), now)
        except CronSimError:
            return complaint % {"typed": fields[place]}
    return _("This schedule names a day that never comes.")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
