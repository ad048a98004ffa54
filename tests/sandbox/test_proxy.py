"""The proxy and its gate alone, between sockets of the test's own."""

import base64
import errno
import http.client
import socket
import threading
from contextlib import ExitStack
from uuid import uuid4

import pytest

from sessions_app.processes import relay
from sessions_app.rules.domains import read_list
from sessions_app.runtime.sandbox.gate import Gate, Lists, Wants
from sessions_app.runtime.sandbox.proxy import LONGEST_HEAD, Proxy
from tests.sandbox.network_support import PATIENCE, connect, get, head, resolved, rest, say
from tests.support.product import wait_until
from tests.support.registry import GREETING, Registry

__all__ = ["resolved"]


class Served:
    def __init__(self, named, wants, environment, server):
        self.lists = Lists(uuid4(), lambda *_: None, named=read_list(named))
        self.gate, self.relay = Gate(self.lists, wants, None), relay.Relay()
        self.address = server.getsockname()
        Proxy(self.relay, self.gate, environment).serve(server)

    def say(self, text):
        return say(socket.create_connection(self.address), text)

    def answer(self, text):
        return rest(self.say(text))


@pytest.fixture
def serve(resolved):
    before = set(threading.enumerate())
    with ExitStack() as stack:

        def serve(*named, wants=None, environment=None, server=None):
            server = server or socket.create_server(("127.0.0.1", 0))
            served = Served(named, wants or Wants(), environment or {}, server)
            stack.callback(served.relay.end)
            return served

        yield serve
    wait_until(
        lambda: all(each.name != "relay" for each in set(threading.enumerate()) - before),
        "the proxy's threads to end",
    )


@pytest.fixture
def site():
    with Registry() as site:
        site.name = f"a.test:{site.port}"
        yield site


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def test_a_name_that_is_not_allowed_is_not_even_resolved(serve, site, resolved):
    proxy = serve(site.name, site.domain)
    for request in (connect(f"b.test:{site.port}"), get(f"http://b.test:{site.port}/")):
        refusal = f"HTTP/1.1 403 Orca's sandbox does not allow b.test:{site.port}. The user can"
        assert proxy.answer(request).startswith(refusal)
    assert resolved == site.paths == []
    assert proxy.answer(get(f"http://{site.name}")).endswith(GREETING)
    assert resolved == ["a.test"]


def test_what_an_agent_can_do_without_is_not_offered_to_the_user(serve):
    proxy = serve(wants=Wants.of([], [], ["*.metrics.test"]))
    for name in ("eu.metrics.test", "b.test"):
        assert proxy.answer(connect(f"{name}:443")).startswith("HTTP/1.1 403")
    assert proxy.lists.refused_since(0) == read_list(["b.test"])


def test_a_private_address_must_be_named_itself(serve, site):
    proxy = serve(site.name, wants=Wants.of([], [f"api.test:{site.port}"], []))
    for host in ("a.test", "api.test", "localhost", "127.1", "[::ffff:127.0.0.1]"):
        answer = proxy.answer(connect(f"{host}:{site.port}"))
        assert answer.startswith("HTTP/1.1 403")
        assert f"private address. The user can add {site.domain} to" in answer
    own = serve(wants=Wants.of([f"http://{site.name}/v1"], [], []))
    assert own.answer(get(f"http://{site.name}/")).endswith(GREETING)


def test_a_connection_carries_one_request_to_the_host_that_was_checked(serve, site):
    first = get(f"http://{site.name}/?a=b", "Connection: keep-alive", "Proxy-Authorization: x")
    answer = serve(site.name, site.domain).answer(first + get("http://b.test/second"))
    assert answer.count("HTTP/1.1") == 1
    assert site.requests == [("/?a=b", {"Host": site.name, "Connection": "close"})]


@pytest.mark.parametrize("tunnel", [False, True])
def test_a_large_body_goes_both_ways(serve, site, tunnel):
    client = http.client.HTTPConnection(*serve(site.domain).address, timeout=PATIENCE)
    if tunnel:
        client.set_tunnel("localhost", site.port)
    body = bytes(range(256)) * 8000
    client.request("POST", "/" if tunnel else site.url, body, {"Expect": "100-continue"})
    assert client.getresponse().read() == body
    client.close()


def test_a_tunnel_keeps_early_bytes_and_a_late_answer(serve, listener):
    name = f"localhost:{listener.getsockname()[1]}"
    line = serve(name).say(connect(name) + "early")
    line.shutdown(socket.SHUT_WR)
    with listener.accept()[0] as server:
        assert rest(server.dup()) == "early"
        say(server, "late")
    assert rest(line) == "HTTP/1.1 200 OK\r\n\r\nlate"


def test_a_tunnel_is_cut_when_its_name_is_taken_off_the_list(serve, site):
    proxy = serve(site.name, site.domain)
    named, kept = proxy.say(connect(site.name)), proxy.say(connect(site.domain))
    assert head(named) == head(kept) == "HTTP/1.1 200 OK\r\n\r\n"
    proxy.lists.take([site.domain], 1)
    proxy.lists.take([], 0)  # an earlier reading, which was slow
    proxy.gate.follow_lists()
    assert rest(named) == ""
    assert rest(say(kept, get("/", "Connection: close"))).endswith(GREETING)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ("\x16\x03\x01\r\n\r\n", 400),
        (get("/"), 400),
        (get("https://a.test/"), 400),
        (connect("a.test"), 400),
        ("GET http://a.test/ HTTP/1.1\r\nLong: " + "a" * 2 * LONGEST_HEAD, 431),
        (connect("missing.invalid:443"), 502),
    ],
    ids=range(6),
)
def test_what_cannot_be_carried_gets_an_answer(serve, request_, status):
    assert serve("missing.invalid").answer(request_).startswith(f"HTTP/1.1 {status} Orca's proxy")


def test_connections_are_limited_and_their_places_come_back(serve, site, monkeypatch):
    monkeypatch.setattr(relay, "MOST", 2)
    monkeypatch.setattr(relay, "WAIT_FOR_A_PLACE", 0)
    proxy = serve(site.domain)
    with proxy.say(""), proxy.say(""):
        assert proxy.answer("").startswith("HTTP/1.1 503 Orca's sandbox has too many")
    wait_until(lambda: proxy.answer(get(site.url)).endswith(GREETING), "a place")


def test_it_outlasts_a_shortage_of_descriptors(serve, site, listener):
    shortages = [OSError(errno.EMFILE, "Too many open files")]

    class Short(socket.socket):
        def accept(self):
            if shortages:
                raise shortages.pop()
            return super().accept()

    proxy = serve(site.domain, server=Short(fileno=listener.detach()))
    assert proxy.answer(get(site.url)).endswith(GREETING)
    assert not shortages


def test_the_users_own_proxy_gets_its_password_and_the_sandbox_does_not(serve, site, listener):
    url = f"http://me:s%40cret@127.0.0.1:{listener.getsockname()[1]}"
    proxy = serve("far.invalid", "a.test", environment={"HTTPS_PROXY": url, "http_proxy": url})
    password = f"Proxy-Authorization: Basic {base64.b64encode(b'me:s@cret').decode()}\r\n"

    def through(request, answer):
        line = proxy.say(request)
        with say(listener.accept()[0], "") as upstream:
            asked = head(upstream)
            say(upstream, answer)
        assert password in asked
        return asked.splitlines()[0], rest(line)

    assert through(connect("far.invalid:443"), "HTTP/1.0 200 Fine\r\n\r\nhello") == (
        "CONNECT far.invalid:443 HTTP/1.1",
        "HTTP/1.1 200 OK\r\n\r\nhello",
    )
    asked, answer = through(get("http://far.invalid/a"), "HTTP/1.0 200 OK\r\n\r\nhello")
    assert (asked, "hello" in answer) == ("GET http://far.invalid/a HTTP/1.1", True)
    _asked, answer = through(connect("far.invalid:443"), "HTTP/1.0 407 No\r\n\r\n")
    assert answer.endswith("The user's own proxy answered 407.\n")
    assert "cret" not in answer
    assert "private address" in proxy.answer(connect("a.test:443"))
