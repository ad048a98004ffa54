"""What the pinned agents use is counted in full, and a budget ends their loops."""

import json
import threading
from itertools import count

import psutil
import pytest

from review_app import actions
from review_app.models import Task
from sessions_app.access import Access
from sessions_app.actions import agents, jobs, spending
from sessions_app.actions.chats import forking, going_on, rewinding
from sessions_app.models import Item
from sessions_app.queries import usage
from tests.conformance.conftest import agent, agent_host, host_settings, model
from tests.runtime.user import OpenChat
from tests.support.model_api.model_script import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Text,
    ToolUse,
    echo,
    steps,
)
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE
from tests.support.supervised import criterion, is_review, node, passes_at_once, works

__all__ = ["agent", "agent_host", "host_settings", "model"]

CALL = INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS
PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}


def used(part="total"):
    return usage.usage(Access(staff=True), 2, "UTC")[part]


def tokens(total):
    return total["input_tokens"] + total["output_tokens"]


def assert_the_total_is_the_sum_of_the_turns():
    ends = Item.objects.filter(kind="turn", turn__isnull=False, data__has_key="input_tokens")
    turns, total = [end.data for end in ends], used()
    assert (tokens(total), total["turns"]) == (sum(map(tokens, turns)), len(turns))
    assert total["cost_usd"] == pytest.approx(sum(turn.get("cost_usd", 0) for turn in turns))


def give_opencode_prices(agent_host):
    profile = OPENCODE.profile(agent_host.worker_host.folder / "agent-home", agent_host.model.url)
    config = json.loads(profile["environment"]["OPENCODE_CONFIG_CONTENT"])
    config["provider"]["scripted"]["models"]["one"]["cost"] = {"input": 5, "output": 25}
    profile["environment"]["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    agents.change_agent(agent_host.worker_host.requester, "opencode", agents.Changes(**profile))


def wait_until_stopped(chat, words):
    wait_until(lambda: chat.row.stoppage and not chat.row.busy, "the budget to stop it")
    assert words in chat.shown["error"]["message"]


def test_a_budget_stops_an_endless_turn(agent_host, agent, model):
    asker, numbers = agent_host.worker_host.requester, count()
    if agent is OPENCODE:
        give_opencode_prices(agent_host)
    chat = agent_host.new_chat(permission_mode="edits")
    # Never the same call twice, or OpenCode would ask whether it is stuck.
    model.script = lambda request: agent.plan_step(f"Step {next(numbers)}")
    spending.set_daily_budget(
        asker, *((None, 3 * CALL) if agent is CODEX else (0.0015, None)), "UTC"
    )
    chat.send("never end")
    wait_until_stopped(chat, "Today's budget of ")
    assert chat.turns == ["stopped"]
    # The last call may have been cut off, and then no agent counts it.
    assert tokens(used()) in (CALL * len(model.requests), CALL * (len(model.requests) - 1))
    assert tokens(used()) >= 3 * CALL
    assert used()["unpriced_tokens"] == (tokens(used()) if agent is CODEX else 0)
    assert_the_total_is_the_sum_of_the_turns()


@pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
def test_a_budget_stops_a_task_that_loops(agent_host, model):
    asker, chat = agent_host.worker_host.requester, agent_host.new_chat(permission_mode="edits")

    def talks_and_never_reports(request):
        if is_review(request):
            return passes_at_once(request)
        if "task_submit_plan" in request.last_user_text.rpartition("Next: ")[2]:
            return works(request, PLAN, None)
        return Text("Nearly there.")

    model.script = talks_and_never_reports
    settings = {"task_budget_tokens": 7 * CALL}
    settings |= {"execution_approval": "after_review", "max_automatic_rounds_without_report": 50}
    actions.change_settings(asker, agent_host.worker_host.repository.id, settings)
    chat.send("/task Run it")
    for budgets in (1, 2):
        wait_until(lambda: Task.objects.get().pause_reason, "the task to pause")
        assert Task.objects.get().pause_reason == "budget"
        wait_until_stopped(chat, f"This task's budget of {7 * CALL} tokens is spent.")
        assert tokens(used()) == budgets * 7 * CALL
        if budgets == 1:
            going_on.go_on(asker, chat.id, "reset")
    assert tokens(used("reviews")) > 0
    assert tokens(usage.of_chat(chat.row)) == tokens(used())
    assert_the_total_is_the_sum_of_the_turns()


@pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
def test_claude_counts_each_call_once_whatever_becomes_of_its_conversation(agent_host, model):
    asker, chat = agent_host.worker_host.requester, agent_host.new_chat(permission_mode="edits")
    agent_host.finish(chat, "first")
    price = used()["cost_usd"]

    def assert_counted(calls_aside=0):
        calls = len(model.requests) + calls_aside
        assert tokens(used()) == calls * CALL
        assert used()["cost_usd"] == pytest.approx(calls * price, abs=price / 3)
        assert_the_total_is_the_sum_of_the_turns()

    task = {"description": "Help", "prompt": "help", "run_in_background": False}
    helps, delegates = steps(Text("Helped")), steps(ToolUse("Agent", task), Text("Done"))
    model.script = lambda r: (delegates if r.last_user_text == "delegate" else helps)(r)
    agent_host.finish(chat, "delegate")
    assert len(model.requests) == 4
    assert_counted()

    model.script = echo
    agent_host.configure()  # which ends it, so that it saves its total
    chat.wait_until_at_rest()
    agent_host.finish(chat, "after a restart")
    assert_counted()

    psutil.Process(chat.shown["pid"]).kill()
    chat.wait_until_at_rest()
    agent_host.finish(chat, "after a kill")
    assert_counted()

    jobs.outcome_of(rewinding.rewind(asker, chat.messages[-1].id, "conversation"))
    agent_host.finish(chat, "after a rewind")
    assert_counted()

    copied = jobs.outcome_of(forking.fork(asker, chat.id, None, None))
    fork = OpenChat(copied["chat"], asker, None)
    agent_host.finish(fork, "in a fork")
    assert usage.of_chat(fork.row)["cost_usd"] == pytest.approx(price, abs=price / 3)
    agent_host.finish(fork, "/clear")
    agent_host.finish(fork, "after a clear")
    assert_counted()


@pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
def test_a_price_that_claude_only_guesses_is_unknown(agent_host, model):
    profile = CLAUDE.profile(agent_host.worker_host.folder / "agent-home", model.url)
    profile["environment"]["ANTHROPIC_MODEL"] = "a-model-of-our-own"
    agents.change_agent(agent_host.worker_host.requester, "claude", agents.Changes(**profile))
    model.script = steps(CLAUDE.plan_step("Greet"), Text("Hello"))
    agent_host.finish(agent_host.new_chat(), "greet me")
    assert (used()["cost_usd"], used()["unpriced_tokens"]) == (0, 2 * CALL)


@pytest.mark.parametrize("agent", [CODEX], ids=["codex"])
def test_a_budget_stops_a_subagent_that_outlasts_its_turn(agent_host, model):
    spawn = ToolUse("spawn_agent", {"task_name": "loop", "message": "loop"}, "collaboration")
    chat, delegates = agent_host.new_chat(), steps(spawn, Text("Asked"))

    def script(request):
        if "x-openai-subagent" not in str(request.body):
            return delegates(request)
        turn_is_over.wait()
        return CODEX.plan_step("Again")

    model.script, turn_is_over = script, threading.Event()
    spending.set_daily_budget(agent_host.worker_host.requester, None, 5 * CALL, "UTC")
    chat.send("delegate")
    chat.wait_for_turns("completed")
    turn_is_over.set()
    wait_until_stopped(chat, "Today's budget of ")
    assert 5 * CALL <= tokens(used()) <= len(model.requests) * CALL
    assert_the_total_is_the_sum_of_the_turns()
