from ninja import NinjaAPI

import orca_web
from orca_web.access.api_auth import API_AUTH
from sessions_app.web.api import attachments, chats, messages, refusals, repositories

# No docs page: it loads its scripts from a CDN.
api = NinjaAPI(
    title="Orca", version=orca_web.__version__, auth=API_AUTH, docs_url=None, urls_namespace="api"
)
refusals.install(api)
for module in (repositories, chats, messages, attachments):
    api.add_router("", module.router)
