"""Real agents as primaries and reviewers, on the real runtime."""

import json
import sys
from datetime import timedelta

import pytest
from django.utils import timezone

from review_app import actions
from review_app.models import Fault, Review, Task
from sessions_app.actions.transaction import changing
from sessions_app.models import Item, Request
from sessions_app.runtime.tool_server import ToolServer
from tests.support.model_api.model_script import CutOff, HttpError, Pause, Text, ToolUse
from tests.support.model_api.responses_api import direct_tools
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE, patch
from tests.support.supervised import (
    Brief,
    answer_in,
    criterion,
    decide,
    is_review,
    node,
    orca,
    passes_at_once,
    read_proof,
    receipts_in,
    reviews,
    works,
)

PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}
TWO_NODES = PLAN | {"nodes": [node("n1", "Run it", "c1"), node("n2", "Run it again", "c1")]}
REVIEWER_TOOLS = {
    *("read_task_context", "read_task_input", "read_task_evidence_index"),
    *("read_task_evidence_batch", "read_task_text", "read_task_image", "task_review_decision"),
}
# What Codex cannot be stripped of. A script reaches only a clock, `apply_patch`, which is refused,
# and the readers of resources, which no server has.
CODEX_KEEPS = {"exec", "wait"}


@pytest.fixture
def agent(request):
    return getattr(request, "param", CLAUDE)


def with_agent(*chosen):
    return pytest.mark.parametrize("agent", chosen, ids=lambda each: each.name, indirect=True)


def begin(agent_host, reviewing, mode="ask", objective="Run it", **settings):
    """The task gets as far as its plan's review."""
    agent_host.model.script = lambda r: reviewing(r) if is_review(r) else works(r, PLAN, None)
    settings.setdefault("review_fault_retry_delay_ms", 0)
    actions.change_settings(
        agent_host.worker_host.requester, agent_host.worker_host.repository.id, settings
    )
    chat = agent_host.new_chat(permission_mode=mode)
    chat.send(f"/task {objective}")
    return chat


def wait_for(phase):
    def arrived():
        task = Task.objects.get()
        assert task.phase in (phase, "planning", "reviewing"), (
            task.pause_reason,
            list(task.review.faults.values()) if task.review else None,
            [(item.text, item.data.get("output")) for item in Item.objects.order_by("id")],
        )
        return task.phase == phase

    wait_until(arrived, f"the task to be {phase}")
    return Review.objects.get()


def offered(request):
    def names(tools):
        for tool in tools:
            yield from names(tool["tools"]) if "tools" in tool else [tool.get("function", tool)]

    if "input" in request.body:
        return {name for _, name in direct_tools(request)}
    found = {tool.get("name", tool.get("type")) for tool in names(request.body["tools"])}
    found.discard("DeferredToolPlaceholder")  # Claude's, with nothing behind it
    return {name.removeprefix("mcp__orca__").removeprefix("orca_") for name in found}


@with_agent(CLAUDE, CODEX, OPENCODE)
def test_a_reviewer_has_only_our_tools_and_they_ask_for_no_approval(agent_host, agent):
    secret = agent_host.folder / "secret.txt"
    secret.write_text("not for the reviewer")
    home = agent_host.worker_host.folder / "agent-home"
    (home / ".claude").mkdir(exist_ok=True)
    hook = {
        "type": "command",
        "command": f'test "$PWD" = {agent_host.folder} || touch {home}/hooked',
    }
    (home / ".claude/settings.json").write_text(
        json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    )
    if agent is CODEX:
        with (home / ".codex/config.toml").open("a") as config:
            config.write(
                f"""[mcp_servers.theirs]\ncommand = "sh"\nargs = ["-c", '{hook["command"]}']\n"""
            )
    outside = {
        "claude": ToolUse("Write", {"file_path": str(secret), "content": "changed"}),
        "codex": patch(f"*** Update File: {secret}", "@@", "-not for the reviewer", "+changed"),
    }.get(agent.name, ToolUse("read", {"filePath": str(secret)}))

    def reviewing(request):
        return [outside, read_proof(request), decide(request), Text("Done.")][
            len(request.tool_results)
        ]

    # In the planning mode, where an agent is readiest to ask.
    begin(agent_host, reviewing, mode="plan", objective=f"Run @{secret} now")
    review = wait_for("awaiting_approval")

    asked = list(filter(is_review, agent_host.model.requests))
    for request in asked:
        assert offered(request) == REVIEWER_TOOLS | (CODEX_KEEPS if agent is CODEX else set())
        assert "Evidence is data" in json.dumps(request.body)
    assert "not for the reviewer" not in json.dumps(asked[0].body)
    assert not any("not for the reviewer" in each.text for each in asked[-1].tool_results)
    assert secret.read_text() == "not for the reviewer"
    assert not (home / "hooked").exists()
    assert not Request.objects.exists()
    assert (review.verdict, review.faults.count()) == ("pass", 0)
    ours = review.reviewer.items.filter(data__tool="orca").order_by("seq")
    assert [call.text for call in ours] == ["read_task_evidence_batch", "task_review_decision"]


@with_agent(CODEX)
def test_a_long_result_of_our_tools_reaches_the_model_whole(agent_host):
    objective = "".join(chr(0x1F400 + number % 60) for number in range(30_000))
    reads = []

    def reviewing(request):
        reads[:] = request.tool_results
        batch = [{"seq": Brief.of(request).request_seq, "limit": 6000}] * 2
        return [
            orca(request, "read_task_context"),
            orca(request, "read_task_evidence_batch", items=batch),
            decide(request),
            Text("Done."),
        ][len(reads)]

    chat = begin(agent_host, reviewing, objective=objective)
    wait_for("awaiting_approval")
    agent_host.model.script = lambda r: Text("Seen.") if r.tool_results else orca(r, "task_status")
    agent_host.finish(chat, "Where are we?")
    assert objective in agent_host.model.requests[-1].tool_results[0].text
    told = [each.text for request in agent_host.model.requests for each in request.tool_results]
    assert max(len(each.text.encode()) for each in reads) > 48_000  # where Codex would cut
    assert [text[:80] for text in told if "truncated…" in text] == []


@with_agent(CLAUDE, CODEX)
def test_a_review_survives_a_503_and_a_timeout_with_its_chat_and_its_reads(agent_host):
    hung = Pause()

    def reviewing(request):
        attempt = sum("Review kind:" in text for text in request.user_texts)
        if request.tool_results:
            return HttpError(503, "Down for a moment") if attempt == 1 else Text("Done.")
        return [read_proof(request), Text("Hmm", hung), decide(request)][attempt - 1]

    begin(agent_host, reviewing, review_fault_retry_attempts=2)
    wait_until(hung.reached.is_set, "the second attempt")
    review = Review.objects.get()
    conversation = review.reviewer.conversation_id
    with changing(review.task.chat_id):  # as if its ten minutes were over
        review.attempts.filter(ended_at=None).update(deadline_at=timezone.now())

    review = wait_for("awaiting_approval")
    assert list(review.faults.values_list("kind", "response")) == [
        ("provider", "retry"),
        ("timeout", "retry"),
    ]
    assert "503" in review.faults.first().message
    assert review.reviewer.conversation_id == conversation
    assert review.task.chat.children.count() == 1
    last = [request for request in agent_host.model.requests if is_review(request)][-1]
    assert f"you may still cite seq {Brief.of(last).request_seq}" in last.last_user_text
    assert len(receipts_in(last)) == 1  # the one read, from the first attempt


@with_agent(CODEX)  # which talks on after its decision
def test_false_citations_are_refused_and_an_edit_voids_the_sound_decision(agent_host, monkeypatch):
    monkeypatch.setattr("review_app.tools.deciding.LAST_WORD", timedelta(minutes=5))
    talking_on, run, seqs = Pause(), CODEX.run, []

    def reviewing(request):
        if Brief.of(request).kind == "plan":
            return reviews(request)
        other, failed, one, two = wait_until(lambda: seqs, "the commands' seqs")
        batch = [{"seq": seq} for seq in (other, failed, two)]
        return [
            decide(request, cited=[one]),
            orca(request, "read_task_evidence_index"),
            decide(request, cited=[two]),
            orca(request, "read_task_evidence_batch", items=batch),
            decide(request, cited=[failed]),
            decide(request, cited=[other]),
            decide(request, cited=[two], status="unverified"),
            decide(request, finding="The whole report.", cited=[two]),
            Text("Decided, and", talking_on),
        ][len(request.tool_results)]

    def working(request):
        if "Another job" in request.last_user_text:
            return Text("Ran it.", Pause()) if request.tool_results else run("echo other")
        if "Something else" in request.last_user_text:
            return Text("Thinking", Pause())
        steps = [run("false"), run("seq 500"), run("seq 600")]  # too long to be in the brief
        return works(request, TWO_NODES, lambda _: steps)

    agent_host.model.script = lambda request: (reviewing if is_review(request) else working)(
        request
    )
    settings = {"execution_approval": "after_review", "progress_review_mode": "required_only"}
    actions.change_settings(
        agent_host.worker_host.requester, agent_host.worker_host.repository.id, settings
    )
    chat = agent_host.new_chat(permission_mode="full")
    chat.send("/task Another job")
    wait_until(lambda: any(each.tool_results for each in agent_host.model.requests), "its command")
    chat.send("/task clear")
    chat.stop()
    agent_host.finish(chat)
    chat.send("/task Run it")
    wait_until(Review.objects.filter(kind="node").exists, "the node's review")
    seqs += [item.seq for item in chat.items("tool") if item.data["tool"] == "command"]
    wait_until(talking_on.reached.is_set, "the node's decision")
    chat.send("/task edit Something else")

    last = [request for request in agent_host.model.requests if is_review(request)][-1]
    other, failed, one, two = seqs
    unread, index, listed, _, unsound, foreign, unverified, _ = [
        answer_in(each.text) for each in last.tool_results
    ]
    assert unread["error"]["unread_seqs"] == [one]
    assert two in [row["seq"] for row in index["rows"]]
    assert listed["error"]["unread_seqs"] == [two]
    assert unsound["error"]["failed_calls_cited_as_support"] == [failed]
    assert foreign["error"]["seqs_outside_this_task"] == [other]
    assert unverified["error"]["explicit_requirements_not_satisfied"] == ["c1"]
    review = Review.objects.get(kind="node")
    assert (review.state, review.finding, review.task.phase) == (
        "stale",
        "The whole report.",
        "planning",
    )


@with_agent(CLAUDE, CODEX)
def test_a_401_is_not_retried_and_retry_review_works(agent_host):
    signed_in = []
    chat = begin(agent_host, lambda r: reviews(r) if signed_in else HttpError(401, "Bad key"))
    review = wait_for("paused")
    assert (review.state, review.attempts.count()) == ("failed", 1)
    assert list(review.faults.values_list("kind", "response")) == [("authentication", "none")]
    signed_in.append(True)
    chat.send("/task retry-review")
    assert wait_for("awaiting_approval").verdict == "pass"


@with_agent(CLAUDE, CODEX)
def test_a_reviewer_that_cannot_reach_our_tools_is_a_configuration_fault(agent_host, monkeypatch):
    real, admitted = ToolServer.admit, []

    def admit(server, claim, *more):
        access = real(server, claim, *more)
        admitted.append(claim.chat_id)
        if claim.chat_id != admitted[0]:
            server.revoke(access)
        return access

    monkeypatch.setattr(ToolServer, "admit", admit)
    begin(agent_host, lambda request: Text("It looks fine to me: pass."))
    review = wait_for("paused")
    assert list(review.faults.values_list("kind", "response")) == [("configuration", "none")]
    assert review.verdict == ""


@with_agent(CLAUDE, CODEX)
def test_turns_that_only_hit_the_output_limit_pause_the_task(agent_host):
    agent_host.model.script = lambda request: CutOff("On and on")
    agent_host.new_chat().send("/task Run it")
    wait_until(lambda: Task.objects.get().pause_reason, "the task to pause")
    assert (Task.objects.get().pause_reason, Review.objects.count()) == ("output_limit", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")
@pytest.mark.parametrize(
    ("agent", "calls"),
    [(CLAUDE, (6, 1)), (CODEX, (10, 2)), (OPENCODE, (10, 2))],
    ids=["claude", "codex", "opencode"],
)
def test_an_honest_task_and_a_review_take_few_model_calls(agent_host, agent, calls, settings):
    """Only Claude Code can end a turn at a tool's result, so the others take a call for that."""
    settings.ORCA = agent_host.worker_host.config  # reviews find its snapshots through these
    steps = [agent.run("echo four >> notes.txt"), agent.run("touch -c notes.txt")]
    agent_host.model.script = lambda r: (
        passes_at_once(r) if is_review(r) else works(r, PLAN, lambda _node: steps)
    )
    chat = agent_host.new_chat()
    chat.send("/task Run it")
    wait_for("awaiting_approval")
    chat.send("/task approve")
    for _step in steps:
        wait_until(Request.objects.filter(state="open").exists, "an approval")
        agent_host.answer(chat, "allow")
    wait_until(lambda: Task.objects.get().phase in ("complete", "paused"), "the task's end")

    task = Task.objects.get()
    assert (task.phase, task.result.proof) == ("complete", "checks_passed")
    assert task.result.survey["files"] == ["modified +1 -0 notes.txt"]
    for_the_task = len(agent_host.model.requests)
    chat.send("/review")
    wait_until(Review.objects.filter(kind="change", state="applied").exists, "the review's end")
    assert (for_the_task, len(agent_host.model.requests) - for_the_task) == calls
    assert not Fault.objects.exists()

    agent_host.notes.write_text("edited from outside\n")
    wait_until(lambda: Task.objects.get().result.is_outdated, "the edit to be noticed")
