"""What an ACP agent needs in Orca's sandbox."""

import re
from dataclasses import replace

from sessions_app.providers.acp import gemini_sandbox, opencode, opencode_sandbox
from sessions_app.providers.acp.belongings import home_of, kept, programs_in, urls_among
from sessions_app.providers.contract import Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount

# Settings may name these, and must then get the sandbox's values.
OF_THE_SANDBOX = re.compile(r"(?i:\w*proxy)|TMPDIR|XDG_CACHE_HOME")
INDEX_SETTINGS = (".npmrc", ".pip", ".config/pip", ".config/uv")  # which are in the usual home


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    if opencode.is_started_by(launch):
        needs = opencode_sandbox.needs(launch)
    elif family := gemini_sandbox.member_started_by(launch):
        needs = gemini_sandbox.needs(launch, family)
    else:
        needs = _private_home(launch)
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


def _private_home(launch: Launch) -> SandboxNeeds:
    """Not at the usual place, where mounts would follow whatever links the agent had left."""
    assert launch.sandbox_chat
    is_new, home = not (launch.sandbox_chat / "home").exists(), kept(launch, "home")
    if is_new:
        (home / ".config").mkdir()
        for name in INDEX_SETTINGS:
            (home / name).symlink_to(home_of(launch) / name)
    return SandboxNeeds([Mount(home, home, writable=True)], {"HOME": str(home)})
