"""The address of a preview. Each port of each worktree has an origin of its own."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port

LABEL = re.compile(r"([1-9][0-9]{0,4})-([0-9a-f]{32})")
OR_BY_ADDRESS = "or=address"


class Preview(NamedTuple):
    worktree_id: UUID
    port: int

    @property
    def label(self) -> str:
        return f"{self.port}-{self.worktree_id.hex}"


def preview_url(request: HttpRequest, worktree_id: UUID, port: int) -> str | None:
    """None if Orca was reached by a name under which it can give no preview."""
    pattern = preview_origins(request)
    return pattern and pattern.replace("*", Preview(worktree_id, port).label) + "/"


def preview_origins(request: HttpRequest) -> str | None:
    """Those for this request's browser, with a star for the label: `http://*.localhost:7420`."""
    orca, domain = urlsplit(origin_of(request)), settings.ORCA.preview_domain
    if domain:
        orca = urlsplit(settings.ORCA.public_url) if settings.ORCA.public_url else orca
    elif not is_loopback(orca.hostname or ""):
        return None
    return f"{orca.scheme}://*.{domain or 'localhost'}{f':{orca.port}' if orca.port else ''}"


def origin_of(request: HttpRequest) -> str:
    """Orca's own, as the browser knows it. Behind a TLS proxy, the request itself looks plain."""
    host, public_url = request.get_host().lower(), settings.ORCA.public_url
    is_public = host == urlsplit(public_url).netloc or request.headers.get("Origin") == public_url
    return public_url if public_url and is_public else f"{request.scheme}://{host}"


def is_loopback(name: str) -> bool:
    return name in ("localhost", "127.0.0.1", "::1", "0.0.0.0") or name.endswith(".localhost")


def preview_at(host: str) -> Preview | None:
    """The preview that a Host header names."""
    label, _, domain = split_domain_port(host)[0].partition(".")
    found = LABEL.fullmatch(label)
    if found and domain and domain in ("localhost", settings.ORCA.preview_domain):
        return Preview(UUID(found[2]), int(found[1]))
    return None


def is_for_previews(host: str) -> bool:
    """Whether Orca itself must not answer to this Host header."""
    name, domain = split_domain_port(host)[0], settings.ORCA.preview_domain
    is_under_domain = domain and domain != "localhost" and name.endswith(f".{domain}")
    is_orca = name == urlsplit(settings.ORCA.public_url).hostname
    return bool(preview_at(host) or (is_under_domain and not is_orca))


def sign_in_address(preview_host: str, path: str) -> str:
    """Where a browser that came straight to a preview is likely to be signed in."""
    name, port = split_domain_port(preview_host)
    public = urlsplit(settings.ORCA.public_url)
    is_local = name.endswith(".localhost") and str(public.port or "") != port
    if public.netloc and not is_local:
        return settings.ORCA.public_url + path
    return f"http://localhost{f':{port}' if port else ''}{path}&{OR_BY_ADDRESS}"


def by_loopback_address(request: HttpRequest) -> str | None:
    """The second place to try: cookies of localhost are not those of 127.0.0.1."""
    path, (name, port) = request.get_full_path(), split_domain_port(request.get_host())
    if name != "localhost" or not path.endswith(f"&{OR_BY_ADDRESS}"):
        return None
    address = "[::1]" if ":" in settings.ORCA.bind_host else "127.0.0.1"
    return f"http://{address}{f':{port}' if port else ''}{path.removesuffix(f'&{OR_BY_ADDRESS}')}"
