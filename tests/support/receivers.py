"""Stand-ins on loopback for a webhook, and for a browser with its push service."""

import json
import os
import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

HANGS = None  # as a status


class Post(NamedTuple):
    headers: Message
    body: bytes


class Webhook(ThreadingHTTPServer):
    """It answers with `status`. `tried` has every request, and `taken` those that it accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/secret-topic"
        self.status, self.tried, self.taken = 201, [], []
        self.closed = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()

    @property
    def news(self):
        return [self.read(post) for post in self.taken]

    def read(self, post):
        return json.loads(post.body)


class PushService(Webhook):
    """It reads a push by RFC 8291 and RFC 8292, with none of the libraries that wrote it."""

    def __init__(self):
        super().__init__()
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._point = self._key.public_key().public_bytes(
            Encoding.X962, PublicFormat.UncompressedPoint
        )
        keys = {"p256dh": _encoded(self._point), "auth": _encoded(self._auth)}
        self.subscription = {"endpoint": self.url, "keys": keys}

    def read(self, post):
        assert post.headers["Content-Encoding"] == "aes128gcm"
        assert len(post.body) <= 4096
        salt, sender, sealed = post.body[:16], post.body[21:86], post.body[86:]
        shared = self._key.exchange(ec.ECDH(), _public(sender))
        info = b"WebPush: info\0" + self._point + sender
        secret = HKDF(SHA256(), 32, self._auth, info).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        return json.loads(AESGCM(key).decrypt(nonce, sealed, None).rstrip(b"\0")[:-1])


def claims_of(post, key):
    """Raises unless that key has signed them."""
    fields = post.headers["Authorization"].removeprefix("vapid ").split(",")
    given = dict(field.strip().split("=", 1) for field in fields)
    assert given["k"] == key
    signed, _, signature = given["t"].rpartition(".")
    halves = (int.from_bytes(_decoded(signature)[at : at + 32]) for at in (0, 32))
    _public(_decoded(key)).verify(
        encode_dss_signature(*halves), signed.encode(), ec.ECDSA(SHA256())
    )
    return json.loads(_decoded(signed.split(".")[1]))


def _public(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


def _encoded(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


def _decoded(text):
    return urlsafe_b64decode(text + "==")


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *args):
        pass

    def do_POST(self):
        server, status = self.server, self.server.status
        post = Post(self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        server.tried.append(post)
        if status is HANGS:
            server.closed.wait()
            return
        if status < 300:
            server.taken.append(post)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Location", server.url)
            self.end_headers()
