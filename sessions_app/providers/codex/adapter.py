"""One `codex app-server` process with one thread, and where each of its frames goes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sessions_app.providers.approvals import Approvals
from sessions_app.providers.codex.answers import Answers
from sessions_app.providers.codex.background import Background
from sessions_app.providers.codex.confinement import command_inside
from sessions_app.providers.codex.content import DELTAS, Content
from sessions_app.providers.codex.lent_sign_in import RENEW, LentSignIn
from sessions_app.providers.codex.notices import read_notice
from sessions_app.providers.codex.options import Options
from sessions_app.providers.codex.start import COMPACT, Start
from sessions_app.providers.codex.turns import Turns
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import Decision, Image, OptionName, ToolPrinted
from sessions_app.providers.rpc import Peer, RequestId

# A subagent's texts are shown once they are whole, and its plan and usage are its own.
OF_THE_MAIN_THREAD = {
    *DELTAS,
    *("item/reasoning/summaryPartAdded", "item/completed"),
    "turn/plan/updated",
}


class CodexAdapter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._peer = Peer(envelope={})
        self._approvals = Approvals(launch.folder, launch.permission_mode)
        self._options = Options(self._peer, self._approvals)
        self._sign_in = LentSignIn(self._peer, launch) if launch.sandbox_home else None
        self._turns = Turns(self._peer)
        self._content = Content(launch.folder)
        self._background = Background(self._peer, self._content)
        self._answers = Answers(
            launch.folder, self._peer, self._approvals, self._options, self._turns, self._content
        )

    def command(self) -> list[str]:
        launch = self._launch
        return [*(command_inside(launch) if launch.sandbox_home else launch.command), "app-server"]

    def environment(self) -> dict[str, str]:
        return dict(self._launch.environment)

    def open(self) -> list[Output]:
        start = Start(self._peer, self._launch, self._options, self._turns.open, self._sign_in)
        return start.begin()

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        if text.strip() == f"/{COMPACT.name}" and not (attachments or self._turns.running):
            return self._turns.compact(message_id)
        return self._turns.send(_input(text, attachments), message_id)

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        return self._answers.give(key, decision, answers, note)

    def set_option(self, name: OptionName, value: str) -> list[Output]:
        outdated = name == "permission_mode" and self._options.outdates_turn(value)
        outputs = [self._options.change(name, value)]
        if outdated:
            outputs += [*self._turns.restart(), *self._unload_subagents()]
        return outputs

    def cancel(self) -> list[Output]:
        idle = not self._turns.under_way
        outputs = self._turns.stop()
        return outputs if self._turns.running else self._end_background(earlier_too=idle) + outputs

    def receive(self, frame: Json) -> list[Output]:
        return self._peer.receive(frame, self._notified, self._asked)

    def _asked(self, request_id: RequestId, method: str, params: Json) -> list[Output] | None:
        if method == RENEW and self._sign_in:
            return [self._sign_in.renew(request_id)]
        return self._answers.asked(request_id, method, params)

    def _unload_subagents(self) -> list[Output]:
        """One keeps its sandbox while it is loaded. Its next task loads it with its parent's."""
        outputs, threads = self._background.dismiss_subagents()
        unload = self._turns.ask_before_next_turn
        return outputs + [unload("thread/archive", {"threadId": each}) for each in sorted(threads)]

    def _end_background(self, *, earlier_too: bool = False) -> list[Output]:
        ended = self._background.end(self._turns.thread, earlier_too=earlier_too)
        return self._answers.withdraw_all() + ended

    def _notified(self, method: str, params: Json) -> list[Output] | None:
        thread = params.get("threadId") or self._turns.thread
        match method, params:
            case "item/started", {"item": item}:
                return self._content.started(item, thread)
            case "item/completed", {"item": item} if item["type"] not in ("userMessage", "plan"):
                return self._content.completed(item, thread) + self._background.recount()
            case "item/commandExecution/outputDelta", {"itemId": str(key), "delta": str(printed)}:
                return [ToolPrinted(key, printed)] if key in self._content.commands else []
            case "account/rateLimits/updated", {"rateLimits": limits}:
                self._turns.note_limits(limits)
            case "serverRequest/resolved", _:
                return self._answers.withdraw(params["requestId"])
        ours = thread == self._turns.thread
        outputs = self._in_thread(method, params) if ours else self._in_subagent(method, params)
        return read_notice(method, params) if outputs is None else outputs

    def _in_thread(self, method: str, params: Json) -> list[Output] | None:
        turns = self._turns
        if method in DELTAS or method == "item/reasoning/summaryPartAdded":
            late = params["turnId"] != turns.running
            return [] if late else self._content.streamed(method, params)
        match method, params:
            case "turn/started", {"turn": {"id": str(turn_id)}}:
                return turns.started(turn_id)
            case "item/completed", {"item": {"type": "userMessage"} as message}:
                return turns.took(message.get("clientId"))
            case "item/completed", {"item": {"type": "plan", "text": str(plan)}}:
                turns.planned(plan)
                return []
            case "turn/plan/updated", {"plan": plan}:
                return self._content.plan_updated(plan)
            case "thread/tokenUsage/updated", {"tokenUsage": usage}:
                return turns.counted(usage)
            case "turn/completed", {"turn": turn}:
                self._content.end_turn()
                if turns.restarting and turn["status"] == "interrupted":
                    return self._unload_subagents() + turns.completed(turn)
                stopped = turns.stopping or turn["status"] != "completed"
                left = self._end_background() if stopped else self._background.adopt(turns.thread)
                return left + turns.completed(turn)
        return None

    def _in_subagent(self, method: str, params: Json) -> list[Output] | None:
        if method == "turn/started":
            self._background.subagents[params["threadId"]] = params["turn"]["id"]
        elif method == "turn/completed":
            self._background.subagents.pop(params["threadId"], None)
        elif method == "thread/tokenUsage/updated":
            at_work = params["threadId"] in self._background.subagents
            return self._turns.count(params["threadId"], params["tokenUsage"], at_work=at_work)
        else:
            return [] if method in OF_THE_MAIN_THREAD else None
        return self._background.recount()


def _input(words: str, attachments: Sequence[Image | Path] = ()) -> list[Json]:
    files = [f"Attached: {path}" for path in attachments if isinstance(path, Path)]
    said = "\n\n".join(filter(None, [words, *files]))
    images = [
        {"type": "image", "url": f"data:{image.media_type};base64,{image.encoded}"}
        for image in attachments
        if isinstance(image, Image)
    ]
    return [*images, {"type": "text", "text": said}] if said else images
