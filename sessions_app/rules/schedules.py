"""When an automation runs. Across a change of the clocks, a schedule behaves as Debian's cron."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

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
FORM = (
    "A schedule has five fields: minute, hour, day of the month, month and day of the week. "
    "`0 9 * * mon-fri` is 9:00 on weekdays."
)


def checked_schedule(typed: str, now: datetime) -> str:
    schedule = " ".join(typed.split())
    schedule = SHORTHANDS.get(schedule.lower(), schedule)
    if len(schedule) > LONGEST:
        raise BadInput("bad_schedule", f"A schedule holds up to {LONGEST} characters.")
    if (fields := len(schedule.split())) != 5:
        raise BadInput("bad_schedule", f"{FORM} This one has {fields}.")
    try:
        next(CronSim(schedule, now))
    except CronSimError as error:
        field = str(error).lower().removeprefix("bad ").replace("-of-", " of the ")
        raise BadInput("bad_schedule", f"The schedule's {field} is wrong. {FORM}") from None
    except StopIteration:
        raise BadInput("bad_schedule", "This schedule names a day that never comes.") from None
    return schedule


def checked_zone(typed: str) -> str:
    if found := _zones().get("_".join(typed.lower().split())):
        return found
    message = f"There is no time zone “{typed[:60]}”. Give a name such as Europe/Paris, or UTC."
    raise BadInput("bad_timezone", message)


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


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
