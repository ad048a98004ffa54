"""Where, with what and on which conversation a run's agent is started."""

from dataclasses import replace
from pathlib import Path

from sessions_app.actions.provider.leases import Reservation
from sessions_app.git.repositories import linked_git_folder
from sessions_app.providers.contract import Launch
from sessions_app.providers.our_tools import ToolAccess, past_proxies
from sessions_app.runtime.context import Context


def launch_for(context: Context, wanted: Reservation, tools: ToolAccess | None) -> Launch:
    """It blocks."""
    folder, agent = Path(wanted.folder), wanted.agent
    if wanted.instructions:
        folder = context.config.data.empty_room
        folder.mkdir(exist_ok=True)
    environment = past_proxies(context.environment) if tools else context.environment
    environment = {**environment, **wanted.variables}
    launch = agent.launch(context.config.agent_paths, environment, folder, wanted.permission_mode)
    if wanted.resume and (history := agent.protocol.history):
        history.bring_back(wanted.resume, launch.environment)
    return replace(
        launch,
        resume=wanted.resume,
        git_folder=None if wanted.instructions else linked_git_folder(folder),
        tools=tools,
        confined_with=wanted.instructions,
    )
