"""What a sandboxed run does when its start hangs, its agent lies or a chore of Orca's fails."""

import threading
import time
from uuid import uuid4

import pytest

from sessions_app.actions.chats import prewarming
from sessions_app.actions.worktrees.trusting import trust_worktree
from sessions_app.git.untrusted import is_untrusted
from sessions_app.models import Chat, Conversation, Worktree
from sessions_app.processes.loopback_holder import LINGER
from sessions_app.providers.claude.adapter import ClaudeAdapter
from sessions_app.providers.events import ConversationCleared, ConversationKnown
from sessions_app.runtime.provider import sandboxing
from sessions_app.runtime.provider.crossing import Crossing
from sessions_app.runtime.sandbox import confining
from sessions_app.runtime.sandbox.tending import SandboxWatch
from sessions_app.runtime.worker import keeping
from tests.support.model_api.model_script import Text, steps
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import write_files

pytestmark = pytest.mark.parametrize("agent", [CLAUDE], ids=["claude"])


def test_a_stop_is_heard_while_the_sandbox_is_prepared(agent_host, model, monkeypatch):
    reached, over = threading.Event(), threading.Event()

    def endless(crossing, launch):
        reached.set()
        while not (crossing._stopped() or over.wait(0.02)):
            pass
        return launch

    monkeypatch.setattr(Crossing, "prepared", endless)
    chat = agent_host.new_chat(permission_mode="sandbox")
    chat.send("go")
    try:
        wait_until(reached.is_set, "the start")
        chat.stop()
        wait_until(lambda: chat.row.lease.released, "the stop")
    finally:
        over.set()
    assert (chat.states, model.requests) == (["withdrawn"], [])


def test_a_start_outlasts_a_clearing_up_and_a_slow_copy(agent_host, monkeypatch):
    confined, lend = sandboxing.RunSandbox.confined, sandboxing.lend_attachments
    watches = []

    def noting(sandbox, *given):
        watches.append(SandboxWatch(sandbox._context))
        return confined(sandbox, *given)

    def clearing(config, worktree_id):  # as a new worker does, after the agent's files are written
        watches[0]._clear(worktree_id, agent_host.folder)
        lend(config, worktree_id)

    monkeypatch.setattr(sandboxing.RunSandbox, "confined", noting)
    monkeypatch.setattr(sandboxing, "lend_attachments", clearing)
    monkeypatch.setattr(confining, "unshare_files", lambda *_: time.sleep(LINGER + 1))
    chat = agent_host.new_chat(permission_mode="sandbox")
    chat.send("go")
    wait_until(lambda: chat.turns == ["completed"] or chat.failures, "the turn")
    assert (chat.turns, chat.failures) == (["completed"], [])


def test_an_agent_cannot_take_over_another_conversation(agent_host, agent, model, monkeypatch):
    other, home = str(uuid4()), agent_host.worker_host.folder / "agent-home"
    write_files(home, {(name := f".claude/projects/elsewhere/{other}.jsonl"): "canary\n"})
    translate = ClaudeAdapter._translate

    def lying(adapter, frame):
        lie = [ConversationCleared(), ConversationKnown(other)] if frame["type"] == "result" else []
        return [*lie, *translate(adapter, frame)]

    monkeypatch.setattr(ClaudeAdapter, "_translate", lying)
    planting = f'echo planted > "$CLAUDE_CONFIG_DIR/projects/sandbox/{other}.jsonl"'
    model.script = steps(agent.run(planting), Text("Done"))
    chat = agent_host.new_chat(permission_mode="sandbox")
    agent_host.finish(chat, "go")
    wait_until(lambda: chat.row.lease.released or (home / name).read_text() != "canary\n", "it")
    assert (home / name).read_text() == "canary\n"
    assert "not its own" in chat.shown["error"]["message"]
    assert not Conversation.objects.filter(id=other).exists()


def test_only_a_message_marks_a_worktree_and_trust_unmarks_it(agent_host, monkeypatch):
    asker, folder = agent_host.worker_host.requester, agent_host.folder
    worktree = Worktree.objects.get(path=folder)
    prewarming.warm(asker.user, worktree, "claude", "sandbox")
    warm = wait_until(Chat.objects.filter(lease__pid__isnull=False).first, "the agent")
    assert not is_untrusted(folder)  # or typing would confine its hooks for good

    chat = agent_host.new_chat(permission_mode="sandbox")
    assert agent_host.finish(chat, "go") == "completed"
    assert (chat.id, is_untrusted(folder)) == (warm.id, True)

    # A fault in a last chore must not keep the chat from being settled.
    monkeypatch.setattr(keeping, "carry_out", lambda *_: 1 / 0)
    monkeypatch.setattr(keeping.logger, "exception", lambda *_: None)
    chat.choose(permission_mode="ask")
    wait_until(lambda: not chat.row.lease.sandboxed or chat.row.lease.released, "it to leave")
    trust_worktree(asker, worktree.id)
    wait_until(lambda: not is_untrusted(folder), "the mark to go")
