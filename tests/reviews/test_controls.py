"""The user's hold on a task, and what its cards tell them."""

import re

import pytest

from review_app import actions
from review_app.controller.outdating import look_at_files
from review_app.tools import calls, verifying
from sessions_app.actions.chats import controls
from sessions_app.models import Operation, Worktree
from sessions_app.providers import events
from sessions_app.web.chat import transcript
from tests.reviews.task_chat import PLAN, card, card_html, dock
from tests.support import records
from tests.support.refusals import refused
from tests.support.supervised import node

DECIDE = "task_review_decision"


def test_an_agent_that_cannot_go_on_says_why_and_the_task_waits(task_chat):
    agent = task_chat.activate().primary.begin()
    assert "That is a good outcome" in agent.told
    assert calls.call(
        agent.claim, "task_report_blocker", {"reason": "`test_a` is <b>wrong"}
    ).ends_turn
    agent.end()

    assert (task_chat.standing, task_chat.waiting, agent.chat.supervision) == (
        "blocker",
        [],
        "blocked",
    )
    assert "<code>test_a</code> is &lt;b&gt;wrong" in dock(task_chat)
    task_chat.say("/task resume")
    assert (task_chat.task.blocker, len(task_chat.waiting)) == ("", 1)


def test_a_refused_submission_does_not_end_the_turn(task_chat):
    agent = task_chat.activate().primary.begin()
    report = {"node_id": "n1", "evidence": "Done."}
    replies = [calls.call(agent.claim, "task_report_node", report | {"attempt": n}) for n in (2, 1)]
    assert [reply.ends_turn for reply in replies] == [False, True]


def test_calls_made_together_with_a_nodes_start_are_in_its_index(task_chat):
    either = [node("n1", "Build", "c1"), node("n2", "Tune", "c2", depends_on=[])]
    agent = task_chat.activate(PLAN | {"nodes": either}).primary.begin()
    assert task_chat.nodes == [("pending", 1)] * 2
    early = agent.run()
    agent.do("task_start_node", node_id="n2", attempt=1)
    agent.do("task_report_node", node_id="n2", attempt=1, evidence="Done.")
    agent.end()
    assert task_chat.reviewer.brief.commands == [early]


def test_after_a_final_review_that_sent_it_back_the_agent_is_told_to_mend(task_chat):
    task_chat.activate().report()
    task_chat.review()
    task_chat.report("n2")
    task_chat.review("revise", "It is slow.")
    assert 'Finish node "n2"' in task_chat.waiting[0]
    task_chat.report("n2")
    assert task_chat.reviewer.brief["earlier_finding"] == "It is slow."


def test_tools_that_add_to_a_review_are_not_marked_as_only_reading():
    hints = {t.name: t.listed()["annotations"]["readOnlyHint"] for t in verifying.TOOLS}
    assert {name for name in hints if hints[name]} == {
        "inspect_task_artifact",
        "read_review_evidence",
    }


def test_only_a_bad_argument_earns_a_correction(task_chat):
    reviewer = task_chat.submit_plan().reviewer.begin()
    reviewer.refused("run_review_check", argv=["true"])
    reviewer.end()
    assert (task_chat.faults, task_chat.latest_review.corrections) == (
        [("protocol_missing", "supplement")],
        0,
    )


def test_a_task_goes_on_when_automatic_continuation_is_turned_on_again(task_chat):
    task_chat.set(automatic_continuation=False)
    task_chat.activate().report()
    task_chat.review()
    task_chat.tick()
    task_chat.set(automatic_continuation=None)
    task_chat.tick()
    assert len(task_chat.waiting) == 1


@pytest.mark.parametrize(("finished", "phase"), [(False, "paused"), (True, "complete")])
def test_pause_is_never_refused(task_chat, finished, phase):
    task = (task_chat.complete() if finished else task_chat.activate()).task
    assert (
        actions.control_task(task_chat.requester, task.chat_id, "pause", 1, task.id)["phase"]
        == phase
    )


def test_no_review_is_retried_in_an_archived_chat(task_chat):
    task_chat.submit_plan().reviewer.begin().fail("Bad key", "signed_out")
    controls.update_chat(task_chat.requester, task_chat.primary.id, archived=True)
    with refused("chat_archived"):
        actions.control_task(task_chat.requester, task_chat.primary.id, "retry-review", None, None)


@pytest.mark.parametrize("typed", ["/task help", "/task --help", "/task ?"])
def test_help_starts_no_task(task_chat, typed):
    task_chat.say(typed)
    chat = task_chat.primary.chat
    assert (chat.tasks.count(), "approve" in chat.items.latest("seq").text) == (0, True)


@pytest.mark.parametrize("stage", ["planning", "awaiting_approval", "active"])
def test_clearing_can_be_undone(task_chat, stage):
    task_chat.submit_plan().review("revise" if stage == "planning" else "pass")
    if stage == "active":
        task_chat.say("/task approve")
    nodes = task_chat.nodes
    task_chat.say("/task clear")
    assert re.search(r'data-phase="cleared"(?![^>]*hidden).*>Undo<', dock(task_chat), re.S)

    task_chat.say("/task restore")
    assert (task_chat.standing, task_chat.waiting) == ("user", [])
    task_chat.say("/task resume")
    assert (task_chat.standing, task_chat.nodes) == (stage, nodes)


def test_a_refusal_is_shown_in_words_and_a_failure_outside_the_fold(task_chat):
    reviewer = task_chat.submit_plan().reviewer.begin()
    for _ in range(3):
        reviewer.refused(DECIDE, **reviewer.brief.decision(cited=[999]))
    call = reviewer.chat.items.latest("seq")
    task_chat.tick()

    words = "The decision was not recorded. Unread seqs: 999."
    assert words in card(task_chat)
    assert words in transcript.draw_blocks(reviewer.chat, [call.block]).blocks[call.block]
    foot = card_html(task_chat).rpartition("</details>")[2]
    assert ("decision was refused" in foot, "Retry review" in foot) == (True, True)


def test_the_live_line_says_what_the_reviewer_is_doing(task_chat):
    def live():
        line = re.search(r'id="live-.*?</div>', card_html(task_chat), re.S)
        return line[0] if line else ""

    review = task_chat.submit_plan().latest_review
    assert "Starting" in live()
    reviewer = task_chat.reviewer.begin()
    assert ("Generating" in live(), f'data-until="{review.due_at.isoformat()[:19]}' in live()) == (
        True,
    ) * 2
    for key in ("read_task_text", "read_task_input"):
        reviewer.hear(events.ToolStarted(key, events.ToolCall(key, "orca", "")))
    assert re.search("Reading.*read_task_text.*read_task_input", live(), re.S)
    reviewer.hear(events.ToolFinished("read_task_text", "No", failed=True))
    assert ("read_task_text" in live(), "read_task_input" in live()) == (False, True)
    last_event = reviewer.chat.items.latest("revision").updated_at
    assert f'data-since="{last_event.isoformat()}"' in live()
    review.checks.create(worktree=review.chat.worktree, number=1, argv=["true"], timeout_ms=1)
    assert "Checking" in live()
    reviewer.decide()
    assert live() == ""


def test_in_a_plain_folder_a_later_edit_outdates_a_command_and_then_the_result(task_chat, tmp_path):
    Worktree.objects.update(path=str(tmp_path))
    edit = events.ToolCall("Edit", "edit", "a.py")
    task_chat.activate().report(work=lambda agent: (agent.run(), agent.use(edit)))
    reviewer = task_chat.reviewer.begin()
    assert "evidence_of_the_wrong_kind" in reviewer.refused(DECIDE, **reviewer.brief.decision())

    task_chat.say("/task clear")
    assert "reviewed, not run" in card(task_chat.complete())
    (tmp_path / "a.py").write_text("changed")
    look_at_files(Worktree.objects.get())
    assert "outdated: reviewed, not run" in card(task_chat)


def test_a_bad_setting_is_marked_at_its_field_with_the_fold_open(task_chat, client):
    client.force_login(records.make_user())
    address = f"/dialogs/repositories/{task_chat.primary.chat.worktree.repository_id}/reviews"
    assert "<details>" in client.get(address).text
    drawn = client.post(address, {"review_repair_attempts": "9"}).text
    assert "<details open>" in drawn
    assert re.search(
        r'value="9"[^>]*autofocus[^>]*><p class="error"[^>]*>This must be .* 0 to 3', drawn
    )


def test_records_link_a_message_to_its_ledger_row_and_show_a_reviews_reads(task_chat, client):
    client.force_login(records.make_user())
    message = task_chat.say("/task Make it run")
    task_chat.submit_plan(objective="").review()
    row, review = Operation.objects.get(op_id=message.op_id), task_chat.latest_review
    assert (
        f"/operation/{row.pk}/"
        in client.get(f"/admin/sessions_app/message/{message.id}/change/").text
    )
    assert (
        review.reads.last().digest
        in client.get(f"/admin/review_app/review/{review.id}/change/").text
    )
