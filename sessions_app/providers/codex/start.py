"""The handshake, from `initialize` to a thread that can take a turn."""

from collections.abc import Callable

from orca_web.platform.english import _
from sessions_app.providers.codex import tooling
from sessions_app.providers.codex.lent_sign_in import NOT_RENEWED, LentSignIn
from sessions_app.providers.codex.options import Options
from sessions_app.providers.codex.sandbox import Sandbox
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import (
    Command,
    ConversationKnown,
    Failure,
    Notice,
    Ready,
    StartRefused,
)
from sessions_app.providers.rpc import CLIENT, Peer, Reply, ReplyHandler, text

COMPACT = Command("compact", _("Summarise the conversation, to free up context"))
# The second is what a kill early in the first turn leaves.
THREAD_MISSING = ("no rollout found", "failed to read thread")
SIGN_IN_REFUSED = (NOT_RENEWED, "unauthorized (401)")
ACCOUNTS = {"apiKey": _("API key"), "amazonBedrock": "Amazon Bedrock", "gcp": "Google Cloud"}

CANNOT_NEST = _(
    "Your Codex settings say that %(limits)s. Codex enforces that with a sandbox of its "
    "own, which cannot run inside Orca's. Choose another mode, or a profile whose "
    "CODEX_HOME has no such limits."
)


class Start:
    def __init__(
        self,
        peer: Peer,
        launch: Launch,
        options: Options,
        opened: Callable[[str], None],
        sign_in: LentSignIn | None,
    ) -> None:
        self._peer = peer
        self._launch = launch
        self._options = options
        self._opened = opened
        self._unlent = sign_in
        self._config: Json = {}
        self._payer = ""

    def begin(self) -> list[Output]:
        hello = {"clientInfo": CLIENT, "capabilities": {"experimentalApi": True}}
        return self._ask("initialize", hello, self._initialized)

    def _ask(self, method: str, params: Json, then: Callable[[Json], list[Output]]) -> list[Output]:
        return [self._peer.ask(method, params, _unless_refused(then))]

    def _initialized(self, result: Json) -> list[Output]:
        # First, since Codex meets a broken configuration by going on with its defaults.
        wanted = {"cwd": str(self._launch.folder), "includeLayers": True}
        reading = self._ask("config/read", wanted, self._configured)
        return [self._peer.tell("initialized", {}), *reading]

    def _configured(self, result: Json) -> list[Output]:
        sandbox = self._options.sandbox = Sandbox(self._launch, result)
        if self._launch.sandbox_home and sandbox.needed_for_full_access:
            words = "; ".join(sandbox.limits.in_words()) or _("only some domains are allowed")
            return [StartRefused(Failure("provider_error", CANNOT_NEST % {"limits": words}))]
        self._config = sandbox.thread_config() | tooling.thread_config(self._launch, result)
        self._payer = _gateway(result["config"])
        return self._read_account({})

    def _read_account(self, result: Json) -> list[Output]:
        return self._ask("account/read", {}, self._signed_in)

    def _signed_in(self, result: Json) -> list[Output]:
        if result.get("requiresOpenaiAuth") and not result.get("account"):
            if sign_in := self._unlent:
                self._unlent = None
                return [sign_in.lend(_unless_refused(self._read_account))]
            return [StartRefused(Failure("signed_out", _("It has no account and no API key.")))]
        if result.get("account"):
            self._payer = _account_name(result["account"])
        return [self._peer.ask("model/list", {}, self._models_listed)]

    def _models_listed(self, reply: Reply) -> list[Output]:
        self._options.learn_models(reply.result.get("data", []))
        launch = self._launch
        thread = {"config": self._config, **self._options.permissions()}
        if not launch.resume:
            # It starts in the process's folder. One that we named would be marked as trusted in
            # the user's configuration, and the hooks and servers of its `.codex` would then run.
            return self._ask("thread/start", thread, self._thread_opened)
        thread |= {"threadId": launch.resume, "excludeTurns": True, "cwd": str(launch.folder)}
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
        ready = Ready(self._options.models, (COMPACT,), can_steer=True, payer=self._payer)
        return [*self._limits(), *self._options.report(), ready]

    def _limits(self) -> list[Output]:
        words = "; ".join(self._options.sandbox.limits.in_words())
        if not words or self._launch.resume or self._launch.confined_with:
            return []
        return [
            Notice(
                "limits",
                _("Your Codex settings hold in every mode: %(limits)s.") % {"limits": words},
            )
        ]


def _gateway(config: Json) -> str:
    name = text(config.get("model_provider"))
    return text((config.get("model_providers") or {}).get(name, {}).get("name")) or name


def _account_name(account: Json) -> str:
    if account["type"] == "chatgpt":
        plan = text(account.get("planType")).replace("unknown", "").replace("_", " ")
        return f"ChatGPT {plan.title()}".strip()
    return ACCOUNTS.get(account["type"], text(account["type"]))


def _unless_refused(then: Callable[[Json], list[Output]]) -> ReplyHandler:
    def handle(reply: Reply) -> list[Output]:
        if not reply.error:
            return then(reply.result)
        if any(words in reply.error for words in SIGN_IN_REFUSED):
            return [StartRefused(Failure("signed_out", reply.error))]
        missing = any(words in reply.error for words in THREAD_MISSING)
        failure = Failure("conversation_missing" if missing else "provider_error", reply.error)
        return [StartRefused(failure)]

    return handle
