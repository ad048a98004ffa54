"""One try at giving an alert to its receiver. Import it late, since its libraries take 10 MB."""

import base64
import json
import re
import socket
import time
from email.header import Header
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import http_ece
import requests
from cryptography.hazmat.primitives.asymmetric import ec
from py_vapid import Vapid02
from requests.adapters import HTTPAdapter

from orca_web.platform.english import _
from sessions_app.actions.push_keys import decoded, signing_key
from sessions_app.models import Receiver
from sessions_app.queries.alerts import origin_of
from sessions_app.rules.alerts import GIVEN_UP_AFTER, ReceiverFormat
from sessions_app.rules.domains import is_public

TIMEOUT = 10  # seconds
SIGNED_FOR = 12 * 3600  # seconds; push services refuse more than a day
# A push names its sender, and Apple refuses a name such as localhost.
HTTPS_NAME = re.compile(r"https://([a-z0-9-]+\.)+(?!localhost)[a-z]+(?=:|$)")
NO_CONTACT = "mailto:nobody@example.com"


class Undelivered(Exception):
    """Its words never hold the address."""


class Unsubscribed(Undelivered):
    pass


def post(receiver: Receiver, news: dict[str, Any]) -> None:
    body, headers = FORMATS[ReceiverFormat(receiver.format)](receiver, news)
    try:
        with requests.Session() as session:
            if not receiver.user.is_staff:
                _keep_to_the_internet(session, receiver.url, headers)
            request = requests.Request("POST", receiver.url, headers, data=body).prepare()
            how = session.merge_environment_settings(receiver.url, {}, True, None, None)
            # The adapter alone follows no redirect, reads no body and adds nothing from .netrc.
            with session.get_adapter(receiver.url).send(request, timeout=TIMEOUT, **how) as answer:
                status = answer.status_code
    except requests.Timeout:
        raise Undelivered(_("It did not answer in %(n)d seconds.") % {"n": TIMEOUT}) from None
    except requests.exceptions.SSLError:
        raise Undelivered(_("Its certificate is not trusted.")) from None
    except (OSError, ValueError):
        raise Undelivered(_("It could not be reached.")) from None
    if status in (404, 410) and receiver.format == ReceiverFormat.PUSH:
        raise Unsubscribed(_("That browser no longer takes alerts."))
    if status >= 300:
        raise Undelivered(_("It answered with status %(status)d.") % {"status": status})


def _as_json(receiver: Receiver, news: dict[str, Any]) -> tuple[bytes, dict[str, str]]:
    return json.dumps(news).encode(), {"Content-Type": "application/json"}


def _for_ntfy(receiver: Receiver, news: dict[str, Any]) -> tuple[bytes, dict[str, str]]:
    title = news["title"]
    if not (title.isascii() and title.isprintable()) or "=?" in title:
        title = Header(title, "utf-8").encode(maxlinelen=0)
    headers = {"Title": title, "Click": news["url"], "Content-Type": "text/plain; charset=utf-8"}
    return news["text"].encode(), headers


def _as_push(receiver: Receiver, news: dict[str, Any]) -> tuple[bytes, dict[str, str]]:
    shown = {name: news[name] for name in ("id", "event", "chat", "title", "text", "url")}
    body = http_ece.encrypt(
        json.dumps(shown, ensure_ascii=False).encode(),
        private_key=ec.generate_private_key(ec.SECP256R1()),
        dh=decoded(receiver.keys["p256dh"]),
        auth_secret=decoded(receiver.keys["auth"]),
    )
    service, named = urlsplit(receiver.url), HTTPS_NAME.match(origin_of(receiver))
    claims = {
        "aud": f"{service.scheme}://{service.netloc}",
        "sub": named[0] if named else NO_CONTACT,
        "exp": int(time.time()) + SIGNED_FOR,
    }
    headers = {
        "Content-Encoding": "aes128gcm",
        "Content-Type": "application/octet-stream",
        "TTL": str(int(GIVEN_UP_AFTER.total_seconds())),
        "Urgency": "high",  # or a sleeping phone may sit on it
        # A repeat takes the place of one that the service still holds.
        "Topic": base64.urlsafe_b64encode(news["id"].encode()[:24]).decode(),
    }
    return body, headers | Vapid02(signing_key(receiver.user)).sign(claims)


FORMATS = {
    ReceiverFormat.JSON: _as_json,
    ReceiverFormat.NTFY: _for_ntfy,
    ReceiverFormat.PUSH: _as_push,
}


def _keep_to_the_internet(session: requests.Session, url: str, headers: dict[str, str]) -> None:
    """An operator's reach may be one sandbox, so their address must not lead into our network."""
    parts = urlsplit(url)
    found = socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in found]
    if not all(is_public(ip_address(address)) for address in addresses):
        raise Undelivered(_("It is a private address, which only staff can send alerts to."))
    headers["Host"] = parts.netloc.rpartition("@")[2]
    session.mount(f"{parts.scheme}://", _AtAddress(addresses[0]))


class _AtAddress(HTTPAdapter):
    """Connects to the address that was checked, whatever the name leads to by now."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        name = {"server_hostname": host["host"]} if host["scheme"] == "https" else {}
        return {**host, "host": self._address}, {**pool, **name}
