"""Claude's news about itself: retries, limits, compaction, and what of its set-up is broken."""

import itertools
import math
from datetime import UTC, datetime

from orca_web.platform.text import without_escapes
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Notice

LIMIT_NEWS = {"allowed_warning": "Close to Claude's", "rejected": "Reached Claude's"}
LIMIT_NAMES = {"five_hour": "five-hour limit", "seven_day": "weekly limit"}
SERVER_TROUBLE = {"failed": "did not start", "needs-auth": "needs you to sign in, in a terminal"}
OUTPUT_SHOWN = 500  # characters, of a hook's


class Notices:
    """The steps of one retry or compaction share a key, so that each replaces the last."""

    def __init__(self) -> None:
        self._keys = (f"notice-{number}" for number in itertools.count(1))
        self._retry_key = next(self._keys)
        self._compaction_key = next(self._keys)
        self._told: set[str] = set()

    def news(self, name: str, frame: Json) -> list[Output]:
        match name, frame:
            case "api_retry", _:
                return self._retry(frame)
            case "rate_limit_event", _:
                return _usage_limit(frame["rate_limit_info"])
            case "notification", _:
                urgent = frame.get("priority") in ("high", "immediate")
                return [Notice(f"notification-{frame['key']}", plain(frame["text"]), urgent)]
            case "hook_response", {"outcome": "error"}:
                return [_hook_failure(frame)]
            case "plugin_install", {"status": "failed"}:
                name, cause = frame.get("name", ""), frame.get("error", "")
                return self._once(f"The plugins of {name} were not installed. {cause}")
            case "auth_status", _:
                text = plain("\n".join([*frame["output"], frame.get("error", "")]))
                return [Notice("sign-in", text, warning="error" in frame)] if text else []
            case "session_writes_lost", _:
                return self._once("The disk is full, so Claude may forget part of this chat.")
            case _, {"content": str(text)} if text.strip():  # already worded for the user
                warning = name.startswith("model_") or frame.get("level") == "warning"
                return [Notice(next(self._keys), plain(text), warning)]
        return []

    def set_up(self, init: Json) -> list[Output]:
        servers = [
            f"The MCP server “{server['name']}” {trouble}, so Claude lacks its tools."
            for server in init.get("mcp_servers", ())
            if (trouble := SERVER_TROUBLE.get(server["status"]))
        ]
        plugins = [
            f"The plugin {error['plugin']} did not load: {error['message']}"
            for error in init.get("plugin_errors", ())
        ]
        return self._once(*servers, *plugins)

    def skipped_settings(
        self, errors: list[Json], with_denials: set[str], unasked: bool
    ) -> list[Output]:
        texts = []
        for error in errors:
            file, place = error.get("file") or "a settings file", error.get("path")
            cause = f"{place}: {error['message']}" if place else error["message"]
            text = f"Claude ignores the settings in {file} ({cause})."
            if file in with_denials:
                does = "can use no tool" if unasked else "asks about everything"
                text += f" Your denials are there, so it {does} until you mend that."
            texts.append(text)
        return self._once(*texts)

    def declined_form(self, request: Json) -> Notice:
        wanted = f"to open {request['url']}" if request.get("url") else "to fill in a form"
        text = (
            f"The MCP server “{request['mcp_server_name']}” asked you {wanted}: "
            f"“{request['message']}” Orca cannot pass that on, and declined. "
            "To answer it, continue this chat in a terminal."
        )
        return Notice(next(self._keys), plain(text), warning=True)

    def _once(self, *warnings: str) -> list[Output]:
        fresh = [text for text in dict.fromkeys(warnings) if text not in self._told]
        self._told.update(fresh)
        return [Notice(next(self._keys), plain(text), warning=True) for text in fresh]

    def _retry(self, frame: Json) -> list[Output]:
        if frame["attempt"] == 1:
            self._retry_key = next(self._keys)
        status = frame.get("error_status")
        cause = f"The API answered {status}" if status else "The API did not answer"
        seconds = math.ceil(frame["retry_delay_ms"] / 1000)
        text = f"{cause}. Retry {frame['attempt']} of {frame['max_retries']} after {seconds} s."
        return [Notice(self._retry_key, text, warning=True)]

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


def plain(text: str) -> str:
    return without_escapes(text).strip()


def _hook_failure(frame: Json) -> Notice:
    name, code = frame["hook_name"], frame.get("exit_code")
    what = "objected" if code == 2 else f"failed with exit code {code}" if code else "failed"
    said = plain(frame.get("stderr") or frame.get("output") or "")[-OUTPUT_SHOWN:]
    return Notice(f"hook-{name}", f"The hook {name} {what}. {said}".strip(), warning=True)


def _usage_limit(limit: Json) -> list[Output]:
    if limit["status"] not in LIMIT_NEWS and not limit.get("isUsingOverage"):
        return []
    window, resets_at = limit.get("rateLimitType", ""), limit.get("resetsAt")
    if limit.get("isUsingOverage"):
        text = (
            f"Claude goes on with extra usage, which is billed on top of your subscription, "
            f"because your {LIMIT_NAMES.get(window, 'allowance')} is used up."
        )
    else:
        text = f"{LIMIT_NEWS[limit['status']]} {LIMIT_NAMES.get(window, 'usage limit')}."
    is_stopped = limit["status"] == "rejected" and not limit.get("isUsingOverage")
    if resets_at and not is_stopped:  # the failed turn's card has it, in the reader's zone
        text += f" It resets at {datetime.fromtimestamp(resets_at, UTC):%H:%M UTC on %d %b}."
    return [Notice(f"limit-{window}-{resets_at}", text, warning=True)]
