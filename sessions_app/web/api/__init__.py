from ninja.renderers import JSONRenderer

from orca_web.platform.version import __version__
from sessions_app.web.api import (
    agents,
    alerts,
    approvals,
    attachments,
    automations,
    chats,
    conflicts,
    files,
    fleet,
    history,
    messages,
    refusals,
    repositories,
    services,
    shell_commands,
    terminals,
    usage,
    work,
    worktrees,
)
from sessions_app.web.api.auth import API_AUTH


class SortedJSON(JSONRenderer):
    # A replay must be the first answer byte for byte, and PostgreSQL reorders what it stores.
    json_dumps_params = {"sort_keys": True}


# No docs page: it loads its scripts from a CDN.
api = refusals.RefusingAPI(
    title="Orca",
    version=__version__,
    auth=API_AUTH,
    docs_url=None,
    urls_namespace="api",
    renderer=SortedJSON(),
)
for module in (
    agents,
    repositories,
    approvals,
    worktrees,
    conflicts,
    files,
    chats,
    messages,
    shell_commands,
    history,
    attachments,
    fleet,
    services,
    terminals,
    alerts,
    automations,
    usage,
):
    api.add_routes(module.router)
api.add_routes(work.router)
