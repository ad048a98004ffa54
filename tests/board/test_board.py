"""What the board says of each piece of work, and to whom."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from review_app.models import Landing, Outlook, Overlap, PullRequest, Review
from sessions_app.actions.chats.journal import add_item
from sessions_app.actions.jobs import turn_back_messages
from sessions_app.actions.transaction import changing
from sessions_app.models import Chat, Member, Repository, Worktree
from sessions_app.providers import events
from tests.board.rows import drawn, groups, listed, make_work
from tests.support import records

MAKE = events.ToolCall("Bash", "command", "make <all>")
LANDED = {"changed_files": 0, "landed_at": timezone.now()}


def at_work(chat, *news):
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    records.hear(claim, *news)
    return claim


def add_check(chat, exit_code=0):
    Repository.objects.update(check_command="make test")
    run = {"purpose": "check", "argv": ["make test"], "timeout_ms": 1, "state": "done"}
    checks = chat.worktree.checks
    checks.create(number=checks.count() + 1, files_identity="a", exit_code=exit_code, **run)


def add_review(chat, verdict="pass"):
    with changing(chat.id) as locked:
        card = add_item(locked, "review")
    judged = {"kind": "change", "state": "applied", "verdict": verdict, "files_identity": "a"}
    Review.objects.create(chat=chat, card=card, scope={}, policy={}, **judged)


def queue(chat, **fields):
    return Landing.objects.create(worktree=chat.worktree, branch="topic", base="main", **fields)


def open_pull_request(chat, **fields):
    return PullRequest.objects.create(worktree=chat.worktree, project="a/b/c", number=7, **fields)


def one_of_each(suffix=""):
    def work(title, **outlook):
        return make_work(title + suffix, **outlook)

    at_work(work("asks"), events.RequestOpened("r", "approval", MAKE))
    at_work(work("runs"), events.ToolStarted("t", MAKE))
    add_check(work("fails"), 1)
    add_review(work("revise"), "revise")
    queue(work("stuck"), state="needs_user", reason="The check fails.")
    queue(work("queued"))
    queue(mending := work("mending"), state="with_agent", rounds=1, conflicts=["a.txt"])
    at_work(mending)
    add_check(ready := work("ready"))
    add_review(ready)
    open_pull_request(pulled := work("pulled"))
    Overlap.objects.create(outlook_id=ready.worktree_id, other_id=pulled.worktree_id, files=["a"])
    open_pull_request(work("merged"), state="merged", head="1a")
    open_pull_request(work("merged, then changed"), state="merged", head="0")
    queue(work("just landed"), state="landed", tip="1a", ended_at=timezone.now() + timedelta(1))
    work("landed", **LANDED)
    work("untouched", changed_files=0)


def test_work_is_grouped_by_what_it_needs(client):
    one_of_each()
    assert groups(client) == {
        **dict.fromkeys(["asks", "fails", "revise", "stuck"], "needs_you"),
        "runs": "working",
        **dict.fromkeys(["ready", "pulled", "merged, then changed"], "ready"),
        **dict.fromkeys(["queued", "mending"], "landing"),
        **dict.fromkeys(["merged", "just landed", "landed"], "landed"),
        "untouched": "idle",
    }
    notes = {title: work["note"] for title, work in listed(client).items()}
    assert (notes["runs"], notes["mending"]) == (
        "Running make <all>",
        "Conflict in a.txt · round 1 of 2",
    )
    page = client.get("/").text
    for words in ("Needs you · 4", "Landing on main · 2", "1 in the last day", "pull request #7"):
        assert words in page
    assert '<span class="pill warn end">4<' in page


def test_the_badge_the_sidebar_and_the_group_count_the_same_things(client):
    first = make_work("asks")
    for chat in (first, records.make_chat(first.worktree)):
        at_work(chat, events.RequestOpened("r", "approval", MAKE))
    add_check(make_work("fails"), 1)
    queue(make_work("stuck"), state="needs_user", reason="It conflicts.")
    page = client.get("/").text
    assert (page.count("Needs you · 4<"), page.count('class="pill warn end">4<')) == (2, 1)
    calls = re.findall(r'id="needs-[\da-f-]{36}".*?(\w[\w ]*)</span>\s*</a>', page, re.S)
    assert sorted(calls) == ["approve", "approve", "check failed", "not landed"]
    assert "2 chats need you" in drawn(client, first.worktree)


def test_only_staff_are_offered_an_answer_for_an_agent_outside_a_required_sandbox(client):
    at_work(chat := make_work("asks"), events.RequestOpened("r", "approval", MAKE))
    Repository.objects.update(sandbox_required=True)
    guest = User.objects.create(username="guest")
    Member.objects.create(user=guest, repository=chat.worktree.repository, role="operate")
    for user, offered in ((chat.creator, True), (guest, False)):
        client.force_login(user)
        assert (">Allow<" in drawn(client, chat.worktree)) is offered
        assert ("Only staff can answer" in client.get(chat.get_absolute_url()).text) is not offered


def test_an_entry_says_why_it_waits(client):
    failed = {"code": "agent_unfinished", "reason": "Its agent failed.", "conflicts": ["a.txt"]}
    stuck = queue(make_work("stuck"), state="needs_user", commit_message="Mend it", **failed)
    queue(make_work("waits"), reason="Its agent has yet to finish.")
    notes = {title: work["note"] for title, work in listed(client).items()}
    assert notes == {"stuck": "Its agent failed.", "waits": "Its agent has yet to finish."}
    assert "is committed first" in client.get(reverse("landing", args=[stuck.id])).text


def test_more_work_takes_no_more_queries(client):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert client.get("/").status_code == client.get("/api/v1/board").status_code == 200
        return len(made)

    one_of_each()
    few = queries()
    one_of_each(" again")
    assert queries() == few


def test_a_result_is_outdated_once_the_files_change(client):
    add_check(chat := make_work("Work"), 1)
    add_check(chat)
    add_review(chat)
    assert all(words in drawn(client, chat.worktree) for words in ("✓ Check", "✓ Review", "+8"))
    add_check(chat, 1)
    Worktree.objects.update(files_identity="b")
    row, work = drawn(client, chat.worktree), listed(client)["Work"]
    assert ("Check outdated" in row, "Review outdated" in row, "✓" in row) == (True, True, False)
    assert (work["group"], work["check"]["outdated"]) == ("ready", True)


def test_the_cost_has_every_chat_of_the_work_and_outlasts_a_clear(client):
    chat = make_work("Work")
    claim = at_work(chat, events.TurnEnded("completed", usage=events.Usage(1, 1, 0.5)))
    records.hear(claim, events.ConversationCleared())
    records.begin_turn(claim)
    records.hear(claim, events.TurnEnded("completed", usage=events.Usage(1, 1, 0.25)))
    reviewer = records.make_chat(chat.worktree)
    Chat.objects.filter(id=reviewer.id).update(role="reviewer", parent=chat, cost_usd=1)
    assert "$1.75" in drawn(client, chat.worktree)


def test_a_worktree_is_one_row_but_each_chat_of_a_checkout_is_its_own(client):
    chat = make_work("First")
    at_work(second := records.make_chat(chat.worktree, "codex"))
    repository = chat.worktree.repository
    main = records.make_worktree(path=repository.path, branch="main", lines_added=5)
    at_work(records.make_chat(main))
    Chat.objects.filter(id=records.make_chat(main).id).update(title="A question")
    records.make_worktree(branch="by-hand")
    assert groups(client) == {
        **dict.fromkeys(["First", "Hello"], "working"),
        **dict.fromkeys(["A question", "by-hand"], "idle"),
    }
    row = drawn(client, chat.worktree)
    assert all(words in row for words in ("2 agents", "2 chats", second.get_absolute_url()))
    assert listed(client)["Hello"]["lines_added"] is None


def test_work_whose_worktree_could_not_be_made_needs_you(client):
    records.send(chat := make_work("Work"))
    Worktree.objects.update(state="failed", error="The disk is full.")
    turn_back_messages(chat.worktree.chats.all(), "The disk is full.")
    work = listed(client)["Work"]
    assert (work["group"], work["note"]) == ("needs_you", "The disk is full.")


def test_work_whose_setup_failed_says_so(client):
    chat = make_work("Unsent")
    records.send(chat)
    turn_back_messages(Chat.objects.all(), "The setup command ended with status 2.")
    assert "The setup command ended with status 2." in drawn(client, chat.worktree)

    Chat.objects.update(unread=False)
    Outlook.objects.update(changed_files=0)
    assert listed(client)["Unsent"]["note"] == "Its last message was not sent"


def test_each_repository_that_has_commands_to_suggest_has_its_card(client):
    for name in ("shop", "site"):
        make_work(name, records.make_repository(name))
    Repository.objects.update(suggested={"values": {"check_command": "make test"}})
    assert re.findall("Use these commands for (\\w+)", client.get("/").text) == ["shop", "site"]


def test_the_sidebar_gives_a_worktree_with_one_chat_one_row(client):
    chat = make_work("Work", conflicts=["a.txt"])
    sidebar = client.get(chat.get_absolute_url()).context["feed"]
    assert ('class="row worktree"' in sidebar, ">conflict<" in sidebar) == (False, True)
    records.make_chat(chat.worktree)
    sidebar = client.get(chat.get_absolute_url()).context["feed"]
    assert ('class="row worktree"' in sidebar, ">conflict<" in sidebar) == (True, True)


def test_a_forecast_names_the_files_as_text_and_only_open_work(client):
    ours, theirs = make_work("Ours", conflicts=["<a>.txt"]), make_work("<Theirs>")
    Overlap.objects.create(outlook_id=ours.worktree_id, other_id=theirs.worktree_id, files=["b"])
    row = drawn(client, ours.worktree)
    assert "Conflicts with main in <code>&lt;a&gt;.txt</code>" in row
    assert "Would conflict with “&lt;Theirs&gt;” in <code>b</code>" in row
    Outlook.objects.filter(worktree=theirs.worktree).update(**LANDED)
    assert "Would conflict" not in drawn(client, ours.worktree)


def test_an_approval_is_answered_from_the_row_that_shows_it(client):
    second = events.ToolCall("Bash", "command", "rm -r build")
    asking = [events.RequestOpened(call.subject, "approval", call) for call in (MAKE, second)]
    at_work(chat := make_work("Work"), *asking)
    row, request = drawn(client, chat.worktree), listed(client)["Work"]["request"]
    assert "Wants to run <code>make &lt;all&gt;</code>" in row
    assert f'data-post="/api/v1/requests/{request}/answer"' in row
    client.post(f"/api/v1/requests/{request}/answer", {"decision": "deny"}, "application/json")
    row = drawn(client, chat.worktree)
    assert ("rm -r build" in row, request in row) == (True, False)


@pytest.mark.parametrize(
    ("call", "more"),
    [
        (events.ToolCall("Bash", "command", "ls\nrm -r ."), {}),
        (events.ToolCall("Bash", "command", "ls \u202e. r- mr"), {}),
        (events.ToolCall("Bash", "command", "echo " + "a" * 300), {}),
        (events.ToolCall("Bash", "command", "ls", arguments={"cwd": "/"}), {}),
        (events.ToolCall("Write", "edit", "a.txt"), {}),
        (MAKE, {"risky": True}),
    ],
)
def test_an_approval_that_a_row_cannot_show_whole_leads_to_its_card(client, call, more):
    at_work(chat := make_work("Work"), events.RequestOpened("r", "approval", call, **more))
    row = drawn(client, chat.worktree)
    assert "data-post" not in row
    assert f"{chat.get_absolute_url()}?at={chat.requests.get().item.seq}" in row


def test_a_repository_that_lands_by_pull_request_offers_that(client):
    chat = make_work("Work")
    assert "/dialogs/land?" in drawn(client, chat.worktree)
    Repository.objects.update(lands_by="pull_request")
    row = drawn(client, chat.worktree)
    assert ("/dialogs/land?" in row, "data-base" in row) == (False, False)
    assert reverse("pull_request", args=[chat.worktree_id]) in row


def test_a_member_sees_their_repositories_and_acts_only_where_they_operate(client):
    at_work(viewed := make_work("Viewed"), events.RequestOpened("r", "approval", MAKE))
    own = make_work("Own", records.make_repository("own"))
    hidden = make_work("Hidden", records.make_repository("hidden"), **LANDED)
    queue(hidden, state="landed", ended_at=timezone.now() - timedelta(hours=1))
    client.force_login(user := User.objects.create(username="member"))
    for chat, role in ((viewed, "view"), (own, "operate")):
        Member.objects.create(user=user, repository=chat.worktree.repository, role=role)

    assert set(groups(client)) == {"Viewed", "Own"}
    page, row = client.get("/").text, drawn(client, viewed.worktree)
    assert ("Needs an operator" in page, "Hidden" in page, "last day" in page) == (
        True,
        False,
        False,
    )
    assert ("<button" in row, "<input" in row) == (False, False)
    for chat, status in ((viewed, 403), (hidden, 404)):
        both = [own.worktree_id, chat.worktree_id]
        for action in ("archive", "remove"):
            refusal = client.post(
                f"/api/v1/board/{action}", {"worktrees": both}, "application/json"
            )
            assert refusal.status_code == status
            client.post(f"/dialogs/board/{action}", {"worktree": both})
            assert chat.title not in client.get(f"/dialogs/board/{action}", {"worktree": both}).text
        refusal = client.post("/api/v1/board/archive", {"chats": [chat.id]}, "application/json")
        assert refusal.status_code == status
    answer = client.post("/api/v1/board/remove", {"landed": True}, "application/json").json()
    assert (answer["removed"], answer["left"]) == ([], [])
    assert not Chat.objects.exclude(archived_at=None)
    assert not Worktree.objects.exclude(jobs=None)


def test_many_are_archived_and_restored_at_once_but_not_what_is_landing(client):
    chat, landing, bare = (
        make_work("Work"),
        make_work("Queued"),
        records.make_worktree(branch="bare"),
    )
    latest = records.make_chat(chat.worktree)
    queue(landing)
    body = {"worktrees": [chat.worktree_id, landing.worktree_id, bare.id], "op_id": "once"}
    answer = client.post("/api/v1/board/archive", body, "application/json").json()
    assert [left["worktree"] for left in answer["left"]] == [str(landing.worktree_id)]
    assert groups(client) == {"Work": "archived", "bare": "archived", "Queued": "landing"}

    restored = client.post("/dialogs/board/restore", {"worktree": [chat.worktree_id, bare.id]})
    assert restored.status_code == 204
    assert client.post("/api/v1/board/archive", body, "application/json").json() == answer
    assert "archived" not in groups(client).values()
    assert list(chat.worktree.chats.filter(archived_at=None)) == [latest]


@pytest.mark.parametrize(
    ("body", "status"),
    [({}, 422), ({"worktrees": ["x"]}, 422), ({"worktrees": ["0" * 32]}, 404)],
)
def test_a_removal_must_name_what_exists(client, body, status):
    assert client.post("/api/v1/board/remove", body, "application/json").status_code == status
