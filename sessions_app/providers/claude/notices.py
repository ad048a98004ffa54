"""Claude's news about itself: retries, usage limits and compaction."""

import itertools
import math
from datetime import UTC, datetime

from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Notice

LIMIT_NEWS = {"allowed_warning": "Close to Claude's", "rejected": "Reached Claude's"}
LIMIT_NAMES = {"five_hour": "five-hour limit", "seven_day": "weekly limit"}


class Notices:
    """The steps of one retry or compaction share a key, so that each replaces the last."""

    def __init__(self) -> None:
        self._keys = (f"notice-{number}" for number in itertools.count(1))
        self._retry_key = next(self._keys)
        self._compaction_key = next(self._keys)

    def retry(self, frame: Json) -> list[Output]:
        if frame["attempt"] == 1:
            self._retry_key = next(self._keys)
        status = frame.get("error_status")
        cause = f"The API answered {status}" if status else "The API did not answer"
        seconds = math.ceil(frame["retry_delay_ms"] / 1000)
        text = f"{cause}. Retry {frame['attempt']} of {frame['max_retries']} after {seconds} s."
        return [Notice(self._retry_key, text, warning=True)]

    def remark(self, frame: Json) -> list[Output]:
        """A line that Claude has already worded for the user."""
        warning = frame["subtype"] == "model_fallback" or frame.get("level") == "warning"
        return [Notice(next(self._keys), str(frame["content"]), warning)]

    def compaction(self, frame: Json) -> list[Output]:
        match frame:
            case {"status": "compacting"}:  # repeated while it lasts
                return [Notice(self._compaction_key, "Compacting the conversation…")]
            case {"compact_result": "failed"}:
                text = f"The conversation was not compacted. {frame.get('compact_error', '')}"
                outcome = Notice(self._compaction_key, text.strip(), warning=True)
            case {"subtype": "compact_boundary"}:
                outcome = Notice(self._compaction_key, "Compacted the conversation.")
            case _:
                return []
        self._compaction_key = next(self._keys)
        return [outcome]


def usage_limit(limit: Json) -> list[Output]:
    if limit["status"] not in LIMIT_NEWS:
        return []
    window, resets_at = limit.get("rateLimitType", ""), limit.get("resetsAt")
    text = f"{LIMIT_NEWS[limit['status']]} {LIMIT_NAMES.get(window, 'usage limit')}."
    if resets_at:
        text += f" It resets at {datetime.fromtimestamp(resets_at, UTC):%H:%M UTC on %d %b}."
    return [Notice(f"limit-{window}-{resets_at}", text, warning=True)]
