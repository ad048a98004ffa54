import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.actions.provider import endings
from sessions_app.models import Lease
from sessions_app.providers import events
from tests.actions.world import CRASH
from tests.api.refusals import refusal_of
from tests.support import records


def test_a_new_chat_is_idle_and_has_no_provider(api):
    worktree = str(records.make_worktree().id)
    made = api.post("/chats", worktree=worktree, agent="claude", model="m", permission_mode="plan")
    promised = {"status": "idle", "phase": None, "pid": None, "fence": 0, "epoch": 0, "error": None}
    assert made.items() >= promised.items()
    assert made["saved_options"] == {"model": "m", "permission_mode": "plan"}
    assert api.get(f"/chats/{made['id']}") == made


def test_a_chat_needs_a_usable_worktree_and_a_known_agent(api):
    failed = records.make_worktree(state="failed", error="The hook failed.")
    for worktree, agent, refusal in [
        (failed.id, "claude", (409, "worktree_failed")),
        (failed.repository_id, "claude", (404, "not_found")),
        (records.make_worktree().id, "nobody", (422, "unknown_agent")),
    ]:
        response = api.call("POST", "/chats", {"worktree": str(worktree), "agent": agent})
        assert refusal_of(response) == refusal


def test_reading_writes_nothing_and_so_starts_nothing(api, chat):
    with CaptureQueriesContext(connection) as queries:
        for part in ["", "/messages", "/items", "/requests"]:
            api.get(f"/chats/{chat.id}{part}")
            assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    chat.refresh_from_db()
    assert (chat.revision, chat.needs_worker, chat.start_wanted_at) == (1, False, None)


def test_chats_are_listed_in_pages_with_the_latest_first(api):
    first, second, third = (records.make_chat() for _ in range(3))
    records.send(first)

    def listed(query):
        return [chat["id"] for chat in api.get(f"/chats?{query}")["chats"]]

    assert listed("limit=2") == [str(first.id), str(third.id)]
    assert listed("offset=2") == [str(second.id)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [1, 2, 3, 4, 5]),
        ("limit=2", [4, 5]),
        ("after=0&limit=2", [1, 2]),
        ("before=4&limit=2", [2, 3]),
        ("after=1&before=4", [2, 3]),
        ("after=5&limit=500", []),
    ],
)
def test_items_come_in_pages_with_the_oldest_first(api, chat, query, expected):
    texts = [events.TextFinished(str(n), "assistant", f"Part {n}") for n in range(1, 6)]
    records.hear(records.make_ready(chat), *texts)
    items = api.get(f"/chats/{chat.id}/items?{query}")["items"]
    found = [(item["seq"], item["kind"], item["text"]) for item in items]
    assert found == [(n, "assistant", f"Part {n}") for n in expected]


@pytest.mark.parametrize(
    "query", ["limit=501", "limit=0", "after=-1", "after=x", f"before={2**70}"]
)
def test_a_page_out_of_range_is_refused(api, chat, query):
    response = api.call("GET", f"/chats/{chat.id}/items?{query}")
    assert refusal_of(response) == (422, "invalid_request")


def test_long_output_is_clipped_and_can_be_read_whole(api, chat):
    output, call = "line\n" * 5000, events.ToolCall("Bash", "command", "yes")
    claim = records.make_ready(chat)
    records.hear(claim, events.ToolStarted("key", call), events.ToolFinished("key", output))
    [item] = api.get(f"/chats/{chat.id}/items")["items"]
    assert item["data"]["clipped"] == ["output"]
    assert len(item["text"]) < len(output)
    assert api.call("GET", f"/chats/{chat.id}/items/1/output").text == output
    for place in ["1/diff", "1/%00", f"{2**70}/output"]:
        assert refusal_of(api.call("GET", f"/chats/{chat.id}/items/{place}")) == (404, "not_found")


def test_a_message_says_what_it_waits_for(api, chat):
    sent = api.post(f"/chats/{chat.id}/messages", text="Hello", op_id="one")
    assert (
        sent.items() >= {"op_id": "one", "text": "Hello", "state": "queued", "cause": None}.items()
    )
    assert api.get(f"/chats/{chat.id}/messages") == {"messages": [sent]}
    assert api.get(f"/chats/{chat.id}")["waiting_on"]["code"] == "no_worker"


def test_a_stop_during_the_start_gives_the_text_back(api, chat):
    records.send(chat, "Keep this")
    records.make_starting(chat)
    stopped = api.post(f"/chats/{chat.id}/stop")
    assert stopped["stopping"]
    assert [(m["text"], m["state"]) for m in stopped["withdrawn"]] == [("Keep this", "withdrawn")]


def test_a_failed_start_gives_its_cause_and_verdict_and_allows_one_retry(api, chat):
    route = f"/messages/{records.send(chat).id}"
    endings.settle(records.make_starting(chat), CRASH, endings.Evidence.NONE)
    error = api.get(f"/chats/{chat.id}")["error"]
    assert (error["code"], error["owner_verdict"]) == ("owner_restart_failed", "exited")
    assert api.get(route)["cause"] == error["message"]
    assert api.post(f"{route}/retry")["state"] == "queued"
    assert refusal_of(api.call("POST", f"{route}/retry")) == (409, "already_retried")
    assert api.post(f"{route}/dismiss")["state"] == "rejected"


def test_a_chat_whose_worker_is_silent_is_not_working_and_cannot_be_started(api, chat):
    records.begin_turn(records.make_ready(chat))
    Lease.objects.update(expires_at=timezone.now())
    shown = api.get(f"/chats/{chat.id}")
    assert (shown["status"], shown["error"]["code"]) == ("error", "ownership_unknown")
    response = api.call("POST", f"/chats/{chat.id}/start")
    assert refusal_of(response) == (409, "ownership_unknown")
    assert response.json()["owner_verdict"] == "unverifiable"


def open_question(api, chat):
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    question = events.Question("Where?", (events.Choice("Here"),))
    records.hear(claim, events.RequestOpened("key", "question", questions=(question,)))
    [request] = api.get(f"/chats/{chat.id}/requests")["requests"]
    assert request["kind"] == "question"
    return claim, f"/requests/{request['id']}/answer"


def test_a_question_takes_one_whole_answer(api, chat):
    _, route = open_question(api, chat)
    assert refusal_of(api.call("POST", route, {"decision": "allow"})) == (422, "answer_missing")
    answered = api.post(route, decision="allow", answers={"Where?": "Here"})
    assert answered["answers"] == {"Where?": ["Here"]}
    assert refusal_of(api.call("POST", route, {"decision": "deny"})) == (409, "already_answered")
    assert api.get(f"/chats/{chat.id}/requests") == {"requests": []}


def test_an_answer_to_a_provider_that_is_gone_is_refused_with_the_verdict(api, chat):
    claim, route = open_question(api, chat)
    endings.settle(claim, CRASH, endings.Evidence.NONE)
    response = api.call("POST", route, {"decision": "deny"})
    assert refusal_of(response) == (409, "request_stale")
    assert response.json()["owner_verdict"] == "exited"


def test_a_replay_is_byte_for_byte_the_first_answer(api, chat):
    _, answer = open_question(api, chat)
    options = {"model": "m", "effort": "low"}
    calls = [
        ("POST", "/chats", {"worktree": str(chat.worktree_id), "agent": "claude", **options}),
        ("POST", f"/chats/{chat.id}/messages", {"text": "Grüße"}),
        ("POST", answer, {"decision": "allow", "answers": {"Where?": "Here"}}),
        ("POST", f"/chats/{chat.id}/stop", {}),
        ("PATCH", f"/chats/{chat.id}", {"archived": True, **options}),
    ]

    def call_all():
        return [
            api.call(method, route, body | {"op_id": f"op/{n}"}).content
            for n, (method, route, body) in enumerate(calls)
        ]

    first = call_all()
    assert call_all() == first
    assert [api.call("GET", f"/operations/op/{n}").content for n in range(len(calls))] == first


def test_an_operation_is_known_only_to_its_user(api, chat):
    chat.creator = records.make_user("another")
    records.send(chat, op_id="theirs")
    assert refusal_of(api.call("GET", "/operations/theirs")) == (404, "not_found")


def test_openapi_describes_the_promised_routes(api):
    paths = api.get("/openapi.json")["paths"]
    for method, route in [
        ("post", "/repos"),
        ("post", "/repos/{repository_id}/worktrees"),
        ("post", "/chats"),
        ("get", "/chats/{chat_id}"),
        ("post", "/chats/{chat_id}/messages"),
        ("get", "/chats/{chat_id}/messages"),
        ("get", "/chats/{chat_id}/items"),
        ("post", "/chats/{chat_id}/stop"),
        ("get", "/chats/{chat_id}/requests"),
        ("post", "/requests/{request_id}/answer"),
        ("get", "/operations/{op_id}"),
    ]:
        described = paths[f"/api/v1{route}"][method]
        assert described["responses"]["200"]["content"]["application/json"]["schema"]
        assert ("requestBody" in described) == (method == "post")
