"""The user's own package indexes and certificates, as a sandbox gets them: with no secret.

Their files of settings are written anew, with only the settings that are listed here.
"""

import configparser
import json
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sessions_app.processes.sandbox import SYSTEM
from sessions_app.providers.files import users_home
from sessions_app.rules.domains import Domain, of_urls
from sessions_app.rules.sandbox import Mount

INDEX_VARIABLES = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|FIND_LINKS|TRUSTED_HOST)|(?i:npm_config_(@.+:)?registry)"
    r"|UV_((DEFAULT_|EXTRA_)?INDEX(_URL|_STRATEGY)?|FIND_LINKS|NATIVE_TLS|INSECURE_HOST)"
    r"|YARN_(NPM_)?REGISTRY(_SERVER)?|(COREPACK_NPM|BUN_CONFIG)_REGISTRY"
    r"|GO(PROXY|SUMDB|NOSUMDB|NOPROXY|PRIVATE)"
)
CERTIFICATE_VARIABLES = re.compile(
    r"(NIX_)?SSL_CERT_FILE|SSL_CERT_DIR|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL|AWS)_CA_BUNDLE|PIP_CERT"
    r"|(GIT_SSL|CARGO_HTTP)_CAINFO|(?i:npm_config_cafile)|DENO_CERT|CODEX_CA_CERTIFICATE"
)
PIP_SETTINGS = re.compile(
    r"(extra-)?index-url|find-links|no-index|trusted-host|cert|(default-)?timeout|retries"
    r"|(only|no|prefer)-binary|require-(virtualenv|hashes)|break-system-packages"
    r"|disable-pip-version-check|uploaded-prior-to"
)
NPM_SETTINGS = re.compile(
    r"(@[^:]+:)?registry|cafile|strict-ssl|ignore-scripts|save-(exact|prefix)|legacy-peer-deps"
    r"|before|min(imum)?-release-age|omit-lockfile-registry-resolved|audit|fund|update-notifier"
    r"|nodedir"
)
UV_SETTINGS = re.compile(
    r"pip|index|(extra-)?index-url|index-strategy|find-links|no-index|native-tls|exclude-newer"
    r"|allow-insecure-host|no-build|name|url|default|explicit|format"
)
CERTIFICATES, LARGEST_BUNDLE = Path("/run/certificates"), 10_000_000
PEM = re.compile(rb"-----BEGIN [A-Z ]*CERTIFICATE-----[^-]+-----END [A-Z ]*CERTIFICATE-----")
URL = re.compile(r"\b(https?://)(?:[^/\s]*@)?([^\s?#,|\"']+)(?:[?#][^\s,|\"']*)?", re.I)


@dataclass
class Indexes:
    variables: dict[str, str] = field(default_factory=dict)
    domains: list[Domain] = field(default_factory=list)
    _files: dict[Path, str] = field(default_factory=dict)  # their texts, by their places
    _certificates: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, users: Mapping[str, str], untrusted: Collection[Path]) -> "Indexes":
        """A file that lies in one of those folders may be an agent's word, and not the user's."""
        found, home = cls(), users_home(users)
        for name, value in users.items():
            if INDEX_VARIABLES.fullmatch(name):
                found.variables[name] = found._without_secrets(value)
        found.variables |= found.certificates_of(users, home)
        for source, place, rewrite in _settings(users, home):
            with suppress(OSError):
                if source.is_file() and not any(map(source.resolve().is_relative_to, untrusted)):
                    found._add_file(source.read_text(errors="replace"), place, rewrite, home)
        return found

    def certificates_of(self, variables: Mapping[str, str], home: Path) -> dict[str, str]:
        """Those variables that name any, as they must be inside. `mounts` then has the files."""
        return {
            name: ":".join(self._certificate(each, home) for each in value.split(":"))
            for name, value in variables.items()
            if value and CERTIFICATE_VARIABLES.fullmatch(name)
        }

    def mounts(self, scratch: Path) -> list[Mount]:
        mounts = []
        if self._certificates:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            mounts.append(Mount(folder, CERTIFICATES))
            for number, source in enumerate(self._certificates):
                _copy_certificates(source, folder / f"{number}{source.suffix}")
        for place, text in self._files.items():
            with tempfile.NamedTemporaryFile("w", dir=scratch, delete=False) as copy:
                copy.write(text)
            mounts.append(Mount(Path(copy.name), place, writable=not _is_of_system(place)))
        return mounts

    def _add_file(self, text: str, place: Path, rewrite: Callable[[str], str], home: Path) -> None:
        try:
            text = self._without_secrets(rewrite(text))
        except (ValueError, configparser.Error):
            text = ""
        self._files[place] = re.sub(
            r"(?m)^((?:cert|cafile) ?= ?)(.+)", lambda m: m[1] + self._certificate(m[2], home), text
        )

    def _without_secrets(self, text: str) -> str:
        text = URL.sub(r"\1\2", text)
        self.domains += of_urls(each[0] for each in URL.finditer(text))
        return text

    def _certificate(self, written: str, home: Path) -> str:
        """Returns its path inside."""
        path = Path(re.sub(r"^~(?=/)", lambda _: str(home), written.strip("\"'")))
        if not (path.is_absolute() and os.access(path, os.R_OK)):
            return written
        path = path.resolve()
        if _is_of_system(path):
            return str(path)
        if path not in self._certificates:
            self._certificates.append(path)
        return f"{CERTIFICATES}/{self._certificates.index(path)}{path.suffix}"


def _copy_certificates(source: Path, copy: Path) -> None:
    """And nothing else: a file may hold a key too, or be a link that an agent has made."""
    files = {source: copy}
    with suppress(OSError):
        if source.is_dir():
            copy.mkdir()
            files = {each: copy / each.name for each in source.glob("*.[0-9]")}  # as OpenSSL looks
    for file, place in files.items():
        with suppress(OSError):
            if file.is_file() and file.stat().st_size < LARGEST_BUNDLE:
                place.write_bytes(b"".join(each + b"\n" for each in PEM.findall(file.read_bytes())))


def index_urls(variables: Mapping[str, str]) -> list[str]:
    values = (value for name, value in variables.items() if INDEX_VARIABLES.fullmatch(name))
    return [each[0] for value in values for each in URL.finditer(value)]


def _is_of_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM))


def _settings(
    users: Mapping[str, str], home: Path
) -> Iterator[tuple[Path, Path, Callable[[str], str]]]:
    """Each file, its place inside, and its reader. A later one for the same place wins."""
    of_system = [("/etc/pip.conf", _pip), ("/etc/xdg/pip/pip.conf", _pip), ("/etc/npmrc", _npm)]
    of_system += [("/etc/uv/uv.toml", _uv), ("/etc/xdg/uv/uv.toml", _uv)]
    if node := shutil.which("node", path=users.get("PATH")):
        of_system.append((f"{Path(node).resolve().parent.parent}/etc/npmrc", _npm))
    for name, rewrite in of_system:
        yield Path(name), Path(name).resolve(), rewrite
    config = Path(users.get("XDG_CONFIG_HOME") or home / ".config")
    yield home / ".pip/pip.conf", home / ".pip/pip.conf", _pip
    for name, variable, rewrite in [
        ("pip/pip.conf", "PIP_CONFIG_FILE", _pip),
        ("uv/uv.toml", "UV_CONFIG_FILE", _uv),
    ]:
        for folder in dict.fromkeys([home / ".config", config]):  # OpenCode keeps the variable
            yield Path(users.get(variable) or config / name), folder / name, rewrite
    npmrc = users.get("NPM_CONFIG_USERCONFIG") or users.get("npm_config_userconfig")
    yield Path(npmrc or home / ".npmrc"), home / ".npmrc", _npm


def _pip(text: str) -> str:
    settings, lines = configparser.RawConfigParser(), []
    settings.read_string(text)
    for section in settings.sections():
        lines.append(f"[{section}]\n")
        for name, value in settings.items(section):
            if PIP_SETTINGS.fullmatch(name.replace("_", "-")):
                lines.append(f"{name} = {' '.join(value.split())}\n")
    return "".join(lines)


def _npm(text: str) -> str:
    settings = (map(str.strip, line.partition("=")) for line in text.splitlines())
    kept = (f"{name}={value}\n" for name, _, value in settings if NPM_SETTINGS.fullmatch(name))
    return "".join(line for line in kept if "${" not in line)  # the variable is not there


def _uv(text: str) -> str:
    def pairs(table: dict[str, object]) -> list[str]:
        return [f"{n} = {written(value)}" for n, value in table.items() if UV_SETTINGS.fullmatch(n)]

    def written(value: object) -> str:
        if isinstance(value, dict):
            return f"{{ {', '.join(pairs(value))} }}"
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        return json.dumps(value, default=str, ensure_ascii=False)

    return "\n".join([*pairs(tomllib.loads(text)), ""])
