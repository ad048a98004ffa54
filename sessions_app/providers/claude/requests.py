"""Approvals, questions and plans. Claude asks for all three as permission to use a tool."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import ALL_EDITS
from sessions_app.providers.claude import control, tooling
from sessions_app.providers.claude.grants import grants, rule_for
from sessions_app.providers.claude.notices import plain
from sessions_app.providers.claude.options import CLAUDE_MODES, Options
from sessions_app.providers.claude.permissions import ENTER_PLAN_TOOL, STAY, Permissions
from sessions_app.providers.claude.previews import against_the_file
from sessions_app.providers.claude.tools import describe_call
from sessions_app.providers.contract import Json, Launch, Output, Write
from sessions_app.providers.events import (
    Choice,
    Decision,
    Notice,
    Question,
    RequestOpened,
    RequestWithdrawn,
)
from sessions_app.rules.approvals import Rule, RuleKind

QUESTION_TOOL = "AskUserQuestion"
PLAN_TOOL = "ExitPlanMode"
DENIALS = {
    QUESTION_TOOL: "The user chose not to answer.",
    PLAN_TOOL: "The user did not approve this plan. Keep planning.",
}
ONLY_PLANNING = "The user has asked for a plan only. Change no file until they approve it."


class Requests:
    def __init__(self, launch: Launch, options: Options, permissions: Permissions) -> None:
        self._launch = launch
        self._options = options
        self._permissions = permissions
        self._open: dict[str, tuple[Json, RequestOpened]] = {}
        self._unread_notes: dict[str, Write | None] = {}  # by id, with the approval held behind it

    def asked(self, key: str, request: Json) -> list[Output]:
        # It asks about our own tools in its planning mode, whatever it was allowed.
        ours = self._launch.tools and request["tool_name"].startswith(tooling.OURS)
        verdict = True if ours else self._permissions.verdict(request)
        if verdict is not None:
            return [_allow(key, request["input"]) if verdict else _deny(key, ONLY_PLANNING)]
        opened = describe_request(key, request, self._launch.folder, self._always(request))
        if opened.always == ALL_EDITS:
            opened = replace(opened, rule=Rule(RuleKind.EDITS))
        elif opened.always and opened.call:
            opened = replace(opened, rule=rule_for(request, opened.call))
        self._open[key] = request, opened
        return [opened]

    def hook_called(self, key: str, call: Json) -> list[Output]:
        if call["hook_event_name"] == "WorktreeCreate":  # for a subagent or a workflow
            return [control.error(key, STAY)]
        return [control.success(key, self._permissions.before_call(call))]

    def withdrawn(self, key: str) -> list[Output]:
        return [RequestWithdrawn(key)] if self._open.pop(key, None) else []

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        if key not in self._open:  # withdrawn while the answer was on its way
            return []
        request, opened = self._open.pop(key)
        tool, given = request["tool_name"], request["input"]
        if decision == "deny":
            message = DENIALS.get(tool, "The user did not allow this.")
            return [_deny(key, f"{message} They said: {note}" if note else message)]

        granted = opened.always if decision == "allow_always" else ""
        chosen: list[Output] = []
        updates: list[Json] = []
        if tool == QUESTION_TOOL:
            given = given | {"answers": {text: ", ".join(each) for text, each in answers.items()}}
        elif tool == ENTER_PLAN_TOOL:
            chosen = [self._options.choose("plan")]
        elif tool == PLAN_TOOL or granted == ALL_EDITS:
            chosen = [self._options.choose("edits")]
            updates = [{"type": "setMode", "mode": CLAUDE_MODES[self._options.mode]}]
        elif granted:
            updates = [update for _, update in grants(request, self._launch.folder)]
        self._permissions.allowed(request, updates)
        approval = _allow(key, given, updates)
        return [self._note_before(approval, note) if note else approval, *chosen]

    def note_moved(self, message_id: str, state: str) -> list[Output]:
        if message_id not in self._unread_notes:
            return []
        approval = self._unread_notes.pop(message_id)
        if state == "queued":
            self._unread_notes[message_id] = None
        elif state == "cancelled":
            return [Notice(message_id, _("Claude was stopped before it read your note."), True)]
        return [approval] if approval else []

    def _note_before(self, approval: Write, note: str) -> Write:
        """An approval has no room for words, but a queued message joins the tool's result."""
        message_id = str(uuid.uuid4())
        self._unread_notes[message_id] = approval
        message = {"role": "user", "content": f"I approved that, with this note: {note}"}
        return Write({"type": "user", "uuid": message_id, "message": message})

    def _always(self, request: Json) -> str:
        if self._options.mode == "plan" or request.get("suppress_always_allow_rule"):
            return ""
        if self._permissions.is_plain_edit(request):
            return ALL_EDITS
        return "\n".join(words for words, _ in grants(request, self._launch.folder))


def describe_request(key: str, request: Json, folder: Path, always: str = "") -> RequestOpened:
    tool, given = request["tool_name"], request["input"]
    if tool == QUESTION_TOOL:
        return RequestOpened(key, "question", questions=tuple(map(_question, given["questions"])))
    takes_note = not request.get("agent_id")  # a message reaches only the main agent
    if tool == PLAN_TOOL:
        return RequestOpened(key, "plan", plan=given.get("plan") or "", note_with_allow=takes_note)
    return RequestOpened(
        key,
        "approval",
        against_the_file(describe_call(tool, given, folder), given, folder),
        always=always,
        tool_key=request.get("tool_use_id", ""),
        reason=_reason(request),
        risky=bool(request.get("default_to_no")),
        note_with_allow=takes_note,
    )


def _reason(request: Json) -> str:
    stated = plain(request.get("decision_reason") or "")
    reasons = [stated] if stated not in ("", "This command requires approval") else []
    if request.get("decision_reason_type") == "rule" or request.get("matched_ask_rule"):
        reasons.append(_("A rule in Claude's settings says to ask about this."))
    if request["tool_name"] == "Skill":
        reasons.append(_("Opening a skill runs any commands that are written into it."))
    return "\n".join(reasons)


def _allow(key: str, given: Json, updates: Sequence[Json] = ()) -> Write:
    verdict: Json = {"behavior": "allow", "updatedInput": given}
    if updates:
        # Claude suggests saving rules in the main checkout, where they would bind every worktree.
        verdict["updatedPermissions"] = [update | {"destination": "session"} for update in updates]
    return control.success(key, verdict)


def _deny(key: str, message: str) -> Write:
    return control.success(key, {"behavior": "deny", "message": message})


def _question(asked: Json) -> Question:
    choices = (
        Choice(option["label"], option.get("description", ""), option.get("preview", ""))
        for option in asked.get("options", ())
    )
    return Question(asked["question"], tuple(choices), bool(asked.get("multiSelect")))
