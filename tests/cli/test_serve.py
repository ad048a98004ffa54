"""A `serve` that starts: what it offers, and that it takes everything with it when it ends."""

import os
import signal
import socket
import stat
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx
import psutil
import pytest

from orca_web.platform.data_folder import DataFolder
from tests.cli.commands import orca_web_after, orca_web_without
from tests.support.product import ORCA_WEB, Product, wait_until
from tests.support.servers.redis import private_redis


def replace(product, part):
    """Kills a part, and waits until another has taken its place and all is well."""
    old = getattr(product.pids(), part)
    os.kill(old, signal.SIGKILL)
    wait_until(lambda: getattr(product.pids(), part) not in (old, None), f"a new {part}")
    wait_until(product.is_healthy, "health")
    return product.pids()


def test_first_start_adds_the_repository_and_opens_the_link(tmp_path, write_program):
    subprocess.run(["git", "init", "--quiet", tmp_path / "project"], check=True)
    opened = tmp_path / "opened"
    browser = write_program("browser", f'echo "$1" > "{opened}.new"; mv "{opened}.new" "{opened}"')

    with Product(
        tmp_path, {"BROWSER": str(browser)}, arguments=["project"], first_start=True
    ) as product:
        assert product.is_healthy()
        assert product.url.startswith("http://127.0.0.1:")
        assert str(tmp_path / "project") in product.api.get("/repos").text
        wait_until(opened.exists, "the browser")
        address = opened.read_text().strip()
        assert product.token not in address  # other users can read a command line
        page = Path(unquote(urlsplit(address).path))
        assert page.stat().st_mode & 0o777 == 0o600
        assert f'content="0;url={product.link}"' in page.read_text()
        assert httpx.get(product.link, trust_env=False).is_redirect

    assert not page.exists()
    # No access log, and no noise from starting or stopping.
    assert product.output.split("link:")[1].split() == [product.link]
    assert product.output.startswith("Orca is running.")


def test_flags_win_over_the_environment(tmp_path, write_program):
    browser = write_program("browser", f'touch "{tmp_path}/opened"')
    environment = {"ORCA_BIND_HOST": "not a host", "BROWSER": str(browser)}
    arguments = ["--data-dir", "chosen data", "--host", "127.0.0.1", "--no-browser"]

    with Product(tmp_path, environment, arguments=arguments, first_start=True) as product:
        for child in product.pids().web, product.pids().worker:
            inherited = psutil.Process(child).environ()
            assert inherited["ORCA_DATA_DIR"] == str(tmp_path / "chosen data")
            assert inherited["ORCA_BIND_HOST"] == "127.0.0.1"
        # The space in the path moves the socket to a folder of its own.
        socket_folder = DataFolder(tmp_path / "chosen data").redis_socket.parent
        for folder in socket_folder, tmp_path / "chosen data":
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    assert not socket_folder.exists()
    assert not (tmp_path / "data").exists()
    assert not (tmp_path / "opened").exists()


def test_the_users_folder_and_shell_do_not_leak_in(tmp_path):
    for module in "django", "orca_web", "json":
        (tmp_path / f"{module}.py").write_text("raise SystemExit('shadowed')")
    environment = {"DJANGO_SETTINGS_MODULE": "theirs.settings", "http_proxy": "http://[broken"}

    with Product(tmp_path, environment, command=orca_web_without("django")) as product:
        assert product.is_healthy()


def test_serves_on_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with Product(tmp_path, arguments=["--host", "::1", "--no-browser"]) as product:
        assert product.url.startswith("http://[::1]:")
        assert product.is_healthy()


def test_uses_the_redis_that_it_is_given(tmp_path):
    path = DataFolder(tmp_path / "elsewhere").redis_socket
    with private_redis(path) as redis:
        with Product(tmp_path, {"ORCA_REDIS_URL": f"unix://{path}"}) as product:
            assert product.is_healthy()
            assert product.pids().redis is None
        assert redis.poll() is None


def test_a_second_serve_on_the_folder_is_refused_and_harms_nothing(tmp_path, orca_web):
    with Product(tmp_path) as product:
        before = product.pids()
        second = orca_web("serve", "--port", product.port)

        assert second.returncode == 1
        [reason] = second.stderr.splitlines()
        assert f"is using {tmp_path / 'data'}" in reason
        assert product.pids() == before
        assert product.is_healthy()


@pytest.mark.parametrize(
    "how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda s: s.name
)
def test_nothing_is_left_once_serve_has_exited(tmp_path, how):
    with Product(tmp_path) as product:
        assert product.stop(how) == 0
        assert product.survivors() == set()


def test_the_web_process_stops_first_and_redis_last(tmp_path):
    with Product(tmp_path) as product:
        _, web, worker, redis = map(psutil.Process, product.pids())
        worker.suspend()  # holds the stopping at the worker's turn
        product.process.terminate()
        wait_until(lambda: not web.is_running(), "the web process to end")
        assert worker.is_running()
        assert redis.status() != psutil.STATUS_ZOMBIE
        worker.resume()
        assert product.process.wait(30) == 0


def test_ctrl_c_in_the_middle_of_starting(tmp_path):
    product = Product(tmp_path, first_start=True)
    product.launch()
    wait_until(lambda: product.pids().web, "the web process")

    assert product.stop(signal.SIGINT) == 0
    assert product.survivors() == set()
    assert product.output == ""


def test_nohup_is_honoured(tmp_path):
    with Product(tmp_path, command=["nohup", *ORCA_WEB]) as product:
        product.process.send_signal(signal.SIGHUP)
        replace(product, "web")
        assert product.process.poll() is None


def test_kill_9_leaves_nothing_even_after_the_reaper_was_killed(tmp_path):
    with Product(tmp_path) as product:
        serve = psutil.Process(product.pids().serve)

        def reapers():
            return {child for child in serve.children() if child.pid not in product.pids()}

        [first] = reapers()
        first.kill()
        wait_until(lambda: reapers() - {first}, "another reaper")
        product.kill()
        wait_until(lambda: not product.survivors(), "every process to be gone")


def test_starts_again_at_once_after_kill_9(tmp_path):
    with Product(tmp_path) as product:
        url = product.url
        old = [psutil.Process(pid) for pid in product.pids()[1:]]
        for part in old:
            part.suspend()  # so that they still hold the port and the socket
        product.kill()
        product.start()

        assert product.url == url
        assert product.is_healthy()
        assert not product.survivors() & set(old)


def test_a_part_that_dies_is_replaced_and_the_others_are_left_alone(tmp_path):
    with Product(tmp_path) as product:
        for part in "web", "redis", "worker":
            before = product.pids()
            after = replace(product, part)
            assert after._replace(**{part: getattr(before, part)}) == before
        heartbeat = DataFolder(tmp_path / "data").heartbeat(after.worker)
        wait_until(heartbeat.exists, "the new worker's heartbeat")


def test_a_frozen_worker_is_replaced(tmp_path):
    impatient = "from orca_web.cli import watchdog; watchdog.SILENCE_SECONDS = 2"
    with Product(tmp_path, command=orca_web_after(impatient)) as product:
        frozen = psutil.Process(product.pids().worker)
        frozen.suspend()
        wait_until(lambda: product.pids().worker not in (frozen.pid, None), "a new worker")
        assert not frozen.is_running()
        assert "The worker has stopped responding." in product.output


def test_a_part_that_keeps_dying_is_restarted_after_a_wait(tmp_path):
    unsettled = "from orca_web.cli.monitor import Backoff; Backoff.SETTLED_SECONDS = 3600"
    with Product(tmp_path, command=orca_web_after(unsettled)) as product:
        replace(product, "redis")
        assert "Starting it again." in product.output
        replace(product, "redis")
        assert "Starting it again in 0.5 s." in product.output


def test_a_worker_that_dies_before_the_first_healthy_moment_ends_serve(tmp_path):
    product = Product(tmp_path)
    product.launch()
    os.kill(wait_until(lambda: product.pids().worker, "the worker"), signal.SIGKILL)

    assert product.process.wait(90) == 1
    assert product.output.startswith("The worker ended (Killed")
    assert product.survivors() == set()
