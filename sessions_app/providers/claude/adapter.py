"""One Claude Code process: how it is started, and where each of its frames goes."""

import logging
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.claude import account, control, frames, permissions, tooling
from sessions_app.providers.claude.background import Background
from sessions_app.providers.claude.content import Content
from sessions_app.providers.claude.control import Control, Reply
from sessions_app.providers.claude.notices import Notices
from sessions_app.providers.claude.options import CLAUDE_MODES, Options
from sessions_app.providers.claude.prompts import prompt_content, with_exact_mentions
from sessions_app.providers.claude.requests import Requests
from sessions_app.providers.claude.turns import Turns, error_words
from sessions_app.providers.claude.usage import Meter
from sessions_app.providers.contract import MALFORMED, Json, Launch, Output
from sessions_app.providers.events import (
    Command,
    ContextUsed,
    ConversationCleared,
    ConversationKnown,
    Decision,
    Failure,
    Image,
    OptionName,
    Ready,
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
    "--include-hook-events",
    f"--disallowedTools={','.join(permissions.WITHHELD_TOOLS)}",
)


class ClaudeAdapter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._first_conversation_id = launch.resume or str(uuid.uuid4())
        self._environment = account.without_declined_key(launch.environment)
        self._ready: Ready | None = None
        self._control = Control()
        self._options = Options(self._control, launch, self._settings_read)
        self._permissions = permissions.Permissions(launch.folder, self._options)
        self._requests = Requests(launch, self._options, self._permissions)
        self._turns = Turns(literal=bool(launch.confined_with))
        self._content = Content(launch.folder)
        self._notices = Notices()
        self._meter = Meter(self._control, resumed=bool(launch.resume))
        self._background = Background()
        # In this turn. Claude then repeats the output of the commands that it has kept.
        self._compacted = False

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
        if os.geteuid() != 0 or launch.sandbox_home or launch.environment.get("IS_SANDBOX") == "1":
            command.append("--allow-dangerously-skip-permissions")
        return command

    def environment(self) -> dict[str, str]:
        # Of its two kinds of to-do tool, this picks the one that states the whole list each time.
        todo_list = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "CLAUDE_CODE_ENABLE_TASKS": "0"}
        # Without its tools, it would still run what a terminal has scheduled for this folder.
        no_schedule = {"CLAUDE_CODE_DISABLE_CRON": "1"}
        return todo_list | self._environment | no_schedule | tooling.variables(self._launch)

    def open(self) -> list[Output]:
        hooks = {} if self._launch.confined_with else permissions.HOOKS
        return [self._control.ask("initialize", self._initialized, hooks=hooks)]

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        if not self._launch.confined_with:
            text = with_exact_mentions(text, self._launch.folder)
        return self._turns.send(message_id, prompt_content(text, attachments))

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        return self._requests.answer(key, decision, answers, note)

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        return [self._options.change(name, value)]

    def cancel(self) -> list[Output]:
        self._turns.stop()
        then = partial(self._interrupted, self._background.spared_by_stop(in_turn=self._turns.busy))
        return [self._control.ask("interrupt", then, cancel_queued=True)]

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
                if parent:
                    return []
                self._meter.streamed(frame["event"])
                return self._content.streamed(frame["event"])
            case {"type": "assistant", "error": str(error)}:  # the result repeats its text
                if not parent:
                    self._turns.note_api_error(error)
                return []
            case {"type": "assistant", "local_command_source": str()}:
                return [] if self._compacted else self._content.printed(frame["message"]["content"])
            case {"type": "assistant"}:
                if parent:
                    self._meter.subagent_said(parent, frame["message"])
                return self._content.said(frame["message"]["content"], parent)
            case {"type": "user", "message": {"content": str()}}:
                return []
            case {"type": "user"}:
                blocks, details = frame["message"]["content"], frame.get("tool_use_result")
                for block in blocks:
                    self._permissions.call_ended(block.get("tool_use_id", ""), details)
                return self._content.tools_answered(blocks, details) + self._meter.ask()
            case {"type": "command_lifecycle", "command_uuid": message_id, "state": state}:
                approval = self._requests.note_moved(message_id, state)
                return approval + self._turns.message_moved(message_id, state)
            case {"type": "result"}:
                return self._result(frame)
            case {"type": "conversation_reset"}:
                self._meter.cleared()
                return [ConversationCleared()]
            case {"type": "control_response"}:
                return self._control.replied(frame["response"])
            case {"type": "control_request", "request_id": key, "request": request}:
                return self._asked(key, request) or _skip(frame)
            case {"type": "control_cancel_request", "request_id": key}:
                return self._requests.withdrawn(key)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._turns.note_limit(limit)
                return self._notices.news(_name(frame), frame)
            case _ if _name(frame) in frames.NEWS:
                return self._notices.news(_name(frame), frame)
            case {"type": "system"}:
                return self._system(frame)
        return _skip(frame)

    def _asked(self, key: str, request: Json) -> list[Output]:
        match request:
            case {"subtype": "can_use_tool"}:
                return self._requests.asked(key, request)
            case {"subtype": "hook_callback"}:
                return self._requests.hook_called(key, request["input"])
            case {"subtype": "elicitation"}:
                notice = self._notices.declined_form(request)
                return [control.success(key, {"action": "decline"}), notice]
        return []

    def _system(self, frame: Json) -> list[Output]:
        match frame["subtype"]:
            case "init":  # opens every turn, prompted or not
                self._meter.turn_began()
                known = ConversationKnown(frame["session_id"])
                options = self._options.report(
                    model=frame.get("model"), mode=frame.get("permissionMode")
                )
                news = self._notices.set_up(frame)
                # Its settings files may have been broken or mended since the last turn.
                return [self._options.refresh(), *self._turns.begin(), known, *news, *options]
            case "status" | "compact_boundary":
                self._compacted |= frame["subtype"] == "compact_boundary"
                mode = self._options.report(mode=frame.get("permissionMode"))
                return mode + self._notices.compaction(frame)
            case "commands_changed":
                if self._ready:
                    self._ready = replace(self._ready, commands=_commands(frame["commands"]))
                return [self._ready] if self._ready else []
            case "background_tasks_changed":
                return self._background.changed(frame["tasks"])
            case "task_started":
                self._permissions.subagents.add(frame["task_id"])
                return []
            case "task_notification":
                return self._background.ended(frame["task_id"], frame["status"])
        return _skip(frame)

    def _initialized(self, reply: Reply) -> list[Output]:
        if reply.error:
            return [StartRefused(Failure("provider_error", reply.error))]
        models = self._options.learn_models(reply.body.get("models", []))
        commands, paying = _commands(reply.body.get("commands", [])), reply.body.get("account", {})
        declined = self._environment.keys() != self._launch.environment.keys()
        self._ready = Ready(models, commands, can_steer=True, payer=account.payer(paying))
        return [
            # Claude takes these in order, and so before any message.
            self._apply_settings(set()),
            self._options.refresh(),
            *self._meter.open(),
            *self._options.report(mode=reply.body.get("current_permission_mode")),
            ConversationKnown(self._first_conversation_id),
            *account.surprises(paying, key_declined=declined),
            self._ready,
        ]

    def _settings_read(self, settings: Json) -> list[Output]:
        """One error makes Claude skip a whole settings file."""
        errors = settings.get("errors") or []
        files = {error["file"] for error in errors if error.get("file")}
        skipped = set(filter(permissions.may_deny, files))
        outputs = self._notices.skipped_settings(errors, skipped, self._options.unasked)
        self._permissions.unread_denials |= skipped
        if mended := self._permissions.unread_denials - skipped:
            # It reports a file as mended before it applies the rules. This makes it apply them.
            outputs.append(self._apply_settings(mended))
        return outputs

    def _apply_settings(self, mended: set[str]) -> Output:
        def applied(reply: Reply) -> list[Output]:
            if reply.error:
                cause = _("Claude refused the settings that hold it to its mode: %(cause)s") % {
                    "cause": reply.error
                }
                return [StartRefused(Failure("provider_error", cause))]
            self._permissions.unread_denials -= mended
            return []

        confining = tooling.CONFINING_SETTINGS if self._launch.confined_with else {}
        # A second sandbox, within ours, would cut its commands off from the worktree's services.
        nested = {"sandbox": {"enabled": False}} if self._launch.sandbox_home else {}
        settings = permissions.SETTINGS | confining | nested
        return self._control.ask("apply_flag_settings", applied, settings=settings)

    def _result(self, result: Json) -> list[Output]:
        if not self._ready:
            return [StartRefused(_start_failure(result))]
        self._content.abandon_streams()
        self._compacted = False
        self._background.turn_ended()
        if not self._background.has_subagents:
            self._permissions.forget_skills()
        outputs = self._turns.finish(result, self._meter.turn_ended(result))
        if result.get("local_command") in ("model", "effort"):
            outputs.append(self._options.refresh())
        # An estimate; any more detail costs dozens of requests to the API.
        return [*outputs, self._control.ask("get_context_usage", _context_used, detail="summary")]

    def _interrupted(self, spared: set[str], reply: Reply) -> list[Output]:
        # The interrupt ends subagents but spares background commands. Stopping tasks any sooner
        # would catch the subagents too, and Claude would start a turn to talk about that.
        doomed = self._background.other_than(spared)
        return [self._control.ask("stop_task", task_id=task_id) for task_id in doomed]


def _commands(offered: list[Json]) -> tuple[Command, ...]:
    return tuple(
        Command(command["name"], command.get("description", ""))
        for command in offered
        if not (command.get("builtin") and command["name"] in permissions.WITHHELD_COMMANDS)
    )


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
    if _name(frame) not in frames.QUIET:
        logger.info("Skipped an unknown %s frame", _name(frame))
    return _refuse_if_request(frame)


def _refuse_if_request(frame: Json) -> list[Output]:
    """Claude would wait for a reply for ever."""
    match frame:
        case {"type": "control_request", "request_id": str(request_id)}:
            return [control.error(request_id, "Orca does not support this request.")]
    return []
