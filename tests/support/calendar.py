"""Django's clock, set to any date."""

from datetime import datetime, timedelta

from django.utils import timezone

TICK = timedelta(microseconds=1)


class Calendar:
    """It moves only by a tick with each look, so a slow machine sees the same times."""

    def __init__(self, monkeypatch, moment):
        self.set(moment)
        calendar = self

        class Shifted(datetime):
            @classmethod
            def now(cls, tz=None):
                calendar.now += TICK
                return calendar.now.astimezone(tz)

        # Not `timezone.now` itself, which the models' defaults have already taken.
        monkeypatch.setattr(timezone, "datetime", Shifted)

    def set(self, moment):
        self.now = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
