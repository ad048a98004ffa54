"""Every route is tried, so that a new one cannot forget the shape of a refusal."""

import re
from uuid import UUID, uuid4

import pytest
from django.db import connection

from orca_web.platform import disk
from orca_web.urls import api as ninja
from sessions_app.models import Message, Operation
from sessions_app.providers import events
from tests.api.refusals import refusal_of
from tests.support import records

UNSTORABLE = ["a\0b", "a\ud800b"]


def routes(*methods):
    """Apart from uploads, whose bodies are no JSON."""
    paths = ninja.get_openapi_schema(path_prefix="/")["paths"]
    return [
        (method.upper(), route)
        for route, operations in paths.items()
        for method, described in operations.items()
        if method.upper() in methods and "multipart/form-data" not in str(described)
    ]


@pytest.fixture
def filled(chat):
    """Puts the ids of real rows into a route."""
    claim = records.make_ready(chat)
    records.hear(claim, events.Ready(can_steer=True))
    records.begin_turn(claim)
    records.hear(claim, events.RequestOpened("key", "plan", plan="Do it."))
    ids = {
        "name": "claude",
        "approval_id": uuid4(),
        "automation_id": uuid4(),
        "clone_id": uuid4(),
        "race_id": uuid4(),
        "receiver_id": uuid4(),
        "command_id": uuid4(),
        "terminal_id": uuid4(),
        "landing_id": uuid4(),
        "worker_id": uuid4(),
        "number": 1,
        "pid": 1,
        "review_id": uuid4(),
        "chat_id": chat.id,
        "message_id": records.send(chat).id,
        "request_id": chat.requests.get().id,
        "repository_id": chat.worktree.repository_id,
        "worktree_id": chat.worktree_id,
        "job_id": chat.worktree.jobs.create(kind="discard", state="done").id,
    }
    return lambda route: route.format(**ids)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"text": "\xff"}', 400),
        pytest.param(b"[" * 100_000, 400, id="deep"),
        (b"[]", 422),
        (b'"words"', 422),
        (b"7", 422),
        ({"op_id": 7}, 422),
        ({"misspelt": True}, 422),
        ({"\ud800": True}, 422),
        ({"x" * 10_000: True}, 422),
    ],
)
def test_a_malformed_body_is_refused_by_every_route(api, filled, body, status):
    before = Operation.objects.count()
    for method, route in routes("POST", "PATCH"):
        refusal = refusal_of(api.call(method, filled(route), body))
        assert refusal == (status, "invalid_request"), route
    assert Operation.objects.count() == before


@pytest.mark.parametrize("body", [{}, b"", {"text": 7}, {"text": None}, {"text": ["Hello"]}])
def test_a_missing_or_mistyped_field_is_refused(api, chat, body):
    response = api.call("POST", f"/chats/{chat.id}/messages", body)
    assert refusal_of(response) == (422, "invalid_request")
    assert ("text" if body != b"" else "body") in response.json()["message"]


@pytest.mark.parametrize("unknown", [str(UUID(int=7)), "7000000", "%00"])
def test_an_unknown_id_is_not_found_by_any_route(api, unknown):
    branches = {"branch": "a", "base": "main"}
    comment = {"path": "a", "line": 1, "code": "x", "text": "Why?"}
    entrants = [{"agent": "claude"}, {"agent": "codex"}]
    bodies = {
        ("POST", "/review-jobs/{review_id}"): {"command": "clear"},
        ("POST", "/repos/{repository_id}/members"): {"user": "owner", "role": "view"},
        ("POST", "/chats/{chat_id}/task"): {"command": "pause"},
        ("PATCH", "/repos/{repository_id}/review-settings"): {"overrides": {}},
        ("POST", "/chats/{chat_id}/messages"): {"text": "Hello"},
        ("POST", "/chats/{chat_id}/hand-over"): {"agent": "codex"},
        ("POST", "/repos/{repository_id}/races"): {"text": "Fix", "entrants": entrants},
        ("POST", "/races/{race_id}/keep"): {"chat": str(UUID(int=1))},
        ("POST", "/chats/{chat_id}/commands"): {"text": "ls"},
        ("PATCH", "/messages/{message_id}"): {"text": "Hello"},
        ("POST", "/messages/{message_id}/editing"): {"editor": str(UUID(int=1))},
        ("POST", "/requests/{request_id}/answer"): {"decision": "allow"},
        ("POST", "/repos/{repository_id}/worktrees"): {"name": "fix"},
        ("POST", "/repos/{repository_id}/approvals"): {"kind": "edits"},
        ("POST", "/repos/{repository_id}/work"): {"text": "Fix", "agent": "claude"},
        ("POST", "/repos/{repository_id}/imports"): {"agent": "claude", "conversation": "a"},
        ("POST", "/repos/{repository_id}/suggested-commands/accept"): {"digest": "a"},
        ("POST", "/repos/{repository_id}/suggested-commands/dismiss"): {"digest": "a"},
        ("POST", "/chats/{chat_id}/comments"): {"comments": [comment]},
        ("POST", "/worktrees/{worktree_id}/commit"): {"branch": "a", "message": "Fix"},
        ("POST", "/worktrees/{worktree_id}/discard"): {"branch": "a", "paths": ["a"]},
        ("POST", "/worktrees/{worktree_id}/when-done"): {"when_done": "check"},
        ("POST", "/worktrees/{worktree_id}/rename"): {"branch": "a", "name": "b"},
        ("POST", "/repos/{repository_id}/pull"): {"branch": "a"},
        ("POST", "/worktrees/{worktree_id}/push"): {"branch": "a"},
        ("POST", "/worktrees/{worktree_id}/update"): branches,
        ("POST", "/worktrees/{worktree_id}/begin-merge"): branches,
        ("POST", "/worktrees/{worktree_id}/merge"): branches,
        ("POST", "/worktrees/{worktree_id}/pull-request"): branches | {"title": "Fix"},
        ("POST", "/worktrees/{worktree_id}/pull-request/merge"): {"head": "a" * 40},
    }
    for method, route in routes("GET", "POST", "PATCH", "DELETE"):
        if "{" in route:
            body = bodies.get((method, route), {})
            response = api.call(method, re.sub(r"{.*?}", unknown, route), body)
            assert refusal_of(response) == (404, "not_found"), route


@pytest.mark.parametrize("route", ["/", "/nothing", "/chats/", "/../v2/chats"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_unknown_route_is_not_found(api, method, route):
    assert refusal_of(api.call(method, route)) == (404, "not_found")


def test_a_wrong_method_is_told_the_right_ones(api, chat):
    response = api.call("PUT", f"/chats/{chat.id}/messages")
    assert refusal_of(response) == (405, "method_not_allowed")
    assert set(response["Allow"].split(", ")) == {"GET", "POST"}
    assert "POST" in response.json()["message"]


@pytest.mark.parametrize(
    "route",
    [
        "/chats/{chat_id}/stop",
        "/chats/{chat_id}/start",
        "/chats/{chat_id}/dismiss-error",
        "/messages/{message_id}/withdraw",
        "/messages/{message_id}/send-now",
    ],
)
def test_a_body_of_optional_fields_may_be_left_out(api, filled, route):
    assert api.call("POST", filled(route)).status_code == 200


@pytest.mark.parametrize("text", UNSTORABLE, ids=ascii)
def test_prose_is_kept_with_its_unstorable_characters_replaced(api, filled, text):
    kept = "a\ufffdb"
    assert api.post(filled("/chats/{chat_id}/messages"), text=text)["text"] == kept
    assert api.patch(filled("/messages/{message_id}"), text=text)["text"] == kept
    assert api.patch(filled("/chats/{chat_id}"), title=text)["title"] == kept
    reply = {"decision": "deny", "note": text, "answers": {text: [text]}}
    assert api.post(filled("/requests/{request_id}/answer"), **reply)["state"] == "answered"


@pytest.mark.parametrize("text", [*UNSTORABLE, "a\nb", "x" * 10_000], ids=lambda t: ascii(t[:3]))
@pytest.mark.parametrize(
    "field", ["op_id", "agent", "model", "effort", "permission_mode", "worktree"]
)
def test_a_name_that_cannot_be_one_is_refused(api, field, text):
    body = {"worktree": str(records.make_worktree().id), "agent": "claude", field: text}
    assert refusal_of(api.call("POST", "/chats", body))[0] == 422


def test_an_oversized_body_names_the_limit(api, chat, settings):
    text = "x" * settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    response = api.call("POST", f"/chats/{chat.id}/messages", {"text": text})
    assert refusal_of(response) == (413, "request_too_large")
    assert "1,000,000" in response.json()["message"]


def test_the_longest_message_fits_even_when_every_character_is_escaped(api, chat):
    text = "\N{WHALE}" * 1_000_000
    assert api.post(f"/chats/{chat.id}/messages", text=text)["text"] == text


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has a size to set.")
def test_a_full_disk_refuses_the_send_and_stores_nothing(transactional_db, api, chat, monkeypatch):
    monkeypatch.setattr(disk, "_refused_until", 0.0)  # or the next test's worker would remember it
    route, body = f"/chats/{chat.id}/messages", {"text": "x" * 1_000_000, "op_id": "full"}
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")  # or pages that earlier tests freed would make room
        [usual] = cursor.execute("PRAGMA max_page_count").fetchone()
        cursor.execute("PRAGMA max_page_count = 1")
        try:
            response = api.call("POST", route, body)
        finally:
            cursor.execute(f"PRAGMA max_page_count = {usual}")
    assert refusal_of(response) == (503, "storage_unavailable")
    assert "disk is full" in response.json()["message"]
    assert not Message.objects.exists()
    assert api.call("GET", "/operations/full").status_code == 404
    assert api.post(route, **body)["state"] == "queued"
