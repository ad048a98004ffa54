from ninja.renderers import JSONRenderer

import orca_web
from orca_web.access.api_auth import API_AUTH
from sessions_app.web.api import (
    agents,
    attachments,
    chats,
    fleet,
    history,
    messages,
    refusals,
    repositories,
    worktrees,
)


class SortedJSON(JSONRenderer):
    # A replay must be the first answer byte for byte, and PostgreSQL reorders what it stores.
    json_dumps_params = {"sort_keys": True}


# No docs page: it loads its scripts from a CDN.
api = refusals.RefusingAPI(
    title="Orca",
    version=orca_web.__version__,
    auth=API_AUTH,
    docs_url=None,
    urls_namespace="api",
    renderer=SortedJSON(),
)
for module in (agents, repositories, worktrees, chats, messages, history, attachments, fleet):
    api.add_router("", module.router)
