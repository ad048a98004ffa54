"""Supervised tasks in the whole product, with real agents."""

import os
import signal
import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from celery import Celery
from playwright.sync_api import expect

from orca_web.platform.data_folder import DataFolder
from sessions_app.notifications import queue_of
from tests.browser.shell.test_everywhere import serious_faults
from tests.demo import story, task_story
from tests.support.fresh_load import expect_same_as_fresh_load
from tests.support.model_api.model_script import HttpError, Pause, Text
from tests.support.product import wait_until
from tests.support.races import Wire, until
from tests.support.reviewing import change_settings, reviews_of, use_repository
from tests.support.supervised import criterion, is_review, node, reviews, works

PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}


@pytest.fixture(scope="module", autouse=True)
def shop(site):
    """The demo's repository, with Codex for a reviewer."""
    task_story.allow_its_check(site.product.folder / "home")
    use_repository(site, "storefront", story.FILES | task_story.FILES)


def expect_phase(shell, phase):
    expect(shell.page.locator("#task-dock")).to_have_attribute("data-phase", phase, timeout=120_000)


def test_a_task_goes_from_objective_to_complete_and_a_second_inherits_nothing(site, open_shell):
    reading = Pause()

    def script(request):
        if is_review(request) and not reading.reached.is_set():
            return [Text("Let me ", "see.", reading), task_story.script(request)[-1]]
        return task_story.script(request)

    site.model.script, wires = script, []
    chat = site.new_chat(permission_mode="edits")
    shell = open_shell(chat, lambda page: wires.append(Wire(page)))
    page, cards = shell.page, shell.log.locator(".review")
    shell.send(f"/task {task_story.OBJECTIVE}")

    process = cards.first.locator(".process")
    expect(process.locator(".answer")).to_have_text("Let me see.")  # still streaming
    expect(cards.first).to_contain_text("Generating")
    expect(page.locator("#task-dock")).to_contain_text("Not approved")
    expect(shell.sidebar.locator("a.chat")).to_have_count(1)
    reading.release()
    expect_phase(shell, "awaiting_approval")
    expect(process).not_to_have_attribute("open", "")
    until(page, lambda: len(wires[0].wished("unembed")) == 2, "both reviewers to be let go")
    expect(cards.first).to_contain_text("not in the plan")
    expect(shell.sidebar.locator("#needs-you")).to_contain_text("approve")
    expect(page.locator("[data-node]")).to_have_text(
        [" Counter", " Throttle the view", " Document it"]
    )
    shell.button("Approve plan").click()
    expect_phase(shell, "complete")

    story_so_far = [(job["kind"], job["node_id"], job["verdict"]) for job in reviews_of(site, chat)]
    assert story_so_far == [
        *[("plan", None, "revise"), ("plan", None, "pass")],
        *[("node", "counter", "revise"), ("node", "counter", "pass")],
        *[("node", "view", "pass"), ("final", "docs", "pass")],
    ]
    assert "casefold" in (site.folder_of(chat) / "accounts/throttle.py").read_text()
    assert {("input" in r.body, is_review(r)) for r in site.model.requests} == {
        (True, True),
        (False, False),
    }
    expect(cards.nth(2).locator(".report strong")).to_have_text("as typed")
    expect(cards.nth(3)).to_contain_text("resubmission 1")
    expect(cards.last).to_contain_text("The task is complete.")
    expect(cards.last).to_contain_text("tokens in")
    expect(shell.log.locator(".mine")).to_have_count(1)
    expect(shell.log.locator(".run:has-text('task_report_node') + .review")).to_have_count(4)
    expect(page.locator("#task-dock [data-proof]")).to_have_text("checks passed")

    before = len(site.model.requests)
    shell.send("/task Write a note.")
    expect_phase(shell, "awaiting_approval")
    shell.send("/task approve")
    expect_phase(shell, "complete")
    told = " ".join(request.last_user_text for request in site.model.requests[before:])
    assert [word for word in ("Retry-After", "Throttle", "letter case") if word in told] == []
    every, asked = reviews_of(site, chat), len(site.model.requests)
    assert [job["kind"] for job in every[6:]] == ["plan", "final"]

    cards.nth(0).locator("> details > summary").click()
    cards.nth(1).locator(".report > summary").click()
    cards.nth(2).locator(".process > summary").click()
    page.goto(f"{page.url}?at=1")  # which loads it from its start
    assert cards.evaluate_all("all => all.map(card => card.dataset.job)") == [
        j["id"] for j in every
    ]
    expect(cards.nth(0).locator(".report")).to_be_hidden()
    expect(cards.nth(1).locator(".report .prose").first).to_be_hidden()
    expect(cards.nth(2).locator(".embed .answer").last).to_have_text("Decided.")
    expect(cards.nth(3).locator(".embed > div")).to_be_empty()
    shell.open_panel("Task")
    panel = page.locator("#task")
    panel.locator(".past > summary").click()
    expect(panel.locator(".past .outcome[data-status=satisfied]")).to_have_count(3)
    expect(panel.locator(".past .jobs")).to_contain_text("resubmission 1")
    expect(panel.locator(".objective").first).to_be_visible()  # though the panel overflows
    assert serious_faults(shell) == []
    cards.nth(2).locator(".cited a").first.click()
    expect(shell.log.locator(".sought")).to_contain_text("A@example.com: 0")
    assert len(site.model.requests) == asked
    assert [site.get(f"/chats/{job['reviewer_chat']}")["pid"] for job in every] == [None] * 8


def test_a_failed_review_says_why_and_is_retried_from_its_card(site, open_shell):
    refusal = [HttpError(401, "<b>Bad</b> key")]
    site.model.script = lambda r: (
        (refusal or [reviews(r)])[0] if is_review(r) else works(r, PLAN, None)
    )
    shell = open_shell(site.new_chat("Retried", agent="codex"))
    shell.send("/task Run it")
    card = shell.log.locator(".review")
    expect_phase(shell, "paused")
    card.locator(".fault").get_by_text("The reviewer is not signed in.").click()
    expect(card.locator(".fault .cause")).to_contain_text("<b>Bad</b> key")
    shell.open_panel("Task")
    shell.button("Review settings").click()
    shell.dialog.get_by_label("A plan is approved").select_option(label="once it passes")
    shell.button("Save").click()
    expect(shell.dialog).to_be_hidden()
    overrides = site.get(f"/repos/{site.repository_id}/review-settings")["overrides"]
    assert overrides == {"reviewer_model": "codex", "execution_approval": "after_review"}
    change_settings(site, execution_approval=None)
    shell.button("Close the panel").click()

    refusal.clear()
    card.get_by_role("button", name="Retry review").click()
    expect_phase(shell, "awaiting_approval")
    expect(card).to_have_count(1)
    expect(card.locator("> details > summary")).to_contain_text("1 retry")
    expect(card.get_by_role("button")).to_have_count(0)
    expect_same_as_fresh_load(shell)


@contextmanager
def repeating_celery_tasks(site, chats):
    data, over = DataFolder(site.product.folder / "data"), threading.Event()

    def repeat():
        with Celery(broker=f"redis+socket://{data.redis_socket}", set_as_current=False) as app:
            while not over.wait(0.5):
                for chat in [*chats.values()] * 2:
                    app.send_task("reconcile", [chat], queue=queue_of(data.host_id()), expires=1)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def test_a_worker_killed_in_any_state_doubles_nothing_and_waits_for_the_user(site):
    states = ["queued", "running", "repairing", "submitted"]
    pauses = {state: Pause() for state in states}

    def script(request):
        state = next(s for s in states if f"Stop when {s}" in " ".join(request.user_texts))
        step, held = len(request.tool_results), not pauses[state].reached.is_set()
        hold = Text("Wait", pauses[state])
        if not is_review(request):
            return hold if held and state == "queued" and step else works(request, PLAN, None)
        if held and state == "repairing":
            return hold if "without a decision" in request.last_user_text else Text("Fine.")
        if held and (state, step) in [("running", 1), ("submitted", 2)]:
            return hold
        return reviews(request)

    site.model.script, chats = script, {}
    with repeating_celery_tasks(site, chats):
        for state in states:
            chats[state] = chat = site.new_chat(agent="codex")
            site.post(f"/chats/{chat}/messages", text=f"/task Stop when {state}")
            wait_until(pauses[state].reached.is_set, f"a job that is {state}")
        assert [reviews_of(site, chat)[0]["state"] for chat in chats.values()] == states
        asked = len(site.model.requests)
        os.kill(site.product.pids().worker, signal.SIGKILL)

        def phases():
            tasks = [site.get(f"/chats/{chat}/task") for chat in chats.values()]
            return {(task["phase"], task["pause_reason"], task["plan_version"]) for task in tasks}

        wait_until(lambda: phases() == {("paused", "restart", 0)}, "every task to pause")
        for chat in chats.values():
            wait_until(lambda chat=chat: site.get(f"/chats/{chat}")["pid"] is None, "it to settle")
        assert len(site.model.requests) == asked

        for chat in chats.values():
            site.post(f"/chats/{chat}/task", command="resume")
        wait_until(lambda: phases() == {("awaiting_approval", None, 1)}, "every plan to pass")

    after = site.model.requests[asked:]
    assert all(map(is_review, after))
    assert not any("Stop when submitted" in request.user_texts[0] for request in after)
    for state, chat in chats.items():
        [job] = reviews_of(site, chat)
        causes = ["first"] if state in ("queued", "submitted") else ["first", "resume"]
        assert (job["state"], [each["cause"] for each in job["attempts"]]) == ("applied", causes)
        briefs = Counter("Review kind:" in text for text in site.texts(job["reviewer_chat"]))
        assert briefs[True] == len(causes)
