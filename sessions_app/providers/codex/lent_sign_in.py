"""Lending the user's sign-in to a Codex in Orca's sandbox, which keeps it in memory.

A refresh token works once, and a second use ends the sign-in. So it never enters a sandbox: the
Codex there gets the access token, and asks us when that is refused. A Codex outside then renews
it in the user's own store, for one sandbox at a time.
"""

import json
from base64 import urlsafe_b64decode
from contextlib import suppress

from orca_web.platform.english import _
from sessions_app.providers.codex.aside import codex_aside
from sessions_app.providers.codex.home import codex_home, locked
from sessions_app.providers.codex.user_config import read_config
from sessions_app.providers.contract import MALFORMED, Json, Launch, Output
from sessions_app.providers.rpc import Peer, Reply, ReplyHandler, RequestId

RENEW = "account/chatgptAuthTokens/refresh"
NOT_RENEWED = "auth refresh request failed"  # how Codex passes on our refusal
OTHER_KIND = _(
    "Sandbox mode can use a ChatGPT account, an API key or a key in a variable, but "
    "not the kind of sign-in that Codex has stored."
)


class LentSignIn:
    def __init__(self, peer: Peer, launch: Launch) -> None:
        self._peer, self._launch = peer, launch
        self._lent: Json = {}

    def lend(self, then: ReplyHandler) -> Output:
        """If there is none to lend, `then` gets an empty reply."""

        def found(reply: Reply) -> list[Output]:
            self._lent = reply.result
            if not self._lent:
                return then(reply)
            return [self._peer.ask("account/login/start", self._lent, then)]

        return self._peer.errand(lambda: _sign_in(self._launch, {}), found)

    def renew(self, request_id: RequestId) -> Output:
        refused = self._lent

        def renewed(reply: Reply) -> list[Output]:
            account = reply.result.get("chatgptAccountId")
            # Another account takes a new process, which follows a turn that ends signed out.
            if not account or account != refused.get("chatgptAccountId"):
                return [self._peer.refuse(request_id, reply.error or _("It is signed out."))]
            self._lent = reply.result
            return [self._peer.reply(request_id, reply.result)]

        return self._peer.errand(lambda: _sign_in(self._launch, refused), renewed)


def _sign_in(launch: Launch, refused: Json) -> Json:
    """As `account/login/start` takes it. Under the lock, we see what another has just renewed."""
    home = codex_home(launch.environment)
    if not home.is_dir():
        return {}
    with locked(home):
        if read_config(launch).get("cli_auth_credentials_store", "file") == "file":
            with suppress(OSError, *MALFORMED):  # as while another Codex writes it
                if (stored := _from_file(launch)) != refused or not stored:
                    return stored
        return _from_codex(launch, refused)


def _from_file(launch: Launch) -> Json:
    """This spares a start the time of a second Codex."""
    path = codex_home(launch.environment) / "auth.json"
    if not path.exists():
        return {}
    stored = json.loads(path.read_bytes())
    match stored.get("auth_mode"), stored:
        case "apikey" | None, {"OPENAI_API_KEY": str(key)}:
            return {"type": "apiKey", "apiKey": key}
        case "chatgpt" | None, {"tokens": {"access_token": str(token)} as tokens}:
            return _chatgpt(token, tokens.get("account_id"))
    raise ValueError


def _from_codex(launch: Launch, refused: Json) -> Json:
    """Whichever store it uses."""
    with codex_aside(launch.command, launch.environment) as ask:
        # As it starts, it checks the account, and may renew the token for that. This waits for
        # the check, so that we neither renew it again nor end Codex before it has stored it.
        with suppress(OSError):
            ask("account/read", {})
        status = ask("getAuthStatus", {"includeToken": True})
        if refused and status.get("authToken") == refused.get("accessToken"):
            status = ask("getAuthStatus", {"includeToken": True, "refreshToken": True})
    match status.get("authMethod"), status.get("authToken"):
        case "apikey", str(key):
            return {"type": "apiKey", "apiKey": key}
        case "chatgpt", str(token):
            with suppress(OSError, *MALFORMED):  # which knows the workspace that was chosen
                if (stored := _from_file(launch)).get("accessToken") == token:
                    return stored
            return _chatgpt(token)
        case "chatgpt" | None, _:
            return {}
    raise OSError(OTHER_KIND)


def _chatgpt(token: str, account: str | None = None) -> Json:
    if not account:
        claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
        account = claims["https://api.openai.com/auth"]["chatgpt_account_id"]
    return {"type": "chatgptAuthTokens", "accessToken": token, "chatgptAccountId": account}
