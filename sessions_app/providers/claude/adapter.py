"""One Claude Code process: how it is started, and where each of its frames goes."""

import logging
import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from sessions_app.providers.claude import control, requests, tooling
from sessions_app.providers.claude.content import Content
from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.claude.notices import Notices, usage_limit
from sessions_app.providers.claude.options import CLAUDE_MODES, Options
from sessions_app.providers.claude.prompts import prompt_content
from sessions_app.providers.claude.turns import Turns, error_words
from sessions_app.providers.contract import MALFORMED, Json, Launch, Output
from sessions_app.providers.events import (
    BackgroundTasks,
    Command,
    ContextUsed,
    ConversationCleared,
    ConversationKnown,
    Decision,
    Failure,
    Image,
    Notice,
    OptionName,
    Ready,
    RequestWithdrawn,
    StartRefused,
)

logger = logging.getLogger(__name__)

PROTOCOL_FLAGS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--forward-subagent-text",
    "--permission-prompt-tool=stdio",
    "--thinking-display=summarized",
)
# Known frames that say nothing we show, by type or by system subtype.
QUIET_FRAMES = frozenset(
    {
        "keep_alive",
        "tool_progress",
        "hook_started",
        "hook_progress",
        "hook_response",
        "session_state_changed",
        "task_started",
        "task_progress",
        "task_updated",
        "thinking_tokens",
    }
)


class ClaudeAdapter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._first_conversation_id = launch.resume or str(uuid.uuid4())
        self._ready = False
        self._control = Control()
        self._options = Options(self._control)
        self._turns = Turns(literal=bool(launch.confined_with))
        self._content = Content(launch.folder)
        self._notices = Notices()
        self._open_requests: dict[str, Json] = {}
        self._background_tasks: dict[str, str] = {}  # descriptions by id

    def command(self) -> list[str]:
        launch = self._launch
        conversation_flag = "--resume" if launch.resume else "--session-id"
        command = [
            *launch.command,
            *PROTOCOL_FLAGS,
            *tooling.flags(launch),
            f"--permission-mode={CLAUDE_MODES[launch.permission_mode]}",
            f"{conversation_flag}={self._first_conversation_id}",
        ]
        # Only this flag permits a later switch to full access, but Claude exits if root gives it.
        if os.geteuid() != 0 or launch.environment.get("IS_SANDBOX") == "1":
            command.append("--allow-dangerously-skip-permissions")
        return command

    def environment(self) -> dict[str, str]:
        # Of its two kinds of to-do tool, this picks the one that states the whole list each time.
        todo_list = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_ENABLE_TASKS": "0"}
        return todo_list | dict(self._launch.environment) | tooling.variables(self._launch)

    def open(self) -> list[Output]:
        return [self._control.ask("initialize", self._initialized)]

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        return self._turns.send(message_id, prompt_content(text, attachments))

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        request = self._open_requests.pop(key, None)
        if request is None:  # withdrawn while the answer was on its way
            return []
        if decision == "deny":
            return requests.deny(key, request, note)
        return requests.allow(key, request, decision, answers, self._launch.folder)

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        return [self._options.change(name, value)]

    def cancel(self) -> list[Output]:
        self._turns.stop()
        return [self._control.ask("interrupt", self._interrupted, cancel_queued=True)]

    def receive(self, frame: Json) -> list[Output]:
        try:
            return self._translate(frame)
        except MALFORMED as problem:
            # Neither the frame nor the exception's text is logged: both may hold secrets.
            logger.warning(
                "Skipped a malformed %s frame (%s)", _name(frame), type(problem).__name__
            )
            return _refuse_if_request(frame)

    def _translate(self, frame: Json) -> list[Output]:
        parent = frame.get("parent_tool_use_id") or ""
        match frame:
            case {"type": "stream_event"}:
                return [] if parent else self._content.streamed(frame["event"])
            case {"type": "assistant", "error": str(error)}:  # the result repeats its text
                if not parent:
                    self._turns.note_api_error(error)
                return []
            case {"type": "assistant"}:
                return self._content.said(frame["message"]["content"], parent)
            case {"type": "user", "message": {"content": str()}}:
                return []
            case {"type": "user"}:
                blocks = frame["message"]["content"]
                return self._content.tools_answered(blocks, frame.get("tool_use_result"))
            case {"type": "command_lifecycle"}:
                return self._turns.message_moved(frame["command_uuid"], frame["state"])
            case {"type": "result"}:
                return self._result(frame)
            case {"type": "conversation_reset"}:
                return [ConversationCleared()]
            case {"type": "rate_limit_event"}:
                return usage_limit(frame["rate_limit_info"])
            case {"type": "control_response"}:
                return self._control.replied(frame["response"])
            case {"type": "control_request", "request": {"subtype": "can_use_tool"} as request}:
                return self._asked(frame["request_id"], request)
            case {"type": "control_cancel_request", "request_id": key}:
                return [RequestWithdrawn(key)] if self._open_requests.pop(key, None) else []
            case {"type": "system"}:
                return self._system(frame)
        return _skip(frame)

    def _asked(self, key: str, request: Json) -> list[Output]:
        folder = self._launch.folder
        # It asks in its planning mode, whatever it was allowed.
        if self._launch.tools and request["tool_name"].startswith(tooling.OURS):
            return requests.allow(key, request, "allow", {}, folder)
        opened = requests.describe_request(key, request, folder)
        self._open_requests[key] = request
        return [opened]

    def _system(self, frame: Json) -> list[Output]:
        match frame["subtype"]:
            case "init":  # opens every turn, prompted or not
                known = ConversationKnown(frame["session_id"])
                options = self._options.report(
                    model=frame.get("model"), mode=frame.get("permissionMode")
                )
                return [*self._turns.begin(), known, *options]
            case "status" | "compact_boundary":
                mode = self._options.report(mode=frame.get("permissionMode"))
                return mode + self._notices.compaction(frame)
            case "api_retry":
                return self._notices.retry(frame)
            case "model_fallback" | "informational":
                return self._notices.remark(frame)
            case "background_tasks_changed":
                tasks = frame["tasks"]
                self._background_tasks = {t["task_id"]: t.get("description", "") for t in tasks}
                return [BackgroundTasks(len(tasks))]
            case "task_notification":
                task_id, status = frame["task_id"], frame["status"]
                if task_id not in self._background_tasks:  # its tool result tells the story
                    return []
                text = f"Background task {status}: {self._background_tasks[task_id]}"
                return [Notice(f"task-{task_id}", text, warning=status == "failed")]
        return _skip(frame)

    def _initialized(self, reply: Reply) -> list[Output]:
        if reply.error:
            return [StartRefused(Failure("provider_error", reply.error))]
        models = self._options.learn_models(reply.body.get("models", []))
        offered = reply.body.get("commands", [])
        commands = tuple(Command(c["name"], c.get("description", "")) for c in offered)
        self._ready = True
        return [
            self._options.refresh(),
            *self._options.report(mode=reply.body.get("current_permission_mode")),
            ConversationKnown(self._first_conversation_id),
            Ready(models, commands, can_steer=True),
        ]

    def _result(self, result: Json) -> list[Output]:
        if not self._ready:
            return [StartRefused(_start_failure(result))]
        self._content.abandon_streams()
        outputs = self._turns.finish(result)
        if result.get("local_command") in ("model", "effort"):
            outputs.append(self._options.refresh())
        # An estimate; any more detail costs dozens of requests to the API.
        return [*outputs, self._control.ask("get_context_usage", _context_used, detail="summary")]

    def _interrupted(self, reply: Reply) -> list[Output]:
        # The interrupt ends subagents but spares background commands. Stopping tasks any sooner
        # would catch the subagents too, and Claude would start a turn to talk about that.
        return [self._control.ask("stop_task", task_id=task) for task in self._background_tasks]


def _context_used(reply: Reply) -> list[Output]:
    match reply.body:
        case {"totalTokens": int(tokens), "maxTokens": int(capacity)} if capacity > 0:
            return [ContextUsed(tokens, capacity)]
    return []


def _start_failure(result: Json) -> Failure:
    missing = result.get("startup_failure_reason") == "resume_target_not_found"
    return Failure("conversation_missing" if missing else "provider_error", error_words(result))


def _name(frame: Json) -> str:
    return str(frame.get("subtype" if frame.get("type") == "system" else "type"))[:40]


def _skip(frame: Json) -> list[Output]:
    if _name(frame) not in QUIET_FRAMES:
        logger.info("Skipped an unknown %s frame", _name(frame))
    return _refuse_if_request(frame)


def _refuse_if_request(frame: Json) -> list[Output]:
    """Claude would wait for a reply for ever."""
    match frame:
        case {"type": "control_request", "request_id": str(request_id)}:
            return [control.error(request_id, "Orca does not support this request.")]
    return []
