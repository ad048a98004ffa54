"""What an ACP agent needs in Orca's sandbox."""

import re
from dataclasses import replace

from sessions_app.providers.acp import gemini_sandbox, opencode, opencode_sandbox
from sessions_app.providers.acp.belongings import kept, programs_in, urls_among
from sessions_app.providers.contract import Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount

# Settings may name these, and must then get the sandbox's values.
OF_THE_SANDBOX = re.compile(r"(?i:\w*proxy)|TMPDIR|XDG_CACHE_HOME")


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    if opencode.is_started_by(launch):
        needs = opencode_sandbox.needs(launch)
    elif family := gemini_sandbox.member_started_by(launch):
        needs = gemini_sandbox.needs(launch, family)
    else:
        home = kept(launch, "home")
        needs = SandboxNeeds([Mount(home, home, writable=True)], {"HOME": str(home)})
    profiles = {name: launch.environment[name] for name in launch.profile_names}
    # The sandbox would drop those that the user's own environment has too.
    secrets = {name: launch.environment[name] for name in launch.secret_names}
    variables = secrets | dict(needs.variables)
    return replace(
        needs,
        mounts=[*programs_in(launch, launch.command), *needs.mounts],
        variables={n: value for n, value in variables.items() if not OF_THE_SANDBOX.fullmatch(n)},
        urls=[*urls_among(profiles), *needs.urls],
    )
