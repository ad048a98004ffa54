"""Entering and leaving the sandbox, and the mark that it leaves on a worktree."""

from uuid import uuid4

import pytest

from review_app.controller.landings import owning_chat
from review_app.pulls.rounds import chat_of
from sessions_app.actions.chats import controls, prewarming, viewings
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees.repositories import find_worktree
from sessions_app.actions.worktrees.trusting import trust_worktree
from sessions_app.models import Chat, Repository
from sessions_app.rules.refusals import Refusal
from sessions_app.web.chat import regions
from tests.support import records
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE


def choose(chat, mode):
    controls.update_chat(Requester(chat.creator), chat.id, options={"permission_mode": mode})


@pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])
@pytest.mark.parametrize(("before", "after"), [("edits", "sandbox"), ("sandbox", "edits")])
def test_a_change_in_mid_turn_holds_messages_for_the_new_mode(agent_host, model, before, after):
    pause = Pause()
    waiting = ToolUse("Bash", {"command": "sleep 600", "run_in_background": True})
    model.script = steps(waiting, Text("Begun", pause, " and ended."))
    chat = agent_host.new_chat(permission_mode=before)
    chat.send("first")
    wait_until(lambda: pause.reached.is_set() and chat.row.background_tasks, "a background task")

    chat.choose(permission_mode=after)
    chat.send("queued")
    steering = chat.send("steering")
    with pytest.raises(Refusal, match="new mode begins only then"):
        chat.send_now(steering)
    chat.row.messages.filter(id=steering).update(steer=True)  # as if it had just got in
    chat.choose(permission_mode=after)
    chat.wait_until_looked_at()
    drawn = regions.draw(chat.row)
    side = "enters" if after == "sandbox" else "leaves"
    assert f"{side} the sandbox when this turn ends" in drawn["activity"]
    assert "background tasks will end" in drawn["activity"]
    assert f"selected>{'Sandbox' if after == 'sandbox' else 'Accept edits'}<" in drawn["controls"]
    assert chat.states == ["delivered", "queued", "queued"]

    model.script = steps(Text("Done"))
    pause.release()
    chat.wait_for_states("delivered", "delivered", "delivered")
    assert agent_host.finish(chat) == "completed"
    first, *later = (message.fence for message in chat.messages)
    assert later == [chat.row.lease.fence] * 2 != [first] * 2
    assert chat.row.lease.sandboxed == (after == "sandbox")
    assert chat.row.reported_options["permission_mode"] == after
    assert sum("ended its background tasks" in text for text in chat.texts("status")) == 1
    assert "changing-sides" not in regions.draw(chat.row)["activity"]


def test_leaving_is_warned_of_once_and_only_a_message_starts_the_agent(db):
    chat = records.make_chat(permission_mode="sandbox")
    worktree = find_worktree(chat.worktree_id)
    assert ">Sandboxed<" in regions.draw(chat)["heading"]
    for mode in ("ask", "full", "sandbox", "edits"):
        choose(chat, mode)
    assert "Unsandboxed" in regions.draw(Chat.objects.get(id=chat.id))["heading"]
    for each in (chat, records.make_chat(worktree)):
        assert ["all your rights" in item.text for item in each.items.all()] == [True]
    assert not records.make_chat().items.exists()

    viewing = uuid4()
    viewings.begin(viewing, chat.id)
    viewings.hold(viewing, chat.id, typed=True)
    prewarming.warm(chat.creator, worktree, "claude", "ask")
    assert not Chat.objects.exclude(start_wanted_at=None).exists()


def test_a_worktree_is_trusted_only_with_no_chat_in_its_sandbox(db):
    chat = records.make_chat(permission_mode="sandbox")
    asker, place = Requester(chat.creator), chat.worktree_id
    with pytest.raises(Refusal, match="is in the sandbox"):
        trust_worktree(asker, place)
    assert find_worktree(place).sandboxed
    controls.update_chat(asker, chat.id, archived=True)
    assert trust_worktree(asker, place)["sandboxed"] is False
    controls.update_chat(asker, chat.id, archived=False)
    assert find_worktree(place).sandboxed

    records.make_starting(chat)
    choose(chat, "ask")
    with pytest.raises(Refusal, match="has yet to leave the sandbox"):
        trust_worktree(asker, place)
    Repository.objects.update(sandbox_required=True)
    with pytest.raises(Refusal, match="no worktree can be trusted"):
        trust_worktree(asker, place)


def test_orca_gives_work_only_to_a_chat_in_the_sandbox(db):
    inside = records.make_chat(permission_mode="sandbox")
    worktree = find_worktree(inside.worktree_id)
    records.send(inside)
    records.send(outside := records.make_chat(worktree, permission_mode="full"))
    assert owning_chat(worktree) == outside
    assert owning_chat(worktree, to_prompt=True) == chat_of(worktree) == inside
    choose(inside, "ask")
    assert owning_chat(worktree, to_prompt=True) is None
    with pytest.raises(Refusal, match="only to a chat in Sandbox mode"):
        chat_of(worktree)
