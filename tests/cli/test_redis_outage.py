"""Orca while the Redis that it was given is gone or frozen, and after it returns."""

import json
import signal
import subprocess
import sys
import uuid

import httpx
import psutil
import pytest
import redis
from celery import Celery
from websockets.sync.client import connect

from orca_web.platform.data_folder import DataFolder
from sessions_app.notifications import EXIT_PATIENCE, queue_of
from tests.cli.commands import orca_web_after
from tests.support.product import Product, wait_until
from tests.support.repositories import make_repository
from tests.support.servers.redis import private_redis


@pytest.fixture
def socket_path(tmp_path):
    return DataFolder(tmp_path / "elsewhere").redis_socket


@pytest.fixture
def server(socket_path):
    with private_redis(socket_path) as server:
        yield server


@pytest.fixture
def product(tmp_path, socket_path, server):
    with Product(tmp_path, {"ORCA_REDIS_URL": f"unix://{socket_path}"}) as product:
        yield product


@pytest.fixture
def chat(product, tmp_path):
    added = product.api.post("/repos", json={"path": str(make_repository(tmp_path / "project"))})
    new = {"worktree": added.json()["worktrees"][0]["id"], "agent": "claude"}
    return product.api.post("/chats", json=new).json()["id"]


def open_socket(product):
    cookies = httpx.get(product.link, trust_env=False).cookies
    return connect(
        f"ws://127.0.0.1:{product.port}/socket",
        origin=product.url,
        additional_headers={"Cookie": "; ".join(map("=".join, cookies.items()))},
        proxy=None,
    )


def heartbeats_until(socket, words):
    heartbeats = 0
    while words not in (piece := socket.recv(timeout=60)):
        heartbeats += json.loads(piece[1:])["type"] == "heartbeat"
    return heartbeats


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=lambda how: how.name)
def test_a_page_connects_and_keeps_up_without_redis(product, server, chat, how):
    server.send_signal(how)
    with open_socket(product) as socket:
        watch = {"id": "w", "chat": chat, "viewing": str(uuid.uuid4()), "revision": 0}
        socket.send(json.dumps({"type": "watch", **watch}))
        heartbeats = 0
        for number in range(10):
            product.api.patch(f"/chats/{chat}", json={"title": f"Title {number}"})
            heartbeats += heartbeats_until(socket, f"Title {number}")
    # A page that only heartbeats kept current would need one for each change.
    assert heartbeats < 8
    assert product.stop() == 0
    assert "Traceback" not in product.output


def test_the_worker_and_the_sockets_return_to_a_new_redis(product, server, socket_path, tmp_path):
    with open_socket(product):
        server.kill()
        wait_until(lambda: "waiting for it" in product.output, "the worker to miss Redis")
        with private_redis(socket_path), redis.Redis(unix_socket_path=str(socket_path)) as new:
            wait_until(new.pubsub_channels, "the socket's subscription")
            project = make_repository(tmp_path / "project")
            assert product.api.post("/repos", json={"path": str(project)}).is_success
    assert "ERROR" not in product.output


def test_losing_redis_in_mid_task_is_reported_as_an_outage(server, socket_path, tmp_path):
    freeze_on_arrival = (
        "import os; from celery.worker.request import Request as R; real = R.acknowledge; "
        f"R.acknowledge = lambda task: os.kill({server.pid}, {signal.SIGSTOP:d}) or real(task)"
    )
    environment = Product(tmp_path, {"ORCA_REDIS_URL": f"unix://{socket_path}"}).environment
    with Celery(broker=f"redis+socket://{socket_path}", set_as_current=False) as sender:
        queue = queue_of(DataFolder(tmp_path / "data").host_id())
        sender.send_task("complete_path", [str(tmp_path)], queue=queue)
    log, command = tmp_path / "log", [*orca_web_after(freeze_on_arrival), "worker"]
    with log.open("w") as err, subprocess.Popen(command, env=environment, stderr=err) as worker:
        try:
            wait_until(lambda: "Timeout reading" in log.read_text(), "the receipt to time out")
        finally:
            server.kill()
            worker.terminate()
    assert worker.returncode == 0
    assert "Traceback" not in log.read_text()


def test_wakes_leave_no_subscription_behind(product, chat, socket_path):
    sent = product.api.post(f"/chats/{chat}/messages", json={"text": "Hello"}).json()
    wait_until(lambda: product.api.get(f"/messages/{sent['id']}").json()["cause"], "an outcome")
    with redis.Redis(unix_socket_path=str(socket_path)) as server:
        assert [name for name in server.pubsub_channels() if b".streams." not in name] == []


def wake_and_exit(tmp_path, socket_path, host, patience):
    program = (
        "import django, uuid; django.setup(); from sessions_app import notifications as n; "
        f"n.EXIT_PATIENCE = {patience}; n.feed_changed(); n.wake(uuid.UUID('{host}'))"
    )
    settings = {
        "ORCA_REDIS_URL": f"unix://{socket_path}",
        "DJANGO_SETTINGS_MODULE": "orca_web.settings",
    }
    environment = Product(tmp_path, settings).environment
    ended = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    return ended.returncode, ended.stderr


def test_a_short_command_sends_its_notifications_before_it_ends(server, socket_path, tmp_path):
    host = uuid.uuid4()
    assert wake_and_exit(tmp_path, socket_path, host, patience=60) == (0, b"")
    with redis.Redis(unix_socket_path=str(socket_path)) as client:
        assert client.llen(queue_of(host)) == 1


def test_a_short_command_ends_though_redis_is_frozen(server, socket_path, tmp_path):
    server.send_signal(signal.SIGSTOP)
    ended = wake_and_exit(tmp_path, socket_path, uuid.uuid4(), patience=EXIT_PATIENCE)
    server.kill()
    assert ended == (0, b"")


def test_serve_does_not_wait_for_its_own_frozen_redis(tmp_path):
    patient = "from orca_web.cli import monitor; monitor.STOP_SECONDS = 3600"
    with Product(tmp_path, command=orca_web_after(patient)) as product:
        psutil.Process(product.pids().redis).suspend()
        assert product.stop() == 0
