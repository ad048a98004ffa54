"""Approvals, questions and plans. Claude asks for all three as permission to use a tool."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sessions_app.providers.approvals import ALL_EDITS
from sessions_app.providers.claude import control
from sessions_app.providers.claude.options import OUR_MODES
from sessions_app.providers.claude.previews import against_the_file
from sessions_app.providers.claude.tools import describe_call
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import Choice, Decision, OptionChosen, Question, RequestOpened
from sessions_app.providers.paths import shown_path

QUESTION_TOOL = "AskUserQuestion"
PLAN_TOOL = "ExitPlanMode"
ACCEPT_EDITS = {"type": "setMode", "mode": "acceptEdits"}
DENIALS = {
    QUESTION_TOOL: "The user chose not to answer.",
    PLAN_TOOL: "The user did not approve this plan. Keep planning.",
}


def describe_request(key: str, request: Json, folder: Path) -> RequestOpened:
    tool, given = request["tool_name"], request["input"]
    if tool == QUESTION_TOOL:
        return RequestOpened(key, "question", questions=tuple(map(_question, given["questions"])))
    if tool == PLAN_TOOL:
        return RequestOpened(key, "plan", plan=given.get("plan") or "")
    always = ", ".join(words for words, _ in _grants(request, folder))
    call = against_the_file(describe_call(tool, given, folder), given, folder)
    tool_key = request.get("tool_use_id", "")
    return RequestOpened(key, "approval", call, always=always, tool_key=tool_key)


def deny(key: str, request: Json, note: str) -> list[Output]:
    message = DENIALS.get(request["tool_name"], "The user did not allow this.")
    if note:
        message += f" They said: {note}"
    return [control.success(key, {"behavior": "deny", "message": message})]


def allow(
    key: str, request: Json, decision: Decision, answers: Mapping[str, Sequence[str]], folder: Path
) -> list[Output]:
    tool, given = request["tool_name"], request["input"]
    updates: list[Json] = []
    if tool == QUESTION_TOOL:
        given = given | {"answers": {text: ", ".join(picks) for text, picks in answers.items()}}
    elif tool == PLAN_TOOL:
        updates = [ACCEPT_EDITS]
    elif decision == "allow_always":
        updates = [update for _, update in _grants(request, folder)]
    verdict = {"behavior": "allow", "updatedInput": given}
    if updates:
        # Claude suggests saving rules in the main checkout, where they would bind every worktree.
        verdict["updatedPermissions"] = [update | {"destination": "session"} for update in updates]
    modes = [OUR_MODES[update["mode"]] for update in updates if update["type"] == "setMode"]
    return [control.success(key, verdict), *(OptionChosen("permission_mode", m) for m in modes)]


def _question(asked: Json) -> Question:
    choices = (Choice(o["label"], o.get("description", "")) for o in asked.get("options", ()))
    return Question(asked["question"], tuple(choices), bool(asked.get("multiSelect")))


def _grants(request: Json, folder: Path) -> list[tuple[str, Json]]:
    """The suggestions that we can put into words: the user never grants what they did not read."""
    suggestions = request.get("permission_suggestions") or ()
    return [(words, update) for update in suggestions if (words := _words(update, folder))]


def _words(update: Json, folder: Path) -> str:
    match update:
        case {"type": "addRules", "behavior": "allow", "rules": rules}:
            return ", ".join(map(_rule_words, rules))
        case {"type": "addDirectories", "directories": directories}:
            shown = (shown_path(path, folder) for path in directories)
            return ", ".join(f"files in {'this folder' if p == '.' else p}" for p in shown)
        case {"type": "setMode", "mode": "acceptEdits"}:
            return ALL_EDITS
    return ""


def _rule_words(rule: dict[str, str]) -> str:
    tool, pattern = rule["toolName"], rule.get("ruleContent")
    if not pattern:
        return tool
    return pattern if tool == "Bash" else f"{tool} {pattern}"
