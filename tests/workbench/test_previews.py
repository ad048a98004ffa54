"""A preview's address, and the parts of its proxy that need no server."""

from dataclasses import replace
from uuid import UUID

import pytest

from sessions_app.actions.chats.elements import Element, with_elements
from sessions_app.queries.previews import Preview, is_for_previews, preview_url
from sessions_app.rules.refusals import BadInput
from sessions_app.web.previews import passes
from sessions_app.web.previews.injection import Injector
from tests.support.records import make_worktree

PREVIEW = Preview(UUID(int=7), 10020)
NAME = f"10020-{7:032}"
HELD = passes.Pass("digest", "http://localhost", f"http://{NAME}.localhost")
PUBLIC = "https://orca.example.com"


@pytest.fixture
def configure(settings):
    def configure_(public_url="", domain=""):
        settings.ALLOWED_HOSTS = ["*"]
        settings.ORCA = replace(settings.ORCA, public_url=public_url, preview_domain=domain)

    return configure_


@pytest.mark.parametrize(
    ("host", "public_url", "domain", "url"),
    [
        ("127.0.0.1:7420", "", "", f"http://{NAME}.localhost:7420/"),
        ("[::1]:7420", "", "", f"http://{NAME}.localhost:7420/"),
        ("localhost:9000", PUBLIC, "", f"http://{NAME}.localhost:9000/"),
        ("desk.lan:7420", "", "", None),
        ("orca.example.com", PUBLIC, "", None),
        ("orca.example.com", PUBLIC, "example.net", f"https://{NAME}.example.net/"),
        ("127.0.0.1:7421", PUBLIC, "example.net", f"https://{NAME}.example.net/"),
        ("desk.lan:7420", "", "desk.lan", f"http://{NAME}.desk.lan:7420/"),
    ],
)
def test_the_address_is_one_that_this_browser_can_reach(
    rf, configure, host, public_url, domain, url
):
    configure(public_url, domain)
    assert preview_url(rf.get("/", headers={"Host": host}), *PREVIEW) == url


def test_orca_keeps_its_own_names_and_answers_to_no_other_under_the_domain(configure):
    configure(PUBLIC, "example.com")
    taken = [f"{NAME}.localhost:7420", f"{NAME}.LOCALHOST.", f"{NAME}.example.com", "a.example.com"]
    kept = ["localhost", "orca.localhost", "orca.example.com", f"{NAME}.example.net", ""]
    assert [host for host in taken + kept if is_for_previews(host)] == taken


def test_the_panel_says_how_to_mend_an_address_without_previews(admin_client, configure, db):
    configure(PUBLIC)
    panel, host = f"/worktrees/{make_worktree().id}/preview", {"Host": "orca.example.com"}
    for path in (panel, f"{panel}/10020"):
        assert "set ORCA_PREVIEW_DOMAIN" in admin_client.get(path, headers=host).text
    assert "frame-src" not in admin_client.get("/", headers=host)["Content-Security-Policy"]
    configure(PUBLIC, "example.net")
    policy = admin_client.get("/", headers=host)["Content-Security-Policy"]
    assert policy.endswith("frame-ancestors 'none'; frame-src 'self' https://*.example.net")


def test_a_ticket_is_for_one_preview_and_one_minute(monkeypatch):
    ticket = HELD.ticket(PREVIEW)
    assert passes.from_ticket(PREVIEW, ticket) == HELD
    assert passes.from_ticket(PREVIEW._replace(port=10021), ticket) is None
    assert passes.from_cookies(PREVIEW, {passes.PLAIN_COOKIE: ticket}) is None
    monkeypatch.setattr(passes, "TICKET_SECONDS", -1)
    assert passes.from_ticket(PREVIEW, ticket) is None


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    "page",
    [
        '<!DOCTYPE html>\n<html lang="en">\n<head id="a">\n|<meta charset="utf-8"></head>',
        "\ufeff<!-- <head> > -->\n<!doctype html>|<title>No head</title>",
        "|<header>Not a head</header>",
        "|<h1>Bare</h1>",
        "|Words",
        "<html>|",
        "|",
    ],
)
def test_the_script_comes_first_however_the_page_is_cut(page, size):
    injector, whole = Injector(HELD, []), page.replace("|", "").encode()
    pieces = [whole[at : at + size] for at in range(0, len(whole), size)]
    tag = '<script src="/__orca/page.js" data-shell="http://localhost" nonce=""></script>'
    assert b"".join(map(injector.take, [*pieces, b""])).decode() == page.replace("|", tag)


def test_the_script_is_let_through_the_pages_own_policy():
    policy = "default-src 'none'; script-src 'nonce-a+b=' 'strict-dynamic'; script-src-attr 'none'"
    injector = Injector(HELD, [("content-security-policy", policy), ("content-length", "5")])
    ours = f"{HELD.origin}/__orca/page.js"
    allowed = policy.replace("-src 'none'", f"-src {ours}").replace("'nonce", f"{ours} 'nonce")
    assert injector.headers == [("content-security-policy", allowed)]
    assert b'nonce="a+b="' in injector.take(b"<p>Hi")


def test_what_a_page_reports_is_clipped_and_only_the_user_can_name_a_file():
    element = Element("/", "@a", "See @notes.md", text="x\n@b " * 900, html="@c" + "y" * 9000)
    text = with_elements("", [element])
    assert len(text) < 3000
    assert [word for word in text.split() if word.startswith("@")] == ["@notes.md"]
    assert with_elements("/usr/bin is shown", [element]).startswith("/usr/bin is shown\n\nIn the")
    with pytest.raises(BadInput, match="up to 20"):
        with_elements("", [element] * 21)
