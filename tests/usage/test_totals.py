"""The sums of the Usage page, with agents that are played by hand."""

import re

import pytest
from django.contrib.auth.models import User
from django.utils.html import strip_tags

from sessions_app.actions.chats import messages
from sessions_app.actions.deleting.operations import delete_chat
from sessions_app.actions.ledger import Requester
from sessions_app.models import Item
from sessions_app.providers.events import Usage, UsedSoFar
from sessions_app.web.chat import regions
from tests.reviews.task_chat import PLAN, TaskChat
from tests.support import records

pytestmark = pytest.mark.usefixtures("calendar")


def turn(usage, repository="shop", agent="claude", user=None):
    worktree = records.make_worktree(records.make_repository(repository))
    chat = records.make_chat(worktree, agent)
    messages.send_message(Requester(user or chat.creator), chat.id, "Go")
    TaskChat(chat).primary.begin().end(usage=usage)
    return chat


def tiles(page):
    found = re.findall(r'id="total-\w+"><dt>.*?</dt><dd>(.*?)</dd>', page.text, re.DOTALL)
    return [strip_tags(each).strip() for each in found]


def by_name(rows, field="input_tokens"):
    return {row["name"]: row[field] for row in rows if row[field]}


def test_every_total_is_the_sum_of_the_turns_and_reviews(api, client):
    task_chat = TaskChat()
    task_chat.say("/task Make it fast")
    task_chat.primary.begin().do("task_submit_plan", **PLAN)
    task_chat.primary.end(usage=Usage(1000, 100, conversation_cost_usd=1))
    task_chat.reviewer.begin().decide().end(usage=Usage(200, 20, conversation_cost_usd=0.25))
    turn(Usage(30, 3, cost_usd=2), "bank", user=records.make_user("ada"))
    turn(Usage(4000, 400), "bank", "codex")

    used = api.get("/usage")
    ends = [end.data for end in Item.objects.filter(kind="turn")]
    for field in ("input_tokens", "output_tokens", "cost_usd"):
        assert used["total"][field] == sum(end.get(field, 0) for end in ends)
        for rows in ("days", "repos", "agents", "users"):
            assert sum(by_name(used[rows], field).values()) == used["total"][field]
    assert by_name(used["repos"]) == {"shop": 1200, "bank": 4030}
    assert by_name(used["users"]) == {"owner": 5200, "ada": 30}
    assert by_name(used["agents"], "unpriced_tokens") == {"Codex": 4400}
    client.force_login(records.make_user())
    assert tiles(client.get("/usage")) == ["$3.25 + unknown", "5.8k", "4", "$0.25"]
    assert api.get(f"/chats/{task_chat.primary.id}/usage")["cost_usd"] == 1.25
    assert "$1.25" in "".join(regions.draw(task_chat.primary.chat).values())


def test_a_price_that_is_unknown_is_never_shown_as_nothing(client):
    client.force_login(turn(Usage(900, 100, conversation_cost_usd=0)).creator)
    assert tiles(client.get("/usage"))[0] == "unknown"


def test_a_day_is_the_viewers_and_a_turn_that_outlasts_it_is_split(api, client, calendar):
    calendar.set("2030-10-26T21:59Z")
    records.send(chat := records.make_chat())
    agent = TaskChat(chat).primary.begin()
    # In Berlin the 27th has 25 hours, and ends at 23:00 in UTC.
    for tokens, moment in ((1, "26T21:59"), (11, "26T22:00"), (111, "27T22:59")):
        calendar.set(f"2030-10-{moment}Z")
        agent.hear(UsedSoFar(Usage(tokens, 0)))
    calendar.set("2030-10-27T23:00Z")
    agent.end(usage=Usage(1111, 0))

    def days(zone, n=3):
        return by_name(api.get(f"/usage?days={n}&timezone={zone}")["days"])

    assert days("Europe/Berlin") == {"2030-10-26": 1, "2030-10-27": 110, "2030-10-28": 1000}
    assert days("Europe/Berlin", 1) == {"2030-10-28": 1000}
    assert days("Etc/GMT%2B10", 366) == {"2030-10-26": 11, "2030-10-27": 1100}
    assert days("Asia/Calcutta") == {"2030-10-27": 11, "2030-10-28": 1100}  # as Chrome names it
    client.force_login(chat.creator)
    client.cookies["orca_zone"] = "Europe%2FBerlin"
    assert '">2030-10-28</th>' in client.get("/usage").text


def test_a_member_sees_only_what_their_repositories_used(client):
    ours = turn(Usage(10, 0, cost_usd=1))
    theirs = turn(Usage(500, 0, cost_usd=50), "bank", user=records.make_user("banker"))
    client.force_login(ada := User.objects.create(username="ada"))
    assert tiles(client.get("/usage"))[:3] == ["$0.00", "0", "0"]
    ours.worktree.repository.members.create(user=ada, role="view")
    page = client.get("/usage")
    assert tiles(page)[:3] == ["$1.00", "10", "1"]
    assert not any(each in page.text for each in ("bank", 'id="daily-budget"'))
    assert client.get(f"/api/v1/chats/{theirs.id}/usage").status_code == 404


def test_deleting_a_chat_takes_nothing_off_the_totals(api):
    chat = turn(Usage(10, 1, cost_usd=1))
    before = api.get("/usage")
    delete_chat(Requester(chat.creator), chat.id)
    assert api.get("/usage") == before
