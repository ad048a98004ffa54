"""The handshake, from `initialize` to a thread that can take a turn."""

from collections.abc import Callable

from sessions_app.providers.codex import sandbox, tooling
from sessions_app.providers.codex.options import Options
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import Command, ConversationKnown, Failure, Ready, StartRefused
from sessions_app.providers.rpc import CLIENT, Peer, Reply, ReplyHandler, text

COMPACT = Command("compact", "Summarise the conversation, to free up context")
# The second is what a kill early in the first turn leaves.
THREAD_MISSING = ("no rollout found", "failed to read thread")


class Start:
    def __init__(
        self, peer: Peer, launch: Launch, options: Options, opened: Callable[[str], None]
    ) -> None:
        self._peer = peer
        self._launch = launch
        self._options = options
        self._opened = opened
        self._config: Json = {}

    def begin(self) -> list[Output]:
        hello = {"clientInfo": CLIENT, "capabilities": {"experimentalApi": True}}
        return self._ask("initialize", hello, self._initialized)

    def _ask(self, method: str, params: Json, then: Callable[[Json], list[Output]]) -> list[Output]:
        return [self._peer.ask(method, params, _unless_refused(then))]

    def _initialized(self, result: Json) -> list[Output]:
        # First, since Codex meets a broken configuration by going on with its defaults.
        reading = self._ask("config/read", {"cwd": str(self._launch.folder)}, self._configured)
        return [self._peer.tell("initialized", {}), *reading]

    def _configured(self, result: Json) -> list[Output]:
        self._config = sandbox.thread_config(self._launch, result["config"])
        self._config |= tooling.thread_config(self._launch, result["config"])
        return self._ask("account/read", {}, self._signed_in)

    def _signed_in(self, result: Json) -> list[Output]:
        if result.get("requiresOpenaiAuth") and not result.get("account"):
            return [StartRefused(Failure("signed_out", "It has no account and no API key."))]
        return [self._peer.ask("model/list", {}, self._models_listed)]

    def _models_listed(self, reply: Reply) -> list[Output]:
        self._options.learn_models(reply.result.get("data", []))
        launch = self._launch
        thread = {
            "cwd": str(launch.folder),
            "config": self._config,
            **self._options.permissions(),
        }
        if not launch.resume:
            return self._ask("thread/start", thread, self._thread_opened)
        thread |= {"threadId": launch.resume, "excludeTurns": True}
        if launch.fork_before is None:
            return self._ask("thread/resume", thread, self._thread_opened)
        thread["beforeTurnId"] = launch.fork_before or None
        return self._ask("thread/fork", thread, self._thread_opened)

    def _thread_opened(self, result: Json) -> list[Output]:
        thread_id = text(result["thread"]["id"])
        self._opened(thread_id)
        return [
            ConversationKnown(thread_id),
            self._options.begin(result, _unless_refused(self._set)),
        ]

    def _set(self, result: Json) -> list[Output]:
        return [*self._options.report(), Ready(self._options.models, (COMPACT,), can_steer=True)]


def _unless_refused(then: Callable[[Json], list[Output]]) -> ReplyHandler:
    def handle(reply: Reply) -> list[Output]:
        if not reply.error:
            return then(reply.result)
        missing = any(words in reply.error for words in THREAD_MISSING)
        failure = Failure("conversation_missing" if missing else "provider_error", reply.error)
        return [StartRefused(failure)]

    return handle
