"""Which connections go through a proxy of the user's own, by the variables that curl reads."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_network
from urllib.parse import SplitResult, urlsplit

from orca_web.platform.english import _
from sessions_app.rules.domains import Domain


def upstream_for(wanted: Domain, plain: bool, users: Mapping[str, str]) -> SplitResult | None:
    """Raises ValueError, in words that hold no password, for a proxy that we cannot use."""

    def value(name: str) -> str:
        return users.get(name, users.get(name.upper(), "")).strip()

    url = value("http_proxy" if plain or wanted.port == 80 else "https_proxy") or value("all_proxy")
    exempt = value("no_proxy").lower().replace(",", " ").split()
    if not url or wanted.is_loopback or any(_exempts(each, wanted) for each in exempt):
        return None
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname and parts.port != 0:
            return parts
    raise ValueError(_("The user's own proxy must have an address like http://host:port."))


def _exempts(entry: str, wanted: Domain) -> bool:
    if address := wanted.address:
        with suppress(ValueError):
            return address in ip_network(entry.strip("[]"), strict=False)
    name = entry.removesuffix(f":{wanted.port}").strip("*.[]")
    return entry == "*" or f".{wanted.host}".endswith(f".{name}")
