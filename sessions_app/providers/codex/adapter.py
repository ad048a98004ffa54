"""One `codex app-server` process with one thread, and where each of its frames goes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sessions_app.providers.approvals import Approvals
from sessions_app.providers.codex.background import Background
from sessions_app.providers.codex.content import DELTAS, Content
from sessions_app.providers.codex.notices import read_notice
from sessions_app.providers.codex.options import Options
from sessions_app.providers.codex.requests import Request, read_request
from sessions_app.providers.codex.start import COMPACT, Start
from sessions_app.providers.codex.turns import Turns
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import (
    Decision,
    Image,
    Notice,
    OptionChosen,
    OptionName,
    RequestOpened,
    RequestWithdrawn,
    ToolStarted,
)
from sessions_app.providers.rpc import Peer, RequestId, text

PLAN_APPROVED = "I approve the plan. Implement it."
STAY_IN_SANDBOX = (
    "My settings let no command leave the sandbox, so that one was refused. Run it without "
    "`sandbox_permissions`: the sandbox already permits all that I do."
)
# A subagent's texts are shown once they are whole, and its plan and usage are its own.
OF_THE_MAIN_THREAD = {
    *DELTAS,
    *("item/reasoning/summaryPartAdded", "item/completed"),
    *("turn/plan/updated", "thread/tokenUsage/updated"),
}


class CodexAdapter:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._peer = Peer(envelope={})
        self._approvals = Approvals(launch.folder, launch.permission_mode)
        self._options = Options(self._peer, self._approvals)
        self._turns = Turns(self._peer)
        self._content = Content(launch.folder)
        self._background = Background(self._peer, self._content)
        self._open_requests: dict[str, tuple[RequestId, Request]] = {}

    def command(self) -> list[str]:
        return [*self._launch.command, "app-server"]

    def environment(self) -> dict[str, str]:
        return dict(self._launch.environment)

    def open(self) -> list[Output]:
        return Start(self._peer, self._launch, self._options, self._turns.open).begin()

    def send(
        self, message_id: str, text: str, attachments: Sequence[Image | Path] = ()
    ) -> list[Output]:
        if text.strip() == f"/{COMPACT.name}" and not (attachments or self._turns.running):
            return self._turns.compact(message_id)
        return self._turns.send(_input(text, attachments), message_id)

    def answer(
        self, key: str, decision: Decision, answers: Mapping[str, Sequence[str]], note: str
    ) -> list[Output]:
        if key == self._turns.plan_request:
            return self._answer_plan(decision, note)
        if key not in self._open_requests:  # withdrawn while the answer was on its way
            return []
        request_id, request = self._open_requests.pop(key)
        if decision == "deny":
            return self._reply(request_id, request, request.denied, note)
        outputs = self._reply(request_id, request, request.allowed(answers), note)
        always = decision == "allow_always" and request.approval
        if mode := always and self._approvals.grant(always):
            outputs += self._choose_mode(mode)
        return outputs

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

    def _reply(
        self, request_id: RequestId, request: Request, result: Json, note: str = ""
    ) -> list[Output]:
        """No answer has room for a note. It joins the turn first, while that is still waiting."""

        def noted(refusal: str) -> list[Output]:
            if not refusal:
                folders = () if result == request.denied else request.new_folders
                return self._after_making(folders, self._peer.reply(request_id, result))
            words = f"Codex did not take your note, so Orca denied its request: {refusal}"
            warning = Notice(f"note-{request_id}", words, warning=True)
            return [warning, self._peer.reply(request_id, request.denied)]

        return self._turns.tell(note, noted) if note else noted("")

    def _after_making(self, folders: Sequence[Path], reply: Output) -> list[Output]:
        """An approval opens a file's folder to a patch, which fails if that is yet to be made."""
        if not folders:
            return [reply]
        made = {"path": str(folders[0])}
        return [
            self._peer.ask(
                "fs/createDirectory", made, lambda _: self._after_making(folders[1:], reply)
            )
        ]

    def _answer_plan(self, decision: Decision, note: str) -> list[Output]:
        if decision != "deny":
            words = f"{PLAN_APPROVED}\n\n{note}".strip()
            return [*self._choose_mode("edits"), *self._turns.tell(words)]
        return self._turns.tell(note) if note else self._turns.drop_plan()

    def _choose_mode(self, mode: str) -> list[Output]:
        return [
            OptionChosen("permission_mode", mode),
            self._options.change("permission_mode", mode),
        ]

    def _unload_subagents(self) -> list[Output]:
        """One keeps its sandbox while it is loaded. Its next task loads it with its parent's."""
        outputs, threads = self._background.dismiss_subagents()
        unload = self._turns.ask_before_next_turn
        return outputs + [unload("thread/archive", {"threadId": each}) for each in sorted(threads)]

    def _end_background(self, *, earlier_too: bool = False) -> list[Output]:
        withdrawn = [RequestWithdrawn(key) for key in self._open_requests]
        self._open_requests.clear()
        return [*withdrawn, *self._background.end(self._turns.thread, earlier_too=earlier_too)]

    def _asked(self, request_id: RequestId, method: str, params: Json) -> list[Output] | None:
        request = read_request(method, params, self._content, self._launch.folder)
        if request is None:
            return None
        key, asked = f"request-{request_id}", request.approval
        # A subagent takes no words from the user.
        ours = params.get("threadId", self._turns.thread) == self._turns.thread
        if refusal := request.refusal or self._against_limits(request):
            advice = STAY_IN_SANDBOX if request.leaves_sandbox and ours else ""
            denial = self._reply(request_id, request, request.denied, advice)
            return [Notice(key, refusal, warning=True), *denial]
        verdict = self._approvals.verdict(asked) if asked else None
        if verdict is False or (verdict and not request.rule):
            return self._reply(
                request_id, request, request.allowed({}) if verdict else request.denied
            )
        self._open_requests[key] = (request_id, request)
        if asked is None:
            return [
                RequestOpened(key, "question", questions=request.questions, note_with_allow=ours)
            ]
        tool_key = text(params.get("itemId"))
        opened = RequestOpened(
            key,
            "approval",
            asked.call,
            always="" if request.rule else self._approvals.offer(asked),
            tool_key=tool_key,
            reason=request.rule,
            note_with_allow=ours,
        )
        # What Codex took for a read is shown as the command that it is.
        is_command = tool_key in self._content.commands
        return [ToolStarted(tool_key, asked.call), opened] if is_command else [opened]

    def _against_limits(self, request: Request) -> str:
        """An approval would take these past the user's limits."""
        sandbox = self._options.sandbox
        if request.leaves_sandbox and sandbox.guarded:
            return "Orca refused to run a command outside the sandbox that your Codex settings set."
        paths = request.approval.paths if request.approval else ()
        if kept := next(filter(sandbox.forbids_writing, paths), None):
            return f"Orca refused an edit of {kept}, which your Codex settings do not let it write."
        return ""

    def _notified(self, method: str, params: Json) -> list[Output] | None:
        thread = params.get("threadId") or self._turns.thread
        match method, params:
            case "item/started", {"item": item}:
                return self._content.started(item, thread)
            case "item/completed", {"item": item} if item["type"] not in ("userMessage", "plan"):
                return self._content.completed(item, thread) + self._background.recount()
            case "serverRequest/resolved", _:
                key = f"request-{params['requestId']}"
                return [RequestWithdrawn(key)] if self._open_requests.pop(key, None) else []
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
