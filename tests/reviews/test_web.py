"""What pages, the API and the admin show of tasks."""

import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext

from review_app.models import Attempt, Review, Task
from sessions_app.models import Worker
from tests.reviews.task_chat import card, dock
from tests.support import records
from tests.support.refusals import refused
from tests.support.supervised import criterion, node

MARKUP = '<img src=x onerror=alert(1) hx-get="/x">'


@pytest.fixture(autouse=True)
def signed_in(client, db):
    client.force_login(records.make_user())


def test_a_card_says_where_its_review_stands_and_older_ones_keep_their_outcome(task_chat):
    task_chat.submit_plan().reviewer.begin().decide()
    assert "Awaiting application" in card(task_chat)
    assert "Previous review" not in dock(task_chat)
    task_chat.reviewer.end()
    assert "Passed" in card(task_chat)
    assert "waits for your approval" in card(task_chat)
    assert "Previous review: Plan review" in dock(task_chat)
    plan = task_chat.latest_review
    task_chat.say("/task approve")
    assert "The agent is continuing" in card(task_chat)
    task_chat.report()
    task_chat.reviewer.begin().fail("Bad key", "signed_out")
    for words in ("Step review · Build · attempt 1", "not signed in", "Bad key", "Retry review"):
        assert words in card(task_chat)
    assert ("Passed" in card(task_chat, plan), "continuing" in card(task_chat, plan)) == (
        True,
        False,
    )
    failed = task_chat.latest_review
    task_chat.say("/task edit Make it small")
    assert "Retry review" not in card(task_chat, failed)

    task_chat.submit_plan(objective="").reviewer.begin().decide(finding="Kept.")
    task_chat.say("/task clear")
    assert re.search("Invalidated.*invalidated: it changed nothing Kept", card(task_chat))


def test_nothing_claims_to_run_without_a_worker(task_chat, client):
    task_chat.submit_plan()
    assert "data-no-worker" not in dock(task_chat)
    assert 'data-mark="working"' in client.get("/").text
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")
    assert "data-no-worker" in dock(task_chat)
    assert 'data-mark="working"' not in client.get("/").text


def test_viewing_writes_nothing_and_every_text_stays_text(task_chat, client):
    plan = {
        "criteria": [criterion("c1", MARKUP)],
        "nodes": [node("n1", MARKUP, "c1", description=MARKUP)],
    }
    task_chat.activate(plan, objective=MARKUP).report()
    task_chat.review("revise", MARKUP)
    task_chat.primary.begin().do("task_rework_node", node_id="n1", reason=MARKUP)
    chat, review = f"/chats/{task_chat.primary.id}", task_chat.latest_review
    pages = [chat, f"{chat}/tasks", f"{chat}/tasks/1", f"/chats/{review.reviewer_id}"]
    routes = [f"{chat}/task", f"{chat}/review-jobs", f"/review-jobs/{review.id}", f"{chat}/export"]
    with CaptureQueriesContext(connection) as made:
        drawn = [client.get(page).text for page in pages]
        assert {client.get(f"/api/v1{route}").status_code for route in routes} == {200}
    assert {query["sql"].split()[0] for query in made} <= {"SELECT", "DECLARE"}
    assert all("&lt;img src=x" in html and "<img src=x" not in html for html in drawn)


def test_a_reviewer_is_in_no_list(task_chat, client):
    task_chat.submit_plan().review()
    for place in ("/", "/api/v1/chats", "/suggestions/palette?q=review", "/api/v1/search?q=fast"):
        assert str(task_chat.latest_review.reviewer_id) not in client.get(place).text
    assert "Supervisor" not in client.get(f"/suggestions/chats/{task_chat.primary.id}/prompts").text


def test_the_api_serves_a_review_whole(task_chat, client):
    task_chat.complete()
    reviews = client.get(f"/api/v1/chats/{task_chat.primary.id}/review-jobs").json()["jobs"]
    assert [review["kind"] for review in reviews] == ["plan", "node", "final"]
    review = client.get(f"/api/v1/review-jobs/{reviews[-1]['id']}").json()
    assert (review["state"], review["verdict"], review["report"]) == (
        "applied",
        "pass",
        "It holds.",
    )
    assert [each["requirement"] for each in review["outcomes"]] == ["It runs", "It is fast"]
    items = client.get(f"/api/v1/chats/{task_chat.primary.id}/items").json()["items"]
    assert [i["text"] for i in items if i["kind"] == "review"][
        -1
    ] == "Final review: Passed\nIt holds."


def test_settings_out_of_range_are_refused_and_none_of_the_rest_is_stored(task_chat):
    for code, changes in [
        ("bad_setting", {"review_repair_attempts": 4}),
        ("bad_setting", {"review_repair_attempts": True}),
        ("unknown_setting", {"retries": 1}),
        ("unknown_agent", {"reviewer_model": "nobody"}),
    ]:
        with refused(code):
            task_chat.set(observe_long_turns=False, **changes)
    assert task_chat.submit_plan().task.settings.observe_long_turns


def test_the_admin_shows_every_record_and_changes_none(task_chat, client):
    task_chat.submit_plan().reviewer.begin().fail("503")
    task_chat.review()
    task_chat.latest_review.checks.create(
        worktree=task_chat.primary.chat.worktree, number=1, argv=["true"], timeout_ms=1
    )
    task_chat.primary.chat.worktree.landings.create(branch=f"for-{task_chat.task.id}")
    race = task_chat.primary.chat.worktree.repository.races.create(text=task_chat.task.id)
    race.entrants.create(chat=task_chat.primary.chat, letter="A")
    for model in apps.get_app_config("review_app").get_models():
        if admin.site.is_registered(model):
            listing = f"/admin/review_app/{model._meta.model_name}/"
            row = client.get(f"{listing}?q={task_chat.task.id}").context["cl"].result_list[0]
            assert client.get(f"{listing}{row.pk}/change/").status_code == 200
            assert client.post(f"{listing}{row.pk}/change/").status_code == 403


def test_the_database_allows_one_open_task_review_and_attempt(task_chat):
    task_chat.submit_plan().reviewer.begin().fail("503")
    task_chat.review()
    task_chat.say("/task clear")
    task_chat.submit_plan()
    task_chat.review("revise")
    task_chat.submit_plan(objective="")
    for change in (
        lambda: Task.objects.update(phase="planning"),
        lambda: Review.objects.update(state="queued"),
        lambda: Review.objects.update(state="applied"),
        lambda: Attempt.objects.update(ended_at=None),
    ):
        with pytest.raises(IntegrityError), transaction.atomic():
            change()
