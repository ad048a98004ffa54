"""Lending the user's sign-in to a Claude in a sandbox.

A refresh token is good once, so it stays outside, where Claude renews it under its own lock. The
Claude inside gets only access tokens, in a file that it reads again whenever that has changed.
Likewise the user's `apiKeyHelper` runs outside, and only the key goes in.
"""

import json
import logging
import math
import subprocess
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sessions_app.providers.claude.account import read_object
from sessions_app.providers.claude.keeping import claude_home
from sessions_app.providers.contract import MALFORMED, Environment, Json, Launch

logger = logging.getLogger(__name__)

CREDENTIALS, KEY = ".credentials.json", "lent-key"  # in Claude's home
OF_LOGIN = ("accessToken", "expiresAt", "scopes", "subscriptionType", "rateLimitTier")
OF_SERVER = ("accessToken", "expiresAt", "scope", "serverName", "serverUrl")
# In seconds. Claude itself renews a token in its last five minutes.
RENEW_WITHIN, TRY_AGAIN_AFTER, RENEWAL_PATIENCE = 240, 15, 120
KEY_LASTS, HELPER_PATIENCE = 300, 60
# It asks no model, and waits for the new token, even if another Claude is getting that. A handshake
# would end in mid-renewal and lose the token, and `auth status` renews only at a first start.
RENEWING = (
    *("--print", "--tools=", "--strict-mcp-config", "--no-session-persistence"),
    *("--setting-sources=user", '--managed-settings={"disableAllHooks": true}', "/usage"),
)
_renewing = threading.Lock()  # so that ten chats do not start ten Claudes


class Tokens:
    """Those of the subscription if `login`, and those of the MCP servers at `urls`."""

    def __init__(self, launch: Launch, fresh: Path, urls: Collection[str], login: bool) -> None:
        self._launch, self._urls, self._login = launch, urls, login
        self._source = claude_home(launch.environment) / CREDENTIALS
        self._file, self._lent = fresh / CREDENTIALS, "{}"
        self._next_try = -math.inf

    def lend(self) -> None:
        stored = read_object(self._source)
        lent: Json = {}
        with suppress(*MALFORMED):
            if self._login:
                lent["claudeAiOauth"] = _only(OF_LOGIN, stored["claudeAiOauth"])
        with suppress(*MALFORMED):
            lent["mcpOAuth"] = {
                name: _only(OF_SERVER, server)
                for name, server in stored["mcpOAuth"].items()
                if server.get("serverUrl") in self._urls
            }
        if (text := json.dumps(lent)) != self._lent:
            _put(self._file, text)
            self._lent = text

    def renew(self) -> None:
        if self._due():
            self._have_claude_renew()
        self.lend()

    def _due(self) -> bool:
        with suppress(*MALFORMED):
            login = read_object(self._source)["claudeAiOauth"]
            if self._login and login["refreshToken"] and time.monotonic() > self._next_try:
                return bool(login["expiresAt"] / 1000 - time.time() < RENEW_WITHIN)
        return False

    def _have_claude_renew(self) -> None:
        with _renewing:
            if self._due():
                _outside([*self._launch.command, *RENEWING], self._launch.environment)
        if self._due():
            self._next_try = time.monotonic() + TRY_AGAIN_AFTER


class HelpersKey:
    def __init__(self, helper: str, environment: Environment, fresh: Path) -> None:
        self._helper, self._environment, self._file = helper, environment, fresh / KEY
        stated = environment.get("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "")
        self._lasts = int(stated) / 1000 if stated.isdecimal() else KEY_LASTS
        self._next_run = -math.inf

    # Claude may ask for the key before it is there.
    READER = f'cd "$CLAUDE_CONFIG_DIR" && until [ -e {KEY} ]; do sleep 0.05; done && cat {KEY}'

    def renew(self) -> None:
        if time.monotonic() > self._next_run:
            key = _outside(["/bin/sh", "-c", self._helper], self._environment, HELPER_PATIENCE)
            self._next_run = time.monotonic() + (self._lasts if key else TRY_AGAIN_AFTER)
            if key or not self._file.exists():
                _put(self._file, key)


def _outside(argv: list[str], environment: Environment, seconds: float = RENEWAL_PATIENCE) -> str:
    """Never in the worktree, whose settings and scripts an agent may have written."""
    try:
        ran = subprocess.run(
            argv,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            start_new_session=True,  # a renewal that Ctrl-C cut short would lose the new token
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        logger.warning("Could not renew Claude's sign-in (%s).", type(error).__name__)
        return ""
    return "" if ran.returncode else ran.stdout.decode(errors="replace")


def _only(names: Collection[str], stored: Json) -> Json:
    return {name: value for name, value in stored.items() if name in names}


def _put(file: Path, text: str) -> None:
    """The draft is out of the sandbox's sight, and a rename follows no link."""
    draft = file.parent.with_name(file.name)
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)
