"""The notifications that are news for the user, and those that we have decided are not."""

import re
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.codex.turns import error_words
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Notice
from sessions_app.providers.rpc import text

IGNORED = {
    # Another notification, or the finished item, says the same.
    *("thread/started", "thread/status/changed", "thread/settings/updated", "thread/compacted"),
    *("turn/diff/updated", "hook/started", "item/plan/delta", "item/mcpToolCall/progress"),
    "item/commandExecution/terminalInteraction",
    *("item/fileChange/outputDelta", "item/fileChange/patchUpdated"),
    # They keep the lists of Codex's own apps up to date.
    *("thread/archived", "thread/unarchived", "thread/deleted", "thread/closed"),
    *("thread/name/updated", "thread/readState/changed", "thread/section/changed"),
    *("thread/attachment/updated", "thread/prediction/updated", "thread/queue/changed"),
    *("thread/project/updated", "project/changed", "skills/changed", "app/list/updated"),
    *("account/updated", "remoteControl/status/changed", "turn/moderationMetadata"),
    "thread/goal/cleared",
    # They follow requests that we never make, or settings that we never choose.
    *("thread/reverted", "thread/environment/connected", "thread/environment/disconnected"),
    *("item/autoApprovalReview/started", "item/autoApprovalReview/completed"),
    *("autoApprovalReview/strictReviewRequired", "fs/changed", "account/login/completed"),
    *("command/exec/outputDelta", "process/outputDelta", "process/exited"),
    *("mcpServer/oauthLogin/completed", "mcpServer/event/stream/notification"),
    *("externalAgentConfig/import/progress", "externalAgentConfig/import/completed"),
    *("fuzzyFileSearch/sessionUpdated", "fuzzyFileSearch/sessionCompleted"),
    *("thread/realtime/started", "thread/realtime/closed", "thread/realtime/error"),
    *("thread/realtime/itemAdded", "thread/realtime/sdp", "thread/realtime/outputAudio/delta"),
    *("thread/realtime/item/started", "thread/realtime/item/completed"),
    *("thread/realtime/item/transcript/delta", "thread/realtime/transcript/delta"),
    *("thread/realtime/transcript/done", "windows/worldWritableWarning"),
    "windowsSandbox/setupCompleted",
}


def read_notice(method: str, params: Json) -> list[Output] | None:
    """None for a notification that is not known here."""
    turn = text(params.get("turnId"))
    match method:
        case "warning" | "guardianWarning":
            return _warn(params["message"])
        case "configWarning" if _skips_nothing(text(params["summary"])):
            return []
        case "configWarning" | "deprecationNotice":
            return _warn(_joined(params["summary"], params.get("details")))
        case "error":  # the last one comes again as the reason why the turn failed
            return _warn(params["willRetry"] and error_words(params["error"]), f"retry-{turn}")
        case "hook/completed":
            return _warn(_hook_words(params["run"]))
        case "mcpServer/startupStatus/updated":
            return _warn(params.get("error"), f"mcp-{params['name']}")
        case "model/rerouted":
            words = _("%(to_model)s is answering in place of %(from_model)s.") % {
                "to_model": params["toModel"],
                "from_model": params["fromModel"],
            }
            return _warn(words, f"rerouted-{turn}")
        case "model/verification":
            words = _("OpenAI asks you to verify your account for this kind of work.")
            return _warn(params["verifications"] and words)
        case "model/safetyBuffering/updated":
            words = _("OpenAI is checking this request, so the answer may take longer.")
            return [Notice(f"checking-{turn}", words)] if params["showBufferingUi"] else []
        case "modelProvider/authRecoveryStarted" | "modelProvider/authRecoveryCompleted":
            return [Notice(f"sign-in-{turn}", text(params["message"]))]
        case "account/gatewayOAuth/changed":
            url = params.get("authUrl")
            link = url and _("Sign in to Codex's gateway at %(url)s") % {"url": url}
            return _warn(params.get("error") or link, "gateway")
        case "account/rateLimits/updated":
            return _warn(_limit_words(params["rateLimits"]))
        case "thread/goal/updated":
            return [
                Notice("goal", _("Codex's own goal (%(status)s): %(objective)s") % params["goal"])
            ]
    return [] if method in IGNORED else None


def _warn(words: object, key: str = "") -> list[Output]:
    """Codex repeats itself, so the words are the key unless a later notice is to replace them."""
    said = text(words or "").strip()
    return [Notice(key or said, said, warning=True)] if said else []


def _skips_nothing(words: str) -> bool:
    """A sandbox holds the place of a missing `.codex` with an empty one, which Codex distrusts."""
    folders = re.findall(r"^\s*\d+\. (/.*)$", words, re.M)
    with suppress(OSError):
        if folders and "until the project is trusted" in words:
            return not any(any(Path(each).iterdir()) for each in folders)
    return False


def _joined(*parts: object) -> str:
    return " ".join(filter(None, map(text, parts)))


def _hook_words(run: Json) -> str:
    said = [entry["text"] for entry in run["entries"] if entry["kind"] != "context"]
    outcome = {
        "failed": _("The %(event)s hook in %(path)s failed."),
        "blocked": _("The %(event)s hook in %(path)s blocked this."),
        "stopped": _("The %(event)s hook in %(path)s stopped the turn."),
    }
    if not (said or run["status"] in outcome):
        return ""
    what = outcome.get(run["status"], _("The %(event)s hook in %(path)s ran."))
    return _joined(what % {"event": run["eventName"], "path": run["sourcePath"]}, *said)


def _limit_words(limits: Json) -> str:
    """A limit that stops the turn is reported as its failure."""
    windows = filter(None, [limits.get("primary"), limits.get("secondary")])
    used_up = any(window["usedPercent"] >= 100 for window in windows)
    paid = (limits.get("credits") or {}).get("hasCredits") and not limits.get(
        "rateLimitReachedType"
    )
    return (
        _("Your plan's limit is reached, so Codex spends your credits.") if used_up and paid else ""
    )
