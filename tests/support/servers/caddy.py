"""The real Caddy, set up as the manual's recipe for a phone says."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.manual import examples
from tests.support.product import wait_until

NAME = "orca.example.com"
# Its own authority signs, since no public one can reach a test.
OPTIONS = "{\nadmin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n}\n"


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


@contextmanager
def caddy(folder, port, orcas_port):
    program = shutil.which("caddy")
    assert program, "Install Caddy."
    site = examples("phone.md", "With a domain name")[0].replace(":7420", f":{orcas_port}")
    site = site.replace(f"{NAME} {{", f"{NAME}:{port} {{\nbind 127.0.0.1")
    folder.mkdir()
    (folder / "Caddyfile").write_text(OPTIONS + site)
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [program, "run"], cwd=folder, env={"HOME": str(folder)}, stderr=output
        ) as server,
    ):
        try:
            wait_until(lambda: server.poll() or "certificate obtained" in log.read_text(), "Caddy")
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.kill()
