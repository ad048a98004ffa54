"""One ACP process with one session, and where each of its frames goes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.acp import opencode, opencode_logins, requests
from sessions_app.providers.acp.content import Content
from sessions_app.providers.acp.options import Options
from sessions_app.providers.acp.requests import CANCELLED, Request
from sessions_app.providers.acp.start import Start
from sessions_app.providers.acp.turns import Turns
from sessions_app.providers.approvals import Approvals
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import (
    Command,
    ContextUsed,
    Decision,
    Image,
    Notice,
    OptionChosen,
    OptionName,
    Ready,
    RequestWithdrawn,
    TextKind,
)
from sessions_app.providers.our_tools import recognised
from sessions_app.providers.rpc import Peer, Reply, RequestId, text

TEXT_KINDS: dict[str, TextKind] = {
    "agent_message_chunk": "assistant",
    "agent_thought_chunk": "reasoning",
}
# Or else Qwen Code's first turn may begin without our tools. Other agents ignore this.
WAIT_FOR_TOOLS = {"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"}
QUIET_UPDATES = ("user_message_chunk", "session_info_update")


class AcpAdapter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._peer = Peer(envelope={"jsonrpc": "2.0"})
        self._approvals = Approvals(launch.folder, launch.permission_mode)
        self._options = Options(self._peer, self._approvals)
        self._content = Content(launch.folder)
        self._turns = Turns(
            self._peer,
            lambda: self._withdraw_all() + self._content.end_turn(),
            lambda blocks: opencode.reworded(blocks, self._commands) if self._is_opencode else [],
        )
        self._open_requests: dict[str, Request] = {}
        self._held: dict[str, Callable[[], list[Output]]] = {}  # cards yet to open, by their call
        self._is_opencode = opencode.is_started_by(launch)
        self._offered: Ready | None = None  # until the handshake is over
        self._instructions = "" if launch.resume else launch.confined_with
        self._commands: tuple[Command, ...] = ()

    def command(self) -> list[str]:
        return opencode.command(self._launch) if self._is_opencode else self._launch.command

    def environment(self) -> dict[str, str]:
        waiting = WAIT_FOR_TOOLS if self._launch.tools else {}
        return waiting | dict(self._launch.environment)

    def open(self) -> list[Output]:
        return Start(self._peer, self._launch, self._options, self._opened).begin()

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        # The protocol has no system prompt.
        text, self._instructions = "\n\n".join(filter(None, [self._instructions, text])), ""
        blocks = _blocks(text, attachments)
        between_turns = [] if self._turns.running else self._content.finish_text()
        return between_turns + self._turns.send(message_id, blocks)

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        request = self._open_requests.pop(key, None)
        if request is None:  # withdrawn while the answer was on its way
            return []
        if decision == "deny":
            self._turns.deny(note)
            return [self._peer.reply(request.id, request.denied())]
        outputs: list[Output] = [self._peer.reply(request.id, request.allowed(answers))]
        always = decision == "allow_always" and request.approval
        if mode := "edits" if request.plan else always and self._approvals.grant(always):
            # The agent leaves its planning mode itself, and would take our doing so for a refusal.
            self._approvals.mode = mode
            outputs.append(OptionChosen("permission_mode", mode))
        return outputs

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        return self._options.change(name, value, self._restate)

    def cancel(self) -> list[Output]:
        return self._turns.stop() + self._withdraw_all()

    def receive(self, frame: Json) -> list[Output]:
        return self._peer.receive(frame, self._notified, self._asked)

    def _opened(self, session: str, offered: Ready) -> list[Output]:
        self._turns.session, self._offered = session, offered
        return self._restate(Reply())

    def _restate(self, reply: Reply) -> list[Output]:
        if self._offered is None:
            return []
        offered = replace(self._offered, models=self._options.models, commands=self._commands)
        return [*self._options.report(), offered]

    def _withdraw_all(self) -> list[Output]:
        withdrawn, self._open_requests, self._held = self._open_requests, {}, {}
        replies = [self._peer.reply(request.id, CANCELLED) for request in withdrawn.values()]
        return [*replies, *map(RequestWithdrawn, withdrawn)]

    def _asked(self, request_id: RequestId, method: str, params: Json) -> list[Output] | None:
        if method == "session/request_permission":
            opened = self._permission_asked(request_id, params)
            return self._turns.heard() + opened
        if method == "elicitation/create":
            notice = Notice(_key(request_id), requests.refused_form(params), warning=True)
            declined = self._peer.reply(request_id, {"action": "decline"})
            return [*self._turns.heard(), *self._content.finish_text(), notice, declined]
        if method == "craft/drainMidTurnQueue":
            texts, receipts = self._turns.drain()
            answer = {"messages": texts, "hasQueuedPrompt": False}
            return [self._peer.reply(request_id, answer), *receipts]
        return None

    def _permission_asked(self, request_id: RequestId, params: Json) -> list[Output]:
        if self._turns.stopping:
            return [self._peer.reply(request_id, CANCELLED)]
        tool_key, call = self._content.merge(params["toolCall"])
        # OpenCode may ask about a call that it has announced just before it gives the arguments.
        early = self._is_opencode and call.shown and not (call.begun or call.known.get("rawInput"))
        call.asked = True
        request = Request.about(call.known, request_id, params["options"], self._launch.folder)
        asked = request.approval
        outputs = self._content.show(tool_key, call) if asked else self._content.finish_text()
        verdict = self._verdict(request)
        if not request.can_be_allowed:
            outputs.append(Notice(_key(request_id), requests.NO_YES, warning=True))
        if verdict is False:
            self._turns.deny("")
        if verdict is not None:
            answer = request.allowed({}) if verdict else request.denied()
            return [*outputs, self._peer.reply(request_id, answer)]
        self._open_requests[_key(request_id)] = request
        if early:
            self._held[tool_key] = partial(self._ask_again, request_id, params)
            return outputs
        always = self._approvals.offer(asked) if asked and not request.lasting_grant else ""
        rule = self._approvals.rule(asked) if asked and always else None
        return [*outputs, request.opened(_key(request_id), always, rule, tool_key)]

    def _ask_again(self, request_id: RequestId, params: Json) -> list[Output]:
        still_open = self._open_requests.pop(_key(request_id), None)
        return self._permission_asked(request_id, params) if still_open else []

    def _verdict(self, request: Request) -> bool | None:
        if not request.can_be_allowed:
            return False
        if request.approval is None:
            return None
        ours = self._launch.tools and recognised(request.approval.call).kind == "orca"
        verdict = True if ours else self._approvals.verdict(request.approval)
        # The agent's own "always" may be written to its settings, and so outlast the mode.
        return None if verdict and request.lasting_grant else verdict

    def _notified(self, method: str, params: Json) -> list[Output] | None:
        if method == "$/cancel_request":
            key = _key(params["requestId"])
            request = self._open_requests.pop(key, None)
            return (
                [self._peer.reply(request.id, CANCELLED), RequestWithdrawn(key)] if request else []
            )
        if method == opencode_logins.REFRESHED and self._is_opencode and self._launch.sandbox_home:
            opencode_logins.store(self._launch, params)
            return []
        if method == opencode.MODEL_CALLED and self._is_opencode:
            return self._turns.model_called(params)
        if method != "session/update":
            return None
        update = params["update"]
        kind = update["sessionUpdate"]
        if kind == "available_commands_update":
            offered = update["availableCommands"]
            self._commands = tuple(
                Command(text(c["name"]), text(c["description"])) for c in offered
            )
            if self._is_opencode and all(c.name != opencode.COMPACT.name for c in self._commands):
                self._commands += (opencode.COMPACT,)
            return self._restate(Reply())
        # Before it is ready, an agent replays a history that we have; a subagent has its own id.
        if self._offered is None or params["sessionId"] != self._turns.session:
            return []
        if kind in ("current_mode_update", "config_option_update"):
            return self._options.restated(update) + self._restate(Reply())
        if kind == "usage_update":
            self._turns.note_cost(update.get("cost"))
            used, size = int(update["used"]), int(update["size"])
            context: list[Output] = [ContextUsed(used, size)] if used > 0 and size > 0 else []
            return context + self._turns.used_so_far()
        if kind in QUIET_UPDATES:
            return []
        outputs = self._output(kind, update)
        return None if outputs is None else self._turns.heard() + outputs

    def _output(self, kind: str, update: Json) -> list[Output] | None:
        if kind in TEXT_KINDS:
            streamed = self._content.streamed(TEXT_KINDS[kind], update)
            if usage := (update.get("_meta") or {}).get("usage"):
                self._turns.count(usage)
                streamed += self._turns.used_so_far()
            # No turn's end will close what the agent says between turns.
            return streamed if self._turns.running else self._content.text_so_far()
        if kind == "plan":
            return self._content.plan_updated(update["entries"])
        if kind not in ("tool_call", "tool_call_update"):
            return None
        if kind == "tool_call_update" and self._content.is_over(update, self._turns.running):
            return []
        key, call = self._content.merge(update)
        if self._turns.stopping and call.known.get("kind") == "execute":
            return []  # OpenCode calls a command that it has cut short "completed"
        held = self._held.pop(key, None) if call.known.get("status") == "in_progress" else None
        outputs = self._content.show(key, call) + self._warn_if_unasked(call.known, call.asked)
        return outputs + (held() if held else [])

    def _warn_if_unasked(self, known: Json, asked: bool) -> list[Output]:
        edited = (known.get("kind"), known.get("status")) == ("edit", "completed")
        if asked or not edited or self._approvals.mode not in ("ask", "plan"):
            return []
        words = _("The agent changed a file without asking. Its own settings must allow that.")
        return [Notice("unasked-edit", words, warning=True)]


def _key(request_id: RequestId) -> str:
    return f"request-{request_id}"


def _blocks(text: str, attachments: Sequence[Image | Path]) -> list[Json]:
    # Not a `resource_link`: Qwen Code drops one that leads out of the worktree.
    mentions = [f"Attached file: {each}" for each in attachments if isinstance(each, Path)]
    words = "\n\n".join(filter(None, [text, *mentions]))
    images = [each for each in attachments if isinstance(each, Image)]
    return [
        *([{"type": "text", "text": words}] if words else []),
        *({"type": "image", "mimeType": i.media_type, "data": i.encoded} for i in images),
    ]
