"""`orca-web web`: daphne, on a socket that is already listening."""

import socket
from argparse import Namespace
from contextlib import suppress
from importlib import import_module

from autobahn.exception import Disconnected

# Before Twisted, since it installs the reactor that the next line imports.
from daphne.server import Server
from django.conf import settings
from django.core.management import call_command
from twisted.internet import reactor

from orca_web.cli.address import listen, sign_in_link
from orca_web.cli.checks import check_running_redis
from orca_web.cli.database import (
    check_migrated,
    needs_migration,
    reaching_database,
    set_up_django,
    settle_in,
)
from orca_web.cli.parts import wait_for_release
from orca_web.config import Config


def run(config: Config, arguments: Namespace) -> int:
    set_up_django(config)
    from orca_web.access.tokens import ensure_first_user, ensure_terminal_token

    if arguments.prepare:
        with reaching_database(config):
            if needs_migration():  # even with nothing to do, migrate is slow
                call_command("migrate", interactive=False, verbosity=0)
            ensure_terminal_token()
            print(ensure_first_user(), flush=True)
    from orca_web.asgi import application

    import_module(settings.ROOT_URLCONF)  # while the worker starts, and not at the first request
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
    _serve(application, listener)
    return 0


class _Server(Server):  # type: ignore[misc]
    async def handle_reply(self, protocol: object, message: object) -> None:
        # A socket may drop just before a frame for it. Its consumer is about to be told.
        with suppress(Disconnected):
            await super().handle_reply(protocol, message)


def _serve(application: object, listener: socket.socket) -> None:
    def adopt() -> None:
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)

    listener.setblocking(False)
    # With no action logger there is no access log, where sign-in tokens would end up.
    server = _Server(application, endpoints=["adopted"], ready_callable=adopt)
    server.endpoints = []  # daphne insists on one, but its own `fd:` endpoint cannot do IPv6
    server.run()
