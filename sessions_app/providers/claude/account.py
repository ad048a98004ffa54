"""Who pays for Claude's work."""

import json
from contextlib import suppress
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.providers.contract import MALFORMED, Environment, Json, Output
from sessions_app.providers.events import Notice

KEY_VARIABLE = "ANTHROPIC_API_KEY"
REMEMBERED_OF_A_KEY = 20  # its last characters
CLOUDS = {
    "bedrock": "Amazon Bedrock",
    "mantle": "Amazon Bedrock",
    "anthropicAws": "AWS",
    "vertex": "Google Cloud",
    "anthropicGoogleCloud": "Google Cloud",
    "foundry": "Microsoft Foundry",
    "gateway": "Gateway",
}


def state_file(environment: Environment) -> Path:
    folder = environment.get("CLAUDE_CONFIG_DIR") or environment.get("HOME") or Path.home()
    return Path(folder, ".claude.json")


def read_object(file: Path) -> Json:
    """Empty if it is missing or broken."""
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads(file.read_bytes()), dict):
            return found
    return {}


def without_declined_key(environment: Environment) -> dict[str, str]:
    """In a terminal Claude asks before it uses a key. Under Orca it would ignore the answer."""
    kept = dict(environment)
    if key := kept.get(KEY_VARIABLE, "").strip():
        with suppress(*MALFORMED):
            answers = read_object(state_file(kept))["customApiKeyResponses"]
            known_as = key[-REMEMBERED_OF_A_KEY:]
            if known_as in answers["rejected"] and known_as not in answers.get("approved", ()):
                del kept[KEY_VARIABLE]
    return kept


def payer(account: Json) -> str:
    if (provider := account.get("apiProvider", "firstParty")) != "firstParty":
        return CLOUDS.get(provider, str(provider))
    if account.get("tokenSource") == "ANTHROPIC_AUTH_TOKEN":
        return _("API token")
    if account.get("apiKeySource", "none") != "none":
        return _("API key")
    signed_in = account.get("tokenSource", "none") != "none"
    return str(account.get("subscriptionType") or (_("Claude subscription") if signed_in else ""))


def surprises(account: Json, *, key_declined: bool) -> list[Output]:
    if account.get("tokenSource") == "claude.ai" and payer(account) == "API key":
        text = _(
            "This chat is billed to an API key (%(api_key_source)s), not to your Claude "
            "subscription. To use the subscription, remove the key, or decline it when "
            "Claude asks in a terminal."
        ) % {"api_key_source": account["apiKeySource"]}
        return [Notice("payer", text, warning=True)]
    if key_declined and not payer(account):
        text = _(
            "%(key_variable)s is not used, because you declined that key in a terminal. "
            "Claude's /config there can turn it back on."
        ) % {"key_variable": KEY_VARIABLE}
        return [Notice("payer", text, warning=True)]
    return []
