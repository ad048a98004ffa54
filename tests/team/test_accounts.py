import logging
from io import StringIO

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import OperationalError
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from orca_web.platform.logs import RedactingFormatter
from sessions_app.access import Access
from sessions_app.models import Operation, Worker
from sessions_app.providers import events
from sessions_app.queries import search
from tests.support import records
from tests.support.manual import DOCS
from tests.team.full_repository import SECRET, every_row


def post(client, route, **body):
    return client.post(f"/api/v1{route}", body, "application/json")


def bearing(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def test_a_token_is_shown_once_stored_nowhere_and_takes_its_sessions_with_it(person):
    client = person("view").client
    made = post(client, "/tokens", name="CI", op_id="once").json()
    assert post(client, "/tokens", name="CI", op_id="once").json() == made | {"token": None}
    assert made["token"] not in str(every_row())
    assert bearing(made["token"]).get("/api/v1/me").json()["user"] == "view"
    for name, code in (("CI", "name_taken"), ("start-up", "name_taken"), (" ", "bad_name")):
        assert post(client, "/tokens", name=name).json()["code"] == code

    browser = Client()
    browser.get("/login", {"token": made["token"]})
    assert browser.get("/api/v1/me").status_code == 200
    assert client.delete(f"/api/v1/tokens/{made['id']}").status_code == 200
    statuses = [c.get("/api/v1/me").status_code for c in (bearing(made["token"]), browser, client)]
    assert statuses == [401, 401, 200]


def test_an_added_user_signs_in_sets_a_password_and_is_not_the_owner(db):
    printed = StringIO()
    call_command("adduser", "newcomer", stdout=printed)
    assert list(User.objects.order_by("id").values_list("username", "is_staff")) == [
        ("owner", True),
        ("newcomer", False),
    ]
    with pytest.raises(CommandError, match="already exists"):
        call_command("adduser", "newcomer")

    browser = Client()
    assert (
        "You have no repository yet"
        in browser.get("/login", {"token": printed.getvalue()}, follow=True).text
    )
    for password, words in (("short", "too short"), ("a long enough one", "password is set")):
        fields = {"new_password1": password, "new_password2": password}
        assert words in browser.post("/dialogs/account/password", fields).text
    assert bearing(printed.getvalue().strip()).get("/api/v1/me").status_code == 401
    assert "old_password" in browser.get("/dialogs/account/password").text
    assert Client().login(username="newcomer", password="a long enough one")


def test_the_ledger_says_who_made_a_member_and_who_sent_a_message(full_repo, person):
    staff, outsider = person("staff").client, person("outsider").client
    route, send = (
        f"/repos/{full_repo.repository.id}/members",
        f"/chats/{full_repo.chat.id}/messages",
    )
    assert post(staff, route, user="nobody", role="view").json()["code"] == "unknown_user"
    statuses = []
    for role in ("view", "operate", None):
        post(staff, route, user="outsider", role=role)
        statuses.append(post(outsider, send, text="Hello").status_code)
    assert statuses == [403, 200, 404]
    ledger = Operation.objects.exclude(user__username="owner").order_by("id")
    assert [(each.user.username, each.kind, each.answer.get("role")) for each in ledger] == [
        ("staff", "set_member", "view"),
        ("staff", "set_member", "operate"),
        ("outsider", "send_message", None),
        ("staff", "set_member", None),
    ]


def test_hidden_hits_do_not_use_up_the_limit(full_repo, person):
    access = Access.of(person("view").user)
    claim = records.make_ready(records.make_chat())
    records.begin_turn(claim, SECRET)
    records.hear(claim, *(events.TextFinished(str(n), "assistant", SECRET) for n in range(5)))
    assert [hit.item.chat_id for hit in search.search(access, SECRET, 1)] == [full_repo.chat.id]


def test_metrics_take_a_token_and_are_those_of_the_docs(full_repo, person):
    token = post(person("outsider").client, "/tokens", name="Prometheus").json()["token"]

    def scraped():
        families = text_string_to_metric_families(bearing(token).get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    assert Client().get("/metrics").status_code == 401
    samples = scraped()
    assert samples["orca_host_up", "laptop"] == samples["orca_providers", "laptop", "live"] == 1
    assert samples["orca_chats", "needs_input"] == samples["orca_messages", "queued"] == 1
    assert samples["orca_review_jobs", "applied"] == 2
    documented = (DOCS / "deploy.md").read_text().split("| `orca_")[1:]
    assert {key[0] for key in samples} == {f"orca_{row.partition('`')[0]}" for row in documented}
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")
    assert scraped()["orca_host_up", "laptop"] == 0


def test_a_fault_in_a_request_is_logged_with_its_chat_and_operation(full_repo, person, monkeypatch):
    handler = logging.StreamHandler(StringIO())
    handler.setFormatter(RedactingFormatter(settings.LOGGING["formatters"]["line"]["format"]))
    monkeypatch.setattr(logging.root, "handlers", [handler])
    monkeypatch.setattr("sessions_app.actions.chats.messages.enqueue", lambda *_: 1 / 0)
    post(person("operate").client, f"/chats/{full_repo.chat.id}/messages", text="Hi", op_id="mine")
    assert f"chat={full_repo.chat.id} op=mine: Internal Server Error" in handler.stream.getvalue()


def test_a_database_that_is_down_is_a_refusal_and_no_fault(person, monkeypatch):
    def down(*_):
        raise OperationalError("the server is starting up")

    client = person("view").client
    monkeypatch.setattr("orca_web.access.tokens.find_token", down)
    monkeypatch.setattr("sessions_app.web.shell.feed.repositories", down)
    for response in (bearing("any").get("/api/v1/me"), client.get("/")):
        assert (response.status_code, "starting up" in response.text) == (503, True)


def test_added_staff_can_read_the_ledger_and_a_second_link_replaces_the_first(db):
    browser, links = Client(), [StringIO(), StringIO()]
    call_command("adduser", "lead", "--staff", stdout=links[0])
    browser.get("/login", {"token": links[0].getvalue()})
    assert browser.get("/admin/sessions_app/operation/").status_code == 200
    call_command("adduser", "lead", "--again", stdout=links[1])
    assert browser.get("/api/v1/me").status_code == 401
    assert bearing(links[1].getvalue().strip()).get("/api/v1/me").json()["staff"]


def test_only_staff_are_shown_an_agents_command_line(person):
    for role, shown in (("view", False), ("staff", True)):
        agents = person(role).client.get("/api/v1/agents").json()["agents"]
        assert any(agent["command"] or agent["arguments"] for agent in agents) == shown
