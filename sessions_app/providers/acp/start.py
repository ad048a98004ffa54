"""The handshake, from `initialize` to a session in the right mode."""

import re
from collections.abc import Callable
from functools import partial

from orca_web.platform.english import _
from sessions_app.providers.acp import opencode
from sessions_app.providers.acp.options import Options
from sessions_app.providers.acp.turns import failure_of
from sessions_app.providers.contract import Json, Launch, Output
from sessions_app.providers.events import ConversationKnown, Failure, Ready, StartRefused
from sessions_app.providers.our_tools import SERVER
from sessions_app.providers.rpc import CLIENT, Peer, Reply, text

VERSION = 1
RESOURCE_NOT_FOUND = -32002
UNKNOWN_SESSION = re.compile(
    r"\b(no such|unknown|invalid|no previous) session(s found| id| identifier|\s*($|[:.]))"
    r"|\bsession( \S*[\d'\"]\S*)? (was )?(not found|does not exist)",
    re.I,
)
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
        self._lists_sessions = False

    def begin(self) -> list[Output]:
        hello = {"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": CLIENT}
        return [self._peer.ask("initialize", hello, self._initialized)]

    def _initialized(self, reply: Reply) -> list[Output]:
        if reply.error:
            return _refused(reply)
        if (version := reply.result["protocolVersion"]) != VERSION:
            words = _(
                "It speaks version %(version)s of the protocol, and Orca version %(ours)s."
            ) % {"version": version, "ours": VERSION}
            return [StartRefused(Failure("provider_error", words))]
        name = (reply.result.get("agentInfo") or {}).get("name")
        if opencode.is_started_by(self._launch):
            self._options.every_mode_asks = True
        elif name == opencode.NAME:
            return [StartRefused(Failure("provider_error", opencode.UNRECOGNISED))]
        can = reply.result.get("agentCapabilities") or {}
        offered = Ready(
            can_steer=name in STEERABLE,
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
        with_sessions = can.get("sessionCapabilities") or {}
        self._lists_sessions = with_sessions.get("list") is not None
        if with_sessions.get("resume") is not None:
            method = "session/resume"
        elif can.get("loadSession"):
            method = "session/load"
        else:
            return [StartRefused(Failure("conversation_missing", _("It cannot resume one.")))]
        return [self._peer.ask(method, place | {"sessionId": self._launch.resume}, then)]

    def _session_opened(self, offered: Ready, reply: Reply) -> list[Output]:
        if reply.error:
            return self._not_resumed(reply) if self._launch.resume else _refused(reply)
        session = text(reply.result.get("sessionId")) or self._launch.resume
        if not session:
            return [StartRefused(Failure("provider_error", _("It did not name its session.")))]
        then = partial(self._mode_set, session, offered)
        return [ConversationKnown(session), *self._options.begin(session, reply.result, then)]

    def _not_resumed(self, refusal: Reply) -> list[Output]:
        """Any fault may pass, so a conversation counts as lost only if the agent says so."""
        if refusal.code == RESOURCE_NOT_FOUND or UNKNOWN_SESSION.search(refusal.error):
            return [StartRefused(Failure("conversation_missing", refusal.error))]
        # OpenCode gives one error for every cause.
        return self._look_for_session(refusal, {}) if self._lists_sessions else _refused(refusal)

    def _look_for_session(self, refusal: Reply, page: Json) -> list[Output]:
        def listed(reply: Reply) -> list[Output]:
            if reply.error:
                return _refused(refusal)
            if any(each["sessionId"] == self._launch.resume for each in reply.result["sessions"]):
                return _refused(refusal)
            if cursor := reply.result.get("nextCursor"):
                return self._look_for_session(refusal, {"cursor": cursor})
            return [StartRefused(Failure("conversation_missing", _("It no longer lists it.")))]

        return [self._peer.ask("session/list", {"cwd": str(self._launch.folder), **page}, listed)]

    def _mode_set(self, session: str, offered: Ready, reply: Reply) -> list[Output]:
        if reply.error:
            words = _("It refused the permission mode: %(cause)s") % {"cause": reply.error}
            return [StartRefused(Failure("provider_error", words))]
        return opencode.warnings(self._launch) + self._opened(session, offered)


def _refused(reply: Reply) -> list[Output]:
    return [StartRefused(failure_of(reply))]
