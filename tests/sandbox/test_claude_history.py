"""Claude's conversation lasts, into the sandbox and out of it, through the whole product."""

import os
import signal
import subprocess

from tests.api.test_history import prompts, remembered
from tests.support.model_api.model_script import Pause, Text, echo
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.providers.agents import CLAUDE
from tests.support.repositories import make_repository
from tests.support.site import Site

BOTH = ["turn-one", "turn-two"]


def test_a_conversation_lasts(tmp_path):
    with ScriptedModel() as model, Product(tmp_path) as product:
        home = tmp_path / "claude"
        profile, api = CLAUDE.profile(home, model.url), product.api
        api.patch("/agents/claude", json=profile).raise_for_status()
        site = Site(product, model, make_repository(tmp_path / "shop"))
        site.parts["turn-one"] = site.parts["turn-two"] = echo

        def change(chat, **changes):
            api.patch(f"/chats/{chat}", json=changes).raise_for_status()

        def rest(chat):
            change(chat, archived=True)
            wait_until(lambda: site.get(f"/chats/{chat}")["pid"] is None, "its agent to end")

        def copies(conversation):
            inside = tmp_path.glob(f"**/.sandboxes/*/agents/claude/*/{conversation}.jsonl")
            return len(list(inside)), len(list(home.glob(f".claude/orca-web/*/{conversation}*")))

        chat = site.new_chat(permission_mode="ask")
        site.converse(chat, "turn-one")
        change(chat, permission_mode="sandbox")
        site.converse(chat, "turn-two")
        change(chat, permission_mode="ask")
        assert remembered(site, chat) == BOTH
        change(chat, permission_mode="sandbox")

        where = {"message": prompts(site, chat)["turn-two"], "worktree_name": "Second"}
        fork = site.post(f"/chats/{chat}/fork", **where)["chat"]
        assert remembered(site, fork) == ["turn-one"]
        assert remembered(site, site.post(f"/chats/{chat}/fork")["chat"]) == BOTH
        site.post(f"/messages/{where['message']}/rewind", what="conversation")
        assert remembered(site, chat) == ["turn-one"]

        # The worker dies in a chat's first turn, and then Claude's clean-up takes its own copy.
        chat, pause = site.new_chat(permission_mode="sandbox"), Pause()
        site.parts["turn-one"] = lambda _: Text("Half", pause)
        api.post(f"/chats/{chat}/messages", json={"text": "turn-one"}).raise_for_status()
        wait_until(pause.reached.is_set, "the model to be asked")
        inside = f"**/.sandboxes/{site.get(f'/chats/{chat}')['worktree'].replace('-', '')}"
        [transcript] = wait_until(lambda: [*tmp_path.glob(f"{inside}/agents/*/*/*.jsonl")], "it")
        wait_until(lambda: "turn-one" in transcript.read_text(), "the prompt to be stored")
        conversation = transcript.stem
        os.kill(product.pids().worker, signal.SIGKILL)
        wait_until(lambda: site.get(f"/chats/{chat}")["pid"] is None, "the chat to be settled")
        assert copies(conversation) == (1, 1)
        for each in tmp_path.glob(f"**/{conversation}.jsonl"):
            if "orca-web" not in each.parts[-3]:
                each.unlink()
        site.parts["turn-one"] = echo
        assert remembered(site, chat) == ["turn-one"]

        rest(chat)
        command = site.get(f"/chats/{chat}/terminal-command")["command"] + " --print turn-two"
        how = {"env": profile["environment"], "stdin": subprocess.DEVNULL}
        subprocess.run(["sh", "-c", command], **how, check=True)
        change(chat, archived=False)
        assert remembered(site, chat) == BOTH

        rest(chat)
        api.delete(f"/chats/{chat}").raise_for_status()
        wait_until(lambda: copies(conversation) == (0, 0), "Orca's copies to go")
        which = {"agent": "claude", "conversation": conversation}
        imported = site.post(f"/repos/{site.repository_id}/imports", **which)["chat"]
        change(imported, permission_mode="sandbox")
        assert remembered(site, imported) == BOTH
        assert "Traceback" not in product.output
