"""What a request may cost the web process, measured on the real one."""

import hashlib
import http.client
import json
import random
import socket
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support.product import Product

MB = 2**20
FORM = "multipart/form-data; boundary=x"

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="Reads Linux's /proc.")


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with Product(tmp_path_factory.mktemp("large")) as product:
        product.api.post("/attachments", files={"file": b"warm"}).raise_for_status()
        yield product
        assert "Traceback" not in product.output


@pytest.fixture
def added_memory(product):
    """By how many MB the web process's peak has risen since the test began."""
    process = Path("/proc", str(product.pids().web))

    def peak():
        return int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    (process / "clear_refs").write_text("5")
    before = peak()
    return lambda: peak() - before


def flood(product, path, headers, size, *, chunked):
    """Sends without reading, until all is sent or the server hangs up."""
    framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": size}
    headers = {"Host": f"127.0.0.1:{product.port}", "Content-Type": FORM} | headers | framing
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    piece = b"%x\r\n%s\r\n" % (MB, bytes(MB)) if chunked else bytes(MB)
    sent = 0
    with socket.create_connection(("127.0.0.1", product.port), timeout=60) as link:
        link.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode())
        with suppress(ConnectionError):
            while sent < size:
                link.sendall(piece)
                sent += MB
        with closing(http.client.HTTPResponse(link)) as response:
            response.begin()
            return response.status, response.read().decode(), sent


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/login", "too large"),
        ("/api/v1/attachments", "attachment_too_large"),
        ("/api/v1/chats", "request_too_large"),
    ],
)
def test_two_gigabytes_are_refused_and_not_kept(product, added_memory, path, words, chunked):
    signed_in = {"Authorization": f"Bearer {product.token}"}
    status, text, sent = flood(product, path, signed_in, 2048 * MB, chunked=chunked)
    assert status == 413
    assert words in text
    assert sent < 100 * MB
    assert added_memory() < 10
    assert product.api.get("/chats").status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_a_stranger_is_refused_before_the_body_has_come(product, added_memory, headers, chunked):
    with closing(http.client.HTTPConnection("127.0.0.1", product.port, timeout=60)) as link:
        framing = {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": 19 * MB}
        link.request("POST", "/api/v1/attachments", headers=headers | framing)
        link.send(b"%x\r\n" % (19 * MB) + bytes(MB))
        response = link.getresponse()
        assert (response.status, json.load(response)["code"]) == (401, "unauthenticated")
    assert added_memory() < 10


def test_a_client_that_asks_first_is_not_told_to_go_on(product):
    headers = f"Host: localhost\r\nContent-Length: {500 * MB}\r\nExpect: 100-continue"
    with socket.create_connection(("127.0.0.1", product.port), timeout=60) as link:
        link.sendall(f"POST /login HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert link.makefile("rb").readline().startswith(b"HTTP/1.1 413 ")


@pytest.mark.parametrize("chunked", [False, True])
def test_an_attachment_of_19_mb_is_stored_whole_in_little_memory(product, added_memory, chunked):
    content = random.Random(1).randbytes(19 * MB)
    form = [b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', content]
    form.append(b"\r\n--x--\r\n")
    body = iter(form) if chunked else b"".join(form)
    stored = product.api.post("/attachments", content=body, headers={"Content-Type": FORM})
    assert added_memory() < 60
    fetched = product.api.get(f"/attachments/{stored.json()['id']}").content
    assert hashlib.sha256(fetched).digest() == hashlib.sha256(content).digest()


def test_a_connection_serves_again_after_a_body_that_only_just_needed_a_sign_in(product):
    for size in range(64_000, 67_000, 300):
        stored = product.api.post("/attachments", files={"file": bytes(size)})
        assert stored.json()["size"] == size
