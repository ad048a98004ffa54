"""Real pip and npm in a real sandbox, and what it gets of the user's own settings."""

import os
import ssl
import tomllib
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sessions_app.actions.worktrees.commands import change_repository
from sessions_app.runtime.sandbox.indexes import Indexes
from tests.runtime.worker_host import WorkerHost
from tests.sandbox.git_support import Inside
from tests.sandbox.network_support import resolved
from tests.support.providers.puppet import Puppets
from tests.support.registry import GREETING, PACKAGE, WHEEL, Registry

__all__ = ["resolved"]


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def host(transactional_db, redis_server, tmp_path, resolved):
    with closing(Puppets()) as puppets, closing(WorkerHost(tmp_path, puppets)) as host:
        (host.folder / "work").mkdir()
        yield host


def certified(name: str, certificate: Path, key: Path) -> ssl.SSLContext:
    secret, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), timedelta(days=1)
    draft = x509.CertificateBuilder(subject, subject, secret.public_key(), 1, now - day, now + day)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    certificate.write_bytes(draft.sign(secret, SHA256()).public_bytes(Encoding.PEM))
    key.write_bytes(secret.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls


def test_pip_and_npm_install_from_the_users_own_index_without_its_password(host):
    home, work = host.folder / "home", host.folder / "work"
    authority = write(home / "certificates/own.pem", "")
    with Registry(certified("index.test", authority, home / "key.pem")) as registry:
        index = f"//index.test:{registry.port}"
        # All three, in place of any that this machine has.
        names = ("index-url", "extra-index-url", "find-links")
        settings = [f"{name} = https://me:secret@{index[2:]}/simple" for name in names]
        write(home / ".pip/pip.conf", "\n".join(["[global]", *settings, f"cert = {authority}"]))
        token = f"{index}/npm/:_authToken=secret"
        write(home / ".npmrc", f"registry=https:{index}/npm/\n{token}\ncafile={authority}")
        users = host.config.user_environment | {
            "NODE_EXTRA_CA_CERTS": str(
                write(home / "both.pem", f"secret\n{authority.read_text()}")
            ),
            "HTTPS_PROXY": f"http://me:secret@{registry.domain}",
            "NO_PROXY": ".test",
        }
        host.config = replace(host.config, user_environment=users)
        with closing(Inside(host, work)) as inside:
            inside.start()
            inside(f"python3 -m pip install --disable-pip-version-check --target . {PACKAGE}")
            inside(f"echo {{}} > package.json; npm install --no-audit --fetch-retries 0 {PACKAGE}")
            assert inside(f"""node -p 'require("{PACKAGE}").greet()'""") == GREETING
            assert GREETING in (work / "tiny_greeting.py").read_text()
            assert inside("cat $NODE_EXTRA_CA_CERTS") == authority.read_text().strip()
            assert "secret" not in inside("env; cat ~/.npmrc ~/.pip/pip.conf")
    assert f"/files/{WHEEL}" in registry.paths
    assert not [headers for _path, headers in registry.requests if "Authorization" in headers]


def test_a_named_port_is_bridged_in_until_it_is_taken_off_the_list(host):
    with Registry() as server, closing(Inside(host, host.folder / "work")) as inside:
        fetch = f"curl -sS {server.url}"
        inside.start()
        for allowed, status in [([], 7), ([server.domain], 0), ([], 7)]:
            change_repository(host.requester, host.repository.id, {"allowed_domains": allowed})
            inside._context.networks.follow_lists()
            assert inside.tries(fetch)[0] == status
        assert server.paths == ["/"]
        assert "does not allow b.test" in inside("curl -sS http://b.test")
    host.repository.refresh_from_db()
    assert host.repository.refused_domains == ["b.test"]


def test_only_listed_settings_get_in_and_never_from_the_worktree(tmp_path):
    home, scratch = tmp_path / "home", tmp_path
    uv = """publish-url = "https://up.test"\n[pip]\nindex-url = "https://me:secret@a.test/s"\n
        [[index]]\nname = "own"\nurl = "https://b.test:8443/s?token=secret"\ndefault = true"""
    write(home / "config/uv/uv.toml", uv)
    write(home / "config/pip/pip.conf", "no section, secret")
    (home / ".npmrc").symlink_to(write(tmp_path / "work/npmrc", "registry=https://agent.test"))
    users = {"HOME": str(home), "XDG_CONFIG_HOME": str(home / "config"), "PATH": os.defpath}
    users |= {"UV_INDEX": "own=https://secret@c.test/s", "UV_INDEX_OWN_PASSWORD": "secret"}
    users |= {"GOPROXY": "https://me:se,cret@d.test|https://e.test,direct"}
    indexes = Indexes.of(users, [tmp_path / "work"])
    assert indexes.variables == {
        "UV_INDEX": "own=https://c.test/s",
        "GOPROXY": "https://d.test|https://e.test,direct",
    }
    named = {str(each.entry) for each in indexes.domains if each.host.endswith(".test")}
    assert named == {"a.test", "b.test:8443", "c.test", "d.test", "e.test"}
    mounts = [each for each in indexes.mounts(scratch) if each.place.is_relative_to(home)]
    texts = {each.place.name: each.source.read_text() for each in mounts}
    assert tomllib.loads(texts.pop("uv.toml")) == {
        "pip": {"index-url": "https://a.test/s"},
        "index": [{"name": "own", "url": "https://b.test:8443/s", "default": True}],
    }
    assert texts == {"pip.conf": ""}
