import runpy
import socket
from types import SimpleNamespace

import psutil
import pytest
from django.http.request import validate_host

import orca_web.settings
from orca_web.platform.allowed_hosts import allowed_hosts
from orca_web.platform.config import ConfigError

PUBLIC_URL = "https://orca.example.com"


@pytest.fixture
def settings_with(monkeypatch, tmp_path):
    def load(folder="data", **environment):
        monkeypatch.setenv("ORCA_DATA_DIR", str(tmp_path / folder))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(orca_web.settings.__file__)

    return load


@pytest.fixture
def machine(monkeypatch):
    addresses = [
        SimpleNamespace(family=socket.AF_INET, address="192.0.2.7"),
        SimpleNamespace(family=socket.AF_INET6, address="fe80::7%eth0"),
    ]
    monkeypatch.setattr(socket, "gethostname", lambda: "Desk.lan")
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"eth0": addresses})


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]", "192.0.2.9"])
def test_loopback_and_the_bound_address_are_allowed(name):
    assert validate_host(name, allowed_hosts("192.0.2.9", ""))


@pytest.mark.parametrize("name", ["desk.lan", "desk", "desk.local", "192.0.2.7", "[fe80::7]"])
def test_the_machine_is_allowed_only_when_bound_to_all_interfaces(machine, name):
    assert validate_host(name, allowed_hosts("0.0.0.0", ""))
    assert not validate_host(name, allowed_hosts("127.0.0.1", ""))


def test_binding_to_all_interfaces_allows_no_other_name(machine):
    assert not validate_host("example.com", allowed_hosts("::", ""))


def test_cookie_names_differ_between_data_folders(settings_with):
    one, other, one_again = settings_with("one"), settings_with("other"), settings_with("one")
    for name in ("SESSION_COOKIE_NAME", "CSRF_COOKIE_NAME"):
        assert one[name] == one_again[name] != other[name]


def test_cookies_work_over_a_plain_public_url(settings_with):
    loaded = settings_with(ORCA_PUBLIC_URL="http://orca.example.com")
    assert not loaded["SESSION_COOKIE_SECURE"]
    assert not loaded["CSRF_COOKIE_SECURE"]


@pytest.mark.parametrize("forwarded_host", ["orca.example.com", "127.0.0.1:8000"])
def test_signing_in_behind_a_tls_proxy(settings_with, settings, visitor, token, forwarded_host):
    for name, value in settings_with(ORCA_PUBLIC_URL=PUBLIC_URL).items():
        if name == "ALLOWED_HOSTS" or name.startswith(("CSRF_", "SESSION_")):
            setattr(settings, name, value)
    headers = {"Host": forwarded_host, "Origin": PUBLIC_URL}
    csrf_token = str(visitor.get("/login", headers=headers).context["csrf_token"])

    form = {"token": token, "csrfmiddlewaretoken": csrf_token}
    response = visitor.post("/login", form, headers=headers)

    assert response.url == "/"
    assert [cookie["secure"] for cookie in response.cookies.values()] == [True] * 3


def test_a_preview_domain_gives_cookies_names_that_no_sibling_can_plant(settings_with):
    before = settings_with(ORCA_PUBLIC_URL=PUBLIC_URL)
    loaded = settings_with(ORCA_PREVIEW_DOMAIN="*.Preview.example.com")
    assert loaded["ORCA"].preview_domain == "preview.example.com"
    for name in ("SESSION_COOKIE_NAME", "CSRF_COOKIE_NAME"):
        assert loaded[name] == f"__Host-{before[name]}"
    with pytest.raises(ConfigError, match="ORCA_PREVIEW_DOMAIN must be a domain name alone"):
        settings_with(ORCA_PREVIEW_DOMAIN="https://preview.example.com")
