"""Answering Codex: by the mode, by the user's limits, or by asking the user."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.approvals import Approvals
from sessions_app.providers.codex.content import Content
from sessions_app.providers.codex.options import Options
from sessions_app.providers.codex.requests import Request, read_request
from sessions_app.providers.codex.turns import Turns
from sessions_app.providers.contract import Json, Output
from sessions_app.providers.events import (
    Decision,
    Notice,
    OptionChosen,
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


class Answers:
    def __init__(
        self,
        folder: Path,
        peer: Peer,
        approvals: Approvals,
        options: Options,
        turns: Turns,
        content: Content,
    ) -> None:
        self._folder = folder
        self._peer = peer
        self._approvals = approvals
        self._options = options
        self._turns = turns
        self._content = content
        self._open_requests: dict[str, tuple[RequestId, Request]] = {}

    def asked(self, request_id: RequestId, method: str, params: Json) -> list[Output] | None:
        request = read_request(method, params, self._content, self._folder)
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
            rule=None if request.rule else self._approvals.rule(asked),
            tool_key=tool_key,
            reason=request.rule,
            note_with_allow=ours,
        )
        # What Codex took for a read is shown as the command that it is.
        is_command = tool_key in self._content.commands
        return [ToolStarted(tool_key, asked.call), opened] if is_command else [opened]

    def give(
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

    def withdraw(self, request_id: RequestId) -> list[Output]:
        key = f"request-{request_id}"
        return [RequestWithdrawn(key)] if self._open_requests.pop(key, None) else []

    def withdraw_all(self) -> list[Output]:
        keys, self._open_requests = self._open_requests, {}
        return [RequestWithdrawn(key) for key in keys]

    def _against_limits(self, request: Request) -> str:
        """An approval would take these past the user's limits."""
        sandbox = self._options.sandbox
        if request.leaves_sandbox and sandbox.guarded:
            return _(
                "Orca refused to run a command outside the sandbox that your Codex settings set."
            )
        paths = request.approval.paths if request.approval else ()
        if kept := next(filter(sandbox.forbids_writing, paths), None):
            return _(
                "Orca refused an edit of %(kept)s, which your Codex settings do not let it write."
            ) % {"kept": kept}
        return ""

    def _reply(
        self, request_id: RequestId, request: Request, result: Json, note: str = ""
    ) -> list[Output]:
        """No answer has room for a note. It joins the turn first, while that is still waiting."""

        def noted(refusal: str) -> list[Output]:
            if not refusal:
                folders = () if result == request.denied else request.new_folders
                return self._after_making(folders, self._peer.reply(request_id, result))
            words = _("Codex did not take your note, so Orca denied its request: %(reason)s") % {
                "reason": refusal
            }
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
