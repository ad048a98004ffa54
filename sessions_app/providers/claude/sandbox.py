"""Claude Code in a sandbox.

Its home there is new at each start. The user's set-up shows in it, to read only, and so do the few
folders that last. Whatever else it writes there is thrown away.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from sessions_app.providers import sandboxed
from sessions_app.providers.claude import carrying, reach
from sessions_app.providers.claude.account import without_declined_key
from sessions_app.providers.claude.lending import HelpersKey, Tokens
from sessions_app.providers.claude.users_setup import UsersSetup
from sessions_app.providers.contract import MALFORMED, Json, Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount

OUR_VARIABLES = {
    "CLAUDE_CODE_PROJECT_DIR_NAME": carrying.PROJECT,
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS": "1000",  # the helper inside only reads a file
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",  # which act in the user's mail, files and so on
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
}
# A sandbox has its own network and folders.
NOT_FROM_SETTINGS = re.compile(rf"\w+_proxy|\w*TMPDIR|{'|'.join(OUR_VARIABLES)}", re.IGNORECASE)


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    assert launch.sandbox_scratch
    setup, users = UsersSetup(launch), without_declined_key(launch.environment)
    environment = users | setup.variables  # as Claude will have it
    reach.require_a_key_for_the_cloud(environment)

    home, fresh = setup.home, launch.sandbox_scratch / "claude"
    fresh.mkdir(mode=0o700, parents=True)
    (fresh / ".claude.json").write_text(json.dumps(setup.state))
    mounts = [Mount(fresh, home, writable=True), *carrying.lasting(launch, home), *setup.mounts()]
    mounts.append(Mount(_settings(setup, fresh.with_name("settings.json")), setup.settings_file))
    if reach.cloud(environment) == "VERTEX" and (key := environment.get(reach.GOOGLE_KEY)):
        mounts += sandboxed.shown(launch, Path(key))

    servers, helper = setup.server_urls(environment), setup.settings.get("apiKeyHelper")
    has_key = helper or reach.cloud(environment) or any(map(environment.get, reach.KEYS))
    tokens = Tokens(launch, fresh, servers, login=not has_key)
    tokens.lend()
    renew = tokens.renew if servers or not has_key else None
    names = reach.variable_names(environment) | setup.named_variables()
    variables = {name: users[name] for name in names if name in users}
    return SandboxNeeds(
        mounts,
        variables | OUR_VARIABLES | {"CLAUDE_CONFIG_DIR": str(home)},
        urls=[*reach.base_urls(environment), *servers],
        domains=list(reach.domains(environment)),
        unwanted=reach.UNWANTED,
        renew=HelpersKey(str(helper), environment, fresh).renew if helper else renew,
    )


def _settings(setup: UsersSetup, copy: Path) -> Path:
    """The user's, less what cannot work in a sandbox or is meant to make up for having none."""
    if setup.settings_file.is_file() and not setup.settings:
        copy.write_bytes(setup.settings_file.read_bytes())  # if it is broken, Claude says how
        return copy
    settings: Json = {name: value for name, value in setup.settings.items() if name != "sandbox"}
    settings["env"] = {
        name: value
        for name, value in setup.variables.items()
        if not NOT_FROM_SETTINGS.fullmatch(name)
    }
    if settings.get("apiKeyHelper"):
        settings["apiKeyHelper"] = HelpersKey.READER
    with suppress(*MALFORMED):
        rules = {**settings.get("permissions", {})}
        rules.pop("disableBypassPermissionsMode", None)
        denied = rules.get("deny", []) + setup.denied_in_main_checkout()
        settings["permissions"] = rules | {"deny": denied}
    copy.touch(mode=0o600)
    copy.write_text(json.dumps(settings))
    return copy
