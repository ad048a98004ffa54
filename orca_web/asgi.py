import os
import warnings

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "orca_web.settings")
http = get_asgi_application()

# These import models, which Django must have loaded first.
from orca_web.access.sockets import signed_in  # noqa: E402
from sessions_app.web.urls import socket_patterns  # noqa: E402

# WhiteNoise reads files synchronously; ours are small.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

application = ProtocolTypeRouter({"http": http, "websocket": signed_in(URLRouter(socket_patterns))})
