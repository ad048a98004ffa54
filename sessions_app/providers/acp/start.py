"""The handshake, from `initialize` to a session in the right mode."""

from collections.abc import Callable
from functools import partial

from sessions_app.providers.acp.options import Options
from sessions_app.providers.acp.turns import failure_of
from sessions_app.providers.contract import Launch, Output
from sessions_app.providers.events import ConversationKnown, Failure, Ready, StartRefused
from sessions_app.providers.our_tools import SERVER
from sessions_app.providers.rpc import CLIENT, Peer, Reply, text

VERSION = 1
# By the name that they give. These ask for a steering message between their steps.
STEERABLE = ("qwen-code",)


class Start:
    def __init__(
        self,
        peer: Peer,
        launch: Launch,
        options: Options,
        opened: Callable[[str, Ready], list[Output]],
    ) -> None:
        self._peer = peer
        self._launch = launch
        self._options = options
        self._opened = opened

    def begin(self) -> list[Output]:
        hello = {"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": CLIENT}
        return [self._peer.ask("initialize", hello, self._initialized)]

    def _initialized(self, reply: Reply) -> list[Output]:
        if reply.error:
            return [StartRefused(failure_of(reply))]
        if (version := reply.result["protocolVersion"]) != VERSION:
            words = f"It speaks version {version} of the protocol, and Orca version {VERSION}."
            return [StartRefused(Failure("provider_error", words))]
        can = reply.result.get("agentCapabilities") or {}
        offered = Ready(
            can_steer=(reply.result.get("agentInfo") or {}).get("name") in STEERABLE,
            takes_images=bool((can.get("promptCapabilities") or {}).get("image")),
        )
        servers = []
        # An agent that cannot reach them goes on without, and its supervisor says so.
        if (ours := self._launch.tools) and (can.get("mcpCapabilities") or {}).get("http"):
            headers = [{"name": "Authorization", "value": f"Bearer {ours.token}"}]
            servers = [{"type": "http", "name": SERVER, "url": ours.url, "headers": headers}]
        place = {"cwd": str(self._launch.folder), "mcpServers": servers}
        then = partial(self._session_opened, offered)
        if not self._launch.resume:
            return [self._peer.ask("session/new", place, then)]
        if (can.get("sessionCapabilities") or {}).get("resume") is not None:
            method = "session/resume"
        elif can.get("loadSession"):
            method = "session/load"
        else:
            return [StartRefused(Failure("conversation_missing", "It cannot resume one."))]
        return [self._peer.ask(method, place | {"sessionId": self._launch.resume}, then)]

    def _session_opened(self, offered: Ready, reply: Reply) -> list[Output]:
        if reply.error:
            failure = failure_of(reply)
            # Agents have no common way to say that a session is unknown.
            if self._launch.resume and failure.code == "provider_error":
                failure = Failure("conversation_missing", reply.error)
            return [StartRefused(failure)]
        session = text(reply.result.get("sessionId")) or self._launch.resume
        if not session:
            return [StartRefused(Failure("provider_error", "It did not name its session."))]
        then = partial(self._mode_set, session, offered)
        return [ConversationKnown(session), *self._options.begin(session, reply.result, then)]

    def _mode_set(self, session: str, offered: Ready, reply: Reply) -> list[Output]:
        if reply.error:
            words = f"It refused the permission mode: {reply.error}"
            return [StartRefused(Failure("provider_error", words))]
        return self._opened(session, offered)
