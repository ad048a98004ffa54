"""Two web processes and two hosts, as the docs set them up, with nginx in front."""

import os
import socket
import ssl
import subprocess
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from orca_web.cli.redis_server import find_redis
from sessions_app.processes.process_tree import end_tree, find_tree
from tests.support.manual import examples
from tests.support.product import ORCA_WEB, clean_environment, wait_until
from tests.support.servers.machines import Machine, Network
from tests.support.servers.postgres import Postgres

OFFLINE_SECONDS = 15
PREVIEW_DOMAIN = "preview.example.localhost"


@dataclass
class Service:
    kind: str
    command: Sequence[str]
    environment: Mapping[str, str]
    machine: Machine | None = None
    process: subprocess.Popen | None = None


class Fleet:
    """It restarts whatever ends, as systemd would. Leaving fails if a process is left behind."""

    def __init__(self, folder: Path, workers: Mapping[str, int]) -> None:
        """`workers` has each host's name, and how many it runs."""
        self.folder, self._workers = folder.resolve(), workers
        self._mark = f"TEST_PRODUCT_{uuid.uuid4().hex}"
        self._log = self.folder / "serve.log"
        self.token = uuid.uuid4().hex
        self.services: list[Service] = []
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running)

    def __enter__(self) -> "Fleet":
        """Makes the machines. `start` runs Orca on them."""
        with ExitStack() as stack:
            self._network = stack.enter_context(Network(self.folder))
            self.home = self._network.home
            self.hosts = {name: self._network.add(name) for name in self._workers}
            self._webs = [self._network.add(f"web-{number}") for number in (1, 2)]
            self.postgres = stack.enter_context(Postgres(self._network.hub))
            stack.callback(self._discard)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self.stop()
            wait_until(lambda: not self.survivors(), "every process to be gone", seconds=20)

    def start(self, settings: Mapping[str, Mapping[str, str]], name: str = "localhost") -> None:
        """`settings` has additions to each host's environment. `name` must lead to loopback."""
        hub, port = self._network.hub, _free_port()
        self.url = f"https://{name}:{port}"
        self.link = f"{self.url}/login?token={self.token}"
        redis = [
            find_redis(),
            "--bind",
            hub,
            "--protected-mode",
            "no",
            "--save",
            "",
            "--logfile",
            os.devnull,
        ]
        self._add(Service("redis", redis, {self._mark: "1"}))
        self.orca_web(self._webs[0], "manage", "migrate")
        for_web = {
            "ORCA_PUBLIC_URL": self.url,
            "ORCA_PREVIEW_DOMAIN": PREVIEW_DOMAIN,
            "ORCA_SECRET_KEY": uuid.uuid4().hex,
            "ORCA_TOKEN": self.token,
        }
        for web in self._webs:
            command = [*web.enter, *ORCA_WEB, "web", "--host", web.address, "--port", "7421"]
            self._add(Service("web", command, self._environment(web) | for_web, web))
        for host in self.hosts.values():
            environment = self._environment(host) | settings[host.name]
            for _ in range(self._workers[host.name]):
                self._add(Service("worker", [*host.enter, *ORCA_WEB, "worker"], environment, host))
        self._add(
            Service("nginx", self._nginx(name, port), {"PATH": os.environ["PATH"], self._mark: "1"})
        )
        self._keeper.start()
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=90,
            verify=self.tls,
            trust_env=False,
        )
        wait_until(self._is_whole, "the fleet to be up")

    def stop(self) -> None:
        self._stopping.set()
        if self._keeper.is_alive():
            self._keeper.join()
        for kinds in (("worker",), ("nginx", "web", "redis")):
            running = [service.process for service in self.services if service.kind in kinds]
            for process in running:
                process.terminate()
            for process in running:
                process.wait(40)

    def orca_web(self, machine: Machine, *words: str) -> str:
        command = [*machine.enter, *ORCA_WEB, *words]
        done = subprocess.run(
            command, env=self._environment(machine), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def survivors(self) -> set[psutil.Process]:
        return find_tree(self._mark)

    def _discard(self) -> None:
        end_tree(self._mark)
        if "PYTEST_CURRENT_TEST" in os.environ and self._log.exists():
            print(self.output)  # pytest shows it if the test failed

    def _environment(self, machine: Machine) -> dict[str, str]:
        (machine.disk / "home").mkdir(exist_ok=True)
        hub = self._network.hub
        return clean_environment(self.home) | {
            "ORCA_DATABASE_URL": f"postgres://orca@{hub}/postgres",
            "ORCA_REDIS_URL": f"redis://{hub}",
            "ORCA_HOST_NAME": machine.name,
            "ORCA_OFFLINE_SECONDS": str(OFFLINE_SECONDS),
            self._mark: "1",
        }

    def _add(self, service: Service) -> None:
        self._launch(service)
        self.services.append(service)

    def _launch(self, service: Service) -> None:
        with self._log.open("ab") as log:
            service.process = subprocess.Popen(
                service.command,
                env=service.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    def _keep_running(self) -> None:
        while not self._stopping.wait(0.2):
            for service in self.services:
                if service.process.poll() is not None:
                    self._launch(service)

    def _is_whole(self) -> bool:
        try:
            for web in self._webs:
                socket.create_connection((web.address, 7421)).close()
            hosts = self.api.get("/hosts").raise_for_status().json()["hosts"]
        except (OSError, httpx.HTTPError):
            return False
        return {host["name"]: len(host["workers"]) for host in hosts} == self._workers

    def _nginx(self, name: str, port: int) -> list[str]:
        folder = self.folder / "nginx"
        folder.mkdir()
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        files = f"-addext subjectAltName=DNS:{name} -keyout key.pem -out certificate.pem"
        words = ["openssl", *request.split(), *files.split()]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=folder / "certificate.pem")
        [site] = examples("deploy.md", "nginx")
        for documented, ours in {
            "127.0.0.1:7421": f"{self._webs[0].address}:7421",
            "127.0.0.1:7422": f"{self._webs[1].address}:7421",
            "listen 443": f"listen 127.0.0.1:{port}",
            "preview.example.net": PREVIEW_DOMAIN,
            "previews-": "",
            "/etc/ssl/orca": str(folder),
        }.items():
            assert documented in site
            site = site.replace(documented, ours)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        self.upstreams = folder / "upstreams.log"
        (folder / "nginx.conf").write_text(
            f"daemon off; user root; pid pid; error_log error.log; events {{}} http {{ {temporary}"
            f"log_format upstream $upstream_addr; access_log {self.upstreams} upstream;\n{site} }}"
        )
        return ["nginx", "-p", str(folder), "-c", "nginx.conf"]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
