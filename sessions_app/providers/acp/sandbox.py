"""What an ACP agent needs in Orca's sandbox."""

import re
from pathlib import Path

from sessions_app.providers.acp import opencode, opencode_launcher
from sessions_app.providers.contract import Launch, SandboxNeeds
from sessions_app.rules.sandbox import Mount


def sandbox_needs(launch: Launch) -> SandboxNeeds:
    assert launch.sandbox_home
    if not opencode.is_started_by(launch):
        return SandboxNeeds()
    kept = launch.sandbox_home / "database"
    kept.mkdir(exist_ok=True)
    ours = [Path(opencode_launcher.__file__), opencode_launcher.PLUGIN]
    settings = launch.environment.get(opencode_launcher.SETTINGS, "")
    return SandboxNeeds(
        mounts=[*(Mount(each, each) for each in ours), Mount(kept, kept, writable=True)],
        variables={"OPENCODE_DB": str(kept / "opencode.db")},
        urls=re.findall(r'"baseURL": *"([^"]+)"', settings),
    )
