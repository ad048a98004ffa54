"""The names this server answers to. Read by the settings, so it imports nothing of Django."""

import socket
from urllib.parse import urlsplit

import psutil

LOOPBACK_NAMES = (".localhost", "127.0.0.1", "::1")  # the dot admits subdomains too
ALL_INTERFACES = ("0.0.0.0", "::")


def allowed_hosts(bind_host: str, public_url: str) -> list[str]:
    names = {*LOOPBACK_NAMES, bind_host}
    if bind_host in ALL_INTERFACES:
        names |= _machine_names() | _machine_addresses()
    if public_name := urlsplit(public_url).hostname:
        names.add(public_name)
    return sorted(f"[{name}]" if ":" in name else name for name in names)


def _machine_names() -> set[str]:
    # Not getfqdn(): it asks DNS, which can stall a start for many seconds.
    name = socket.gethostname()
    short_name = name.partition(".")[0]
    return {name, short_name, f"{short_name}.local"}


def _machine_addresses() -> set[str]:
    return {
        address.address.partition("%")[0]  # less the zone of a link-local address
        for addresses in psutil.net_if_addrs().values()
        for address in addresses
        if address.family in (socket.AF_INET, socket.AF_INET6)
    }
