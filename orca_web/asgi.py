import os

import django
from channels.routing import ProtocolTypeRouter, URLRouter

from orca_web.platform.handler import PooledHandler

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "orca_web.settings")
django.setup(set_prefix=False)

# These import models, which Django must have loaded first.
from orca_web.access.sockets import signed_in  # noqa: E402
from sessions_app.web.urls import socket_patterns  # noqa: E402

application = ProtocolTypeRouter(
    {"http": PooledHandler(), "websocket": signed_in(URLRouter(socket_patterns))}
)
