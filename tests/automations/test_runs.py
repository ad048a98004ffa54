"""What a run may do, what holds it up, and what is left of it."""

import pytest
from django.contrib.auth.models import User

from sessions_app.actions.automations import running
from sessions_app.actions.deleting.operations import remove_repository
from sessions_app.actions.ledger import Requester
from sessions_app.models import Automation, Chat, Host, HostJob, Member, Repository
from sessions_app.providers import events
from tests.api.refusals import refusal_of
from tests.automations.shop import HOURLY
from tests.reviews.task_chat import TaskChat
from tests.support import records
from tests.support.receivers import Webhook
from tests.support.repositories import commit, git

JSON = "application/json"


def run_now(shop):
    run = shop.api.post(f"{shop.route}/runs")
    shop.work()
    return run


def plan(shop):
    (task_chat := TaskChat(shop.chat)).tick()
    task_chat.submit_plan(objective="").review()
    return task_chat


def test_no_run_begins_while_one_works_asks_or_waits_for_its_check(shop):
    shop.automate()
    shop.let_pass(hours=1)
    assert (shop.chat.title, shop.tree.is_dir()) == ("Tidy up · 7 Jan 13:00", True)
    shop.let_pass(hours=1)  # its message still waits for an agent
    agent = shop.begin()
    shop.let_pass(hours=1)
    agent.hear(events.RequestOpened("r", "approval", events.ToolCall("Bash", "command", "ls")))
    shop.let_pass(hours=1)
    assert shop.history == ["needs_you", "skipped", "skipped", "skipped"]
    agent.hear(events.RequestWithdrawn("r"), events.TurnEnded("completed"))
    assert refusal_of(shop.api.call("POST", f"{shop.route}/runs")) == (409, "run_under_way")
    agent.task_chat.tick()
    agent.exit()
    shop.let_pass(hours=1)
    assert shop.history == ["finished", "skipped", "skipped", "skipped", "working"]


def test_a_run_that_holds_up_the_others_stays_in_sight(shop, client, monkeypatch):
    monkeypatch.setattr(running, "KEPT_RUNS", 2)
    shop.automate(text="/task Tidy up")
    shop.let_pass(hours=1)
    chat = plan(shop).primary.chat
    for _ in range(4):
        shop.let_pass(hours=1)
    assert shop.history == ["needs_you", "skipped", "skipped"]
    client.force_login(chat.creator)
    assert f'{chat.id}">A run is waiting' in client.get("/automations?cards").text


def test_a_plan_is_approved_unasked_only_if_the_automation_says_so(shop):
    shop.automate(text="/task Tidy up", approves_plans=True)
    run_now(shop)
    assert (plan(shop).standing, shop.history) == ("active", ["working"])


def test_a_run_that_is_handed_over_keeps_its_budget_and_its_place(shop):
    shop.automate(budget_tokens=500)
    first = run_now(shop)["chat"]
    shop.begin().fail("You've hit your limit", "rate_limited")
    successor = shop.api.post(f"/chats/{first}/hand-over", agent="codex")["id"]
    shop.let_pass(hours=1)
    assert (shop.history, shop.runs[0]["chat"]) == (["working", "skipped"], successor)
    assert shop.chat.budget_tokens == 500


def test_run_now_starts_one_run_and_leaves_the_schedule_alone(shop):
    made = shop.automate()
    first, repeat = (shop.api.post(f"{shop.route}/runs", op_id="press") for _ in range(2))
    assert refusal_of(shop.api.call("POST", f"{shop.route}/runs")) == (409, "run_under_way")
    assert (shop.runs, shop.api.get(shop.route)) == ([first], made)
    assert first == repeat


def test_nothing_is_made_up_for_a_pause_and_an_edit_moves_the_next_run(shop):
    shop.automate()
    assert shop.api.patch(shop.route, paused=True)["next_run_at"] is None
    shop.let_pass(days=1)
    assert shop.api.patch(shop.route, text="Sweep")["paused"]
    shop.api.patch(shop.route, paused=False)
    shop.api.patch(shop.route, schedule="0 9 * * *", timezone="america/new york")
    shop.let_pass(minutes=119)
    assert shop.history == []
    shop.calendar.set("2030-01-08T14:00Z")
    shop.api.patch(shop.route, text="Mop")  # between its time and a worker's look
    shop.work()
    assert ([run["stands_for"] for run in shop.runs], shop.begin().told) == ([1], "Mop")


def test_a_run_outlasts_its_automation_and_is_still_held_to_its_budget(shop):
    shop.automate(budget_usd=1)
    run_now(shop)
    agent = shop.begin()
    shop.api.patch(shop.route, paused=True, permission_mode="full", budget_usd=2)
    assert shop.api.call("DELETE", shop.route).status_code == 200
    agent.hear(events.UsedSoFar(events.Usage(10, 1, cost_usd=1.5)))
    agent.run()
    assert (agent.chat.status, agent.chat.saved_options["permission_mode"]) == ("working", "edits")
    assert agent.hear(events.UsedSoFar(events.Usage(20, 2, cost_usd=2))).stop == "cancel"
    assert agent.chat.problem.message == "This run's budget of $2 is spent."
    shop.let_pass(days=1)
    assert (Chat.objects.count(), HostJob.objects.open().count()) == (1, 0)


def test_a_raised_budget_lets_a_run_go_on_and_the_next_has_its_own(shop):
    shop.automate(budget_tokens=100, when_done="nothing")
    run_now(shop)
    agent = shop.begin()
    agent.end(usage=events.Usage(90, 10))
    records.send(agent.chat, "More")
    assert (agent.hear().message, shop.history) == (None, ["stopped"])
    assert shop.runs[0]["cause"] == "This run's budget of 100 tokens is spent."
    shop.api.patch(shop.route, budget_tokens=101)
    records.send(agent.chat, "Again")
    shop.finish(agent.begin())
    shop.api.patch(shop.route, budget_tokens=100)
    run_now(shop)
    assert shop.begin().chat.status == "working"


def test_no_run_begins_once_the_days_budget_is_spent(shop):
    shop.automate(when_done="nothing")
    shop.api.call("PUT", "/budget", {"tokens": 100})
    run_now(shop)
    (agent := shop.begin()).end(usage=events.Usage(90, 10))
    agent.exit()
    shop.let_pass(hours=1)
    assert shop.runs[-1]["cause"] == "Today's budget of 100 tokens is spent."
    shop.let_pass(hours=11)
    assert shop.history == ["finished", "skipped", "working"]


def test_a_removed_repository_takes_its_automations_along(shop):
    shop.automate()
    remove_repository(Requester(User.objects.get()), shop.repository.id)
    HostJob.objects.filter(kind="clean_up").delete()  # it would wait for this test's transaction
    shop.let_pass(hours=1)
    assert (Automation.objects.count(), HostJob.objects.open().count()) == (0, 0)


def test_a_start_that_fails_is_in_the_history_and_is_told_once(shop):
    git(shop.folder, "branch", "release")
    shop.automate(base="release", when_done="nothing")
    git(shop.folder, "branch", "--delete", "release")
    with Webhook() as webhook:
        hook = shop.api.post("/webhooks", url=webhook.url)
        for _ in range(2):
            shop.let_pass(hours=1)
            shop.let_pass(minutes=1)
        shop.api.call("DELETE", f"/webhooks/{hook['id']}")
    assert all("release" in run["cause"] for run in shop.runs)
    assert [(news["event"], news["title"]) for news in webhook.news] == [("failed", "Tidy up")]

    git(shop.folder, "branch", "release")
    Repository.objects.update(setup_command="echo No such package; exit 3")
    shop.let_pass(hours=1)
    assert "setup" in shop.runs[-1]["cause"]
    Repository.objects.update(setup_command="")
    shop.let_pass(hours=1)
    shop.begin().fail("The model is overloaded")
    assert "The model is overloaded" in shop.runs[-1]["cause"]
    assert shop.history == ["failed", "failed", "stopped", "stopped"]


LOSSES = {
    "role": (lambda: Member.objects.update(role="view"), "ada no longer operates"),
    "account": (lambda: User.objects.filter(username="ada").update(is_active=False), "ada no"),
    "mode": (lambda: Repository.objects.update(sandbox_required=True), "require the sandbox"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_it_runs_with_its_owners_rights_of_today(shop, loss):
    shop.automate()
    ada, (lose, words) = shop.member("ada", "operate"), LOSSES[loss]
    assert ada.patch(f"/api/v1{shop.route}", {"paused": True}, JSON).json()["owner"] != "ada"
    assert ada.patch(f"/api/v1{shop.route}", {"paused": False}, JSON).json()["owner"] == "ada"
    lose()
    shop.let_pass(hours=1)
    assert (words in shop.runs[0]["cause"], Chat.objects.exists()) == (True, False)
    shop.api.patch(shop.route, text="Tidy up")
    shop.let_pass(hours=1)
    assert shop.history == ["failed", "working"]


def test_it_runs_in_the_sandbox_or_asks_and_never_falls_back_on_less(shop):
    terms = HOURLY | {"repo": str(shop.repository.id)}
    confined = shop.api.post("/automations", **terms)
    shop.route = f"/automations/{confined['id']}"
    shop.api.post(f"{shop.route}/runs")
    assert (shop.chat.wants_sandbox, shop.chat.worktree.sandboxed) == (True, True)
    shop.api.post(f"/chats/{shop.chat.id}/stop")
    HostJob.objects.exclude(kind="run_automation").delete()

    Host.objects.update(sandbox_trouble="Install bubblewrap.")
    shop.let_pass(hours=1)
    assert ("Install bubblewrap." in shop.runs[-1]["cause"], Chat.objects.count()) == (True, 1)
    assert shop.api.post("/automations", **terms)["options"] == {"permission_mode": "ask"}


def test_an_operator_who_is_held_to_the_sandbox_cannot_borrow_another_mode(shop):
    shop.automate(permission_mode="full")
    Repository.objects.update(sandbox_required=True)
    ada, route = shop.member("ada", "operate"), f"/api/v1{shop.route}"
    for answer in (ada.post(f"{route}/runs", {}, JSON), ada.patch(route, {"text": "Mine"}, JSON)):
        assert refusal_of(answer) == (403, "sandbox_required")
    assert (shop.api.get(shop.route)["text"], Chat.objects.exists()) == ("Tidy up", False)


def test_a_run_that_changed_nothing_is_put_away_by_the_next(shop):
    shop.automate()
    run_now(shop)
    chat, tree = shop.chat, shop.tree
    (tree / "report.log").write_text("All is well")
    shop.finish()
    shop.work()
    assert tree.exists()
    run_now(shop)
    assert ([run["tidied"] for run in shop.runs], tree.exists()) == ([True, False], False)
    chat = Chat.objects.get(id=chat.id)
    assert (bool(chat.archived_at), shop.history) == (True, ["finished", "working"])
    assert git(shop.folder, "branch", "--list", chat.worktree.branch) == ""
    saved = type(tree)(chat.worktree.saved["folder"])
    assert (saved / "report.log").read_text() == "All is well"


def commit_and_leave_the_branch(shop):
    commit(shop.tree, {"new.txt": "Work"})
    git(shop.tree, "switch", "--detach", "HEAD~")


WORK = {
    "a new file": lambda shop: (shop.tree / "empty").touch(),
    "a commit": lambda shop: commit(shop.tree, {"README.md": "Changed"}),
    "a commit that it has left": commit_and_leave_the_branch,
    "a user's message": lambda shop: (records.send(shop.chat, "Thanks"), shop.finish()),
    "another chat": lambda shop: records.make_chat(shop.chat.worktree),
}


@pytest.mark.parametrize("work", WORK)
def test_a_run_stays_if_it_has(shop, work):
    shop.automate(when_done="nothing")
    run_now(shop)
    chat, tree = shop.chat, shop.tree
    shop.finish()
    WORK[work](shop)
    run_now(shop)
    assert (shop.runs[0]["tidied"], tree.exists()) == (False, True)
    assert git(shop.folder, "branch", "--list", chat.worktree.branch)
