"""What a sandbox may connect to.

A name must be on a list before it is even resolved, since a look-up carries data too. The address
that it then has must be public, unless the user has named that address themselves.
"""

import re
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from orca_web.platform.english import _

Address = IPv4Address | IPv6Address

CARD = "domain"  # the kind of request
MOST, LONGEST = 200, 2000  # entries of a repository, and characters typed for one
WEB_PORTS = {"http": 80, "https": 443}
NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z_][a-z0-9_-]{0,62}")
NAT64, UNICAST_V6 = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Some versions of Python take these for global. The last is where Azure serves a machine's data.
NOT_PUBLIC = [
    ip_network(each)
    for each in ("192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20", "168.63.129.16/32")
]


class Verdict(Enum):
    """On a name that no list had when it was asked for."""

    LISTED = auto()
    ONCE = auto()  # until the turn ends
    WAITING = auto()
    DENIED = auto()
    UNANSWERED = auto()
    UNASKED = auto()


@dataclass(frozen=True)
class Domain:
    """An entry of a list, or where a connection is to go. With no port, it means the web's two."""

    host: str  # a name in ASCII, `*.` and a name, or an address in its usual spelling
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def address(self) -> Address | None:
        return _address(self.host)

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or bool(self.address and self.address.is_loopback)

    @property
    def is_private(self) -> bool:
        """As far as can be told without resolving it."""
        if address := self.address:
            return not is_public(address)
        return self.host.rpartition(".")[2] == "localhost"

    @property
    def entry(self) -> "Domain":
        """What a user is asked to allow for it."""
        is_web = self.port in WEB_PORTS.values() and not self.is_loopback
        return Domain(self.host) if is_web else self

    def covers(self, wanted: "Domain") -> bool:
        if wanted.port not in ([self.port] if self.port else [None, *WEB_PORTS.values()]):
            return False
        if self.host.startswith("*."):
            return wanted.host.endswith(self.host[1:])
        return self.host == wanted.host or {self.host, wanted.host} <= LOCALHOST


LOCALHOST = {"localhost", "127.0.0.1", "::1"}
REGISTRIES = [
    Domain(host)
    for hosts in (
        "pypi.org files.pythonhosted.org",
        "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io nodejs.org",
        "crates.io index.crates.io static.crates.io static.rust-lang.org",
        "proxy.golang.org sum.golang.org",
        "rubygems.org index.rubygems.org",
        "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org",
        "services.gradle.org api.nuget.org globalcdn.nuget.org",
        "packagist.org repo.packagist.org",
        "conda.anaconda.org repo.anaconda.com",
        "repo.hex.pm builds.hex.pm pub.dev hackage.haskell.org cloud.r-project.org",
    )
    for host in hosts.split()
]


def covered(wanted: Domain, entries: Iterable[Domain]) -> bool:
    return any(each.covers(wanted) for each in entries)


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.ipv4_mapped:
            return is_public(address.ipv4_mapped)
        if address not in UNICAST_V6:
            return False
    special = address.is_multicast or any(address in each for each in NOT_PUBLIC)
    return address.is_global and not special


def may_connect(address: str, port: int | None, named: Iterable[Domain]) -> bool:
    """To what an allowed name was resolved to. Only an entry for the address itself counts."""
    found = _address(address)
    return bool(found and (is_public(found) or covered(Domain(str(found), port), named)))


def destination(authority: str, usual_port: int | None = None) -> Domain:
    """Of `host:port` as a program sent it. Raises ValueError."""
    parts = urlsplit(f"//{authority}")
    port = usual_port if parts.port is None else parts.port
    if not port or parts.netloc != authority or "@" in authority:
        raise ValueError(authority)
    return Domain(_host(parts.hostname or ""), port)


def of_urls(urls: Iterable[str]) -> list[Domain]:
    """Leaves out whatever is not a web address."""
    found = []
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(url.strip())
            if usual := WEB_PORTS.get(parts.scheme.replace("ws", "http")):
                found.append(destination(parts.netloc.rpartition("@")[2], usual))
    return found


def parse(typed: str) -> Domain:
    """An entry as people write it. Raises a ValueError whose words follow the entry."""
    text = typed.strip()
    if re.fullmatch(r"[\d.]+/\d+|[\da-f]*:[\da-f]*:[\da-f:]*/\d+", text, re.I):
        raise ValueError(_("is a range. Name each address."))
    try:
        if len(text) > LONGEST or not text.isprintable():
            raise ValueError(text)
        text = f"[{text}]" if ":" in text and _address(text) else text
        parts = urlsplit(text if "://" in text else f"//{text}")
        written = parts.hostname or ""
        below = re.match(r"\*?\.", written)
        entry = Domain(_host(written[below.end() if below else 0 :]), parts.port)
        if parts.port == 0 or (below and entry.address):
            raise ValueError(text)
    except ValueError:
        raise ValueError(_("is not like example.com, *.example.com or example.com:8443.")) from None
    if below:
        if "." not in entry.host:
            raise ValueError(_("would allow too much. Name a domain, as in *.example.com."))
        return Domain(f"*.{entry.host}", entry.port)
    if entry.address and entry.address.is_unspecified:
        raise ValueError(_("is no machine's address. For this one, write localhost and a port."))
    if entry.is_loopback and not entry.port:
        raise ValueError(_("needs a port, as in localhost:5432."))
    return entry


def checked_list(given: object) -> list[str]:
    """As it is stored. Raises a ValueError whose words follow the setting's name."""
    if not isinstance(given, list) or len(given) > MOST:
        raise ValueError(_("must list up to %(n)d domains.") % {"n": MOST})
    entries = []
    for typed in filter(str.strip, map(str, given)):
        try:
            entries.append(str(parse(typed)))
        except ValueError as error:
            shown = re.sub(r"[^/]*@", "", typed.strip()[:LONGEST])[:80]  # without a password
            words = {"entry": repr(shown), "problem": error}
            raise ValueError(_("has %(entry)s, which %(problem)s") % words) from None
    return list(dict.fromkeys(entries))


def read_list(stored: Iterable[str]) -> list[Domain]:
    """The admin can store anything, and what is no entry allows nothing."""
    entries = []
    for each in stored:
        with suppress(ValueError):
            entries.append(parse(str(each)))
    return entries


def merged(shown: Collection[str], typed: list[str], stored: list[str]) -> list[str]:
    """A card, or another user, may have changed the list since the form was drawn."""
    kept = [each for each in typed if each in stored or each not in shown]
    return kept + [each for each in stored if each not in shown]


def still_refused(refused: Iterable[str], allowed: Iterable[str]) -> list[str]:
    entries = read_list(allowed)
    return [str(each) for each in read_list(refused) if not covered(each, entries)]


def _host(written: str) -> str:
    if not written.isascii():
        import idna  # its tables are large

        written = idna.encode(written, uts46=True).decode()
    name = written.lower().removesuffix(".")
    if address := _address(name):
        return str(address)
    if not NAME.fullmatch(name):
        raise ValueError(written)
    return name


def _address(host: str) -> Address | None:
    """A resolver also takes 127.1, 0x7f000001 and ::ffff:127.0.0.1 for 127.0.0.1."""
    with suppress(ValueError, OSError):
        if re.fullmatch(r"\d[\da-fx.]*", host):
            return IPv4Address(socket.inet_aton(host))
        if ":" in host and "%" not in host:
            address = ip_address(host)
            return getattr(address, "ipv4_mapped", None) or address
    return None
