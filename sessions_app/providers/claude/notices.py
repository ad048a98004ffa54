"""Claude's news about itself: retries, limits, compaction, and what of its set-up is broken."""

import itertools
import math
from datetime import UTC, datetime

from orca_web.platform.english import _
from orca_web.platform.text import without_escapes
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Notice

LIMIT_NEWS = {
    "allowed_warning": _("Close to Claude's %(allowance)s."),
    "rejected": _("Reached Claude's %(allowance)s."),
}
LIMIT_NAMES = {"five_hour": _("five-hour limit"), "seven_day": _("weekly limit")}
SERVER_TROUBLE = {
    "failed": _("The MCP server “%(name)s” did not start, so Claude lacks its tools."),
    "needs-auth": _(
        "The MCP server “%(name)s” needs you to sign in, in a terminal, so Claude lacks its tools."
    ),
}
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
                return self._once(
                    _("The plugins of %(name)s were not installed.") % {"name": name} + f" {cause}"
                )
            case "auth_status", _:
                text = plain("\n".join([*frame["output"], frame.get("error", "")]))
                return [Notice("sign-in", text, warning="error" in frame)] if text else []
            case "session_writes_lost", _:
                return self._once(_("The disk is full, so Claude may forget part of this chat."))
            case _, {"content": str(text)} if text.strip():  # already worded for the user
                warning = name.startswith("model_") or frame.get("level") == "warning"
                return [Notice(next(self._keys), plain(text), warning)]
        return []

    def set_up(self, init: Json) -> list[Output]:
        servers = [
            trouble % server
            for server in init.get("mcp_servers", ())
            if (trouble := SERVER_TROUBLE.get(server["status"]))
        ]
        plugins = [
            _("The plugin %(plugin)s did not load: %(cause)s")
            % {"plugin": error["plugin"], "cause": error["message"]}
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
            text = _("Claude ignores the settings in %(file)s (%(cause)s).") % {
                "file": file,
                "cause": cause,
            }
            if file in with_denials:
                text += " " + (
                    _("Your denials are there, so it can use no tool until you fix that.")
                    if unasked
                    else _(
                        "Your denials are there, so it asks about everything until you fix that."
                    )
                )
            texts.append(text)
        return self._once(*texts)

    def declined_form(self, request: Json) -> Notice:
        asked = _("The MCP server “%(name)s” asked you to fill in a form: “%(words)s”")
        if request.get("url"):
            asked = _("The MCP server “%(name)s” asked you to open %(url)s: “%(words)s”")
        said = {"name": request["mcp_server_name"], "words": request["message"]}
        text = f"{asked % (request | said)} " + _(
            "Orca cannot pass that on, and declined. To answer it, continue this chat in a "
            "terminal."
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
        cause = _("The API answered %(code)d.") if status else _("The API did not answer.")
        again = _("Retry %(attempt)d of %(max_retries)d after %(seconds)d s.")
        seconds = math.ceil(frame["retry_delay_ms"] / 1000)
        text = f"{cause} {again}" % (frame | {"code": status, "seconds": seconds})
        return [Notice(self._retry_key, text, warning=True)]

    def compaction(self, frame: Json) -> list[Output]:
        match frame:
            case {"status": "compacting"}:  # repeated while it lasts
                return [Notice(self._compaction_key, _("Compacting the conversation…"))]
            case {"compact_result": "failed"}:
                text = _("The conversation was not compacted.")
                text += f" {frame.get('compact_error', '')}"
                outcome = Notice(self._compaction_key, text.strip(), warning=True)
            case {"subtype": "compact_boundary"}:
                outcome = Notice(self._compaction_key, _("Compacted the conversation."))
            case _:
                return []
        self._compaction_key = next(self._keys)
        return [outcome]


def plain(text: str) -> str:
    return without_escapes(text).strip()


def _hook_failure(frame: Json) -> Notice:
    name, code = frame["hook_name"], frame.get("exit_code")
    what = _("The hook %(name)s failed.")
    if code == 2:
        what = _("The hook %(name)s objected.")
    elif code:
        what = _("The hook %(name)s failed with exit code %(code)d.")
    what %= {"name": name, "code": code}
    said = plain(frame.get("stderr") or frame.get("output") or "")[-OUTPUT_SHOWN:]
    return Notice(f"hook-{name}", f"{what} {said}".strip(), warning=True)


def _usage_limit(limit: Json) -> list[Output]:
    if limit["status"] not in LIMIT_NEWS and not limit.get("isUsingOverage"):
        return []
    window, resets_at = limit.get("rateLimitType", ""), limit.get("resetsAt")
    if limit.get("isUsingOverage"):
        text = _(
            "Claude goes on with extra usage, which is billed on top of your subscription, "
            "because your %(allowance)s is used up."
        ) % {"allowance": LIMIT_NAMES.get(window, _("allowance"))}
    else:
        text = LIMIT_NEWS[limit["status"]] % {
            "allowance": LIMIT_NAMES.get(window, _("usage limit"))
        }
    is_stopped = limit["status"] == "rejected" and not limit.get("isUsingOverage")
    if resets_at and not is_stopped:  # the failed turn's card has it, in the reader's zone
        at = datetime.fromtimestamp(resets_at, UTC)
        words = {"time": f"{at:%H:%M}", "day": f"{at:%d %b}"}
        text += " " + _("It resets at %(time)s UTC on %(day)s.") % words
    return [Notice(f"limit-{window}-{resets_at}", text, warning=True)]
