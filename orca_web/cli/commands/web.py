"""`orca-web web`: daphne, on a socket that is already listening."""

import socket
import sys
from argparse import Namespace

from channels.routing import get_default_application
from django.urls import reverse

from orca_web.cli.address import listen, sign_in_link
from orca_web.cli.checks import check_running_redis
from orca_web.cli.database import check_migrated, reaching_database, set_up_django, settle_in
from orca_web.cli.parts import wait_for_release
from orca_web.platform.config import Config


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    # TLS is a proxy's job. Twisted and autobahn do without this, and would load 5 MB with it.
    sys.modules["OpenSSL"] = None  # type: ignore[assignment]
    from orca_web.access.tokens import ensure_first_user
    from orca_web.server import serve

    application = get_default_application()
    reverse("login")  # loads the views and their index now, and not at the first request
    settle_in()
    if arguments.supervised_socket is None:
        check_running_redis(config)
        check_migrated(config)
        listener = listen(config.bind_host, arguments.port)
        with reaching_database(config):
            link = sign_in_link(config, listener, ensure_first_user())
        print(f"Sign in with this link:\n\n  {link}\n", flush=True)
    else:
        listener = socket.socket(fileno=arguments.supervised_socket)
        wait_for_release()
    serve(application, listener)
    return 0
