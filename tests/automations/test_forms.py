"""Bad input, who sees what, and the page."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.models import Automation
from sessions_app.providers import events
from tests.automations.shop import HOURLY
from tests.reviews.task_chat import TaskChat
from tests.support import records

BAD = [
    ({"schedule": "every day"}, "bad_schedule", "five fields"),
    ({"schedule": "0 0 9 * * *"}, "bad_schedule", "This one has 6."),
    ({"schedule": "0 24 * * *"}, "bad_schedule", "hour cannot be “24”. It takes 0 to 23."),
    ({"schedule": "*/0 * * * *"}, "bad_schedule", "minute cannot be “*/0”"),
    ({"schedule": "0 9 * * funday"}, "bad_schedule", "day of the week cannot be “funday”"),
    ({"schedule": "0 9 30 feb *"}, "bad_schedule", "a day that never comes"),
    ({"schedule": "² 9 * * *"}, "bad_schedule", "minute cannot be “²”"),
    ({"timezone": "Tokyo"}, "bad_timezone", "“Tokyo”. Give a name such as Asia/Tokyo"),
    ({"timezone": "../../etc/passwd"}, "bad_timezone", "There is no time zone"),
    ({"timezone": " "}, "bad_timezone", "The time zone is missing."),
    ({"budget_usd": 0}, "bad_budget", "more than 0"),
    ({"budget_tokens": 10**30}, "bad_budget", "at most"),
    ({"agent": "nobody"}, "unknown_agent", "nobody"),
    ({"text": " "}, "message_empty", "empty"),
]


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(api):
    terms = HOURLY | {"repo": str(records.make_repository().id)}
    made = api.post("/automations", **terms)
    for fields, code, words in BAD:
        new = api.call("POST", "/automations", terms | fields)
        for answer in (new, api.call("PATCH", f"/automations/{made['id']}", fields)):
            assert (answer.status_code, answer.json()["code"]) == (422, code), fields
            assert words in answer.json()["message"]
    folder = {"repo": str(records.make_repository("notes", kind="folder").id)}
    assert api.call("POST", "/automations", terms | folder).json()["code"] == "not_a_repository"
    assert api.get("/automations")["automations"] == [made]


def test_a_mistyped_base_is_refused_as_it_is_saved(shop):
    made, terms = shop.automate(base="main"), HOURLY | {"repo": str(shop.repository.id)}
    for method, route in (("POST", "/automations"), ("PATCH", shop.route)):
        answer = shop.api.call(
            method, route, (terms if method == "POST" else {}) | {"base": "mian"}
        )
        assert (answer.status_code, answer.json()["code"]) == (422, "unknown_base")
        assert "mian" in answer.json()["message"]
    assert shop.api.get("/automations")["automations"] == [made]
    Automation.objects.update(base="deleted-since")
    assert shop.api.patch(shop.route, base="deleted-since", text="Other")["text"] == "Other"


def test_a_viewer_sees_those_of_their_repositories_and_no_buttons(shop):
    shop.automate(text="<b>Ours</b>")
    shop.automate(text="Theirs", repo=str(records.make_repository("bank").id))
    ada = shop.member("ada", "view")
    page = ada.get("/automations").text
    assert "&lt;b&gt;Ours" in page
    assert not any(each in page for each in ("Theirs", "Run now", "New automation…"))
    assert len(ada.get("/api/v1/automations").json()["automations"]) == 1


@pytest.mark.parametrize("page", ["/automations?cards", "/usage", "/api/v1/automations"])
def test_a_page_makes_no_more_queries_for_more_rows(api, client, page):
    def queries_with_another(name):
        repository = records.make_repository(name)
        made = api.post("/automations", **HOURLY, repo=str(repository.id))
        chat = records.make_chat(records.make_worktree(repository))
        records.send(chat)
        failure = events.Failure("provider_error", "No")
        TaskChat(chat).primary.begin().end("failed", failure, usage=events.Usage(5, 5))
        runs = Automation.objects.get(id=made["id"]).runs
        runs.create(due_at=timezone.now(), outcome="started", chat=chat)
        client.force_login(chat.creator)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(page).status_code == 200
        return len(queries)

    assert queries_with_another("apples") == queries_with_another("pears")
