"""Rewind, fork and import, through the whole product with the real Claude Code and Codex."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

from orca_web.platform.text import HIDDEN
from tests.support.images import png
from tests.support.model_api.model_script import Text, ToolUse, echo, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.providers.agents import CLAUDE, CODEX, DUMMY_KEY, OPENCODE
from tests.support.repositories import make_repository, write_files
from tests.support.site import Site

IN_A_TERMINAL = {"claude": ["--print"], "codex": ["exec", "--sandbox=danger-full-access"]}
AGAIN = {"claude": ["--continue"], "codex": ["resume", "--last"]}
NAMES = (f"Work {number}" for number in itertools.count())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    with ScriptedModel() as model, Product(folder, {"IS_SANDBOX": "1"}) as product:
        for agent in (CLAUDE, CODEX, OPENCODE):
            profile = agent.profile(folder / agent.name, model.url)
            product.api.patch(f"/agents/{agent.name}", json=profile).raise_for_status()
        yield Site(product, model, make_repository(folder / "shop"))
        assert "Traceback" not in product.output


@pytest.fixture(params=[CLAUDE, CODEX], ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture
def chat(site, agent):
    """Two turns, each of which leaves its name in notes.txt."""
    chat = site.new_chat(agent=agent.name, permission_mode="full")
    for name in ("turn-one", "turn-two"):
        site.parts[name] = steps(run(agent, f"echo {name} >> notes.txt"), Text("Noted."))
        site.converse(chat, name)
    return chat


def run(agent, command):
    """With no sandbox, Codex refuses a call that asks to leave it."""
    return ToolUse("exec_command", {"cmd": command}) if agent is CODEX else agent.run(command)


def remembered(site, chat):
    """The turns that the model is told of when the chat goes on."""
    site.converse(chat, "what now?")
    assert site.get(f"/chats/{chat}/items")["items"][-2]["text"].endswith("what now?")
    told = str(site.model.requests[-1].user_texts)
    return [name for name in ("turn-one", "turn-two") if name in told]


def prompts(site, chat):
    items = site.get(f"/chats/{chat}/items")["items"]
    return {item["text"]: item["message"] for item in items if item["kind"] == "user"}


def notes(site, chat):
    file = site.folder_of(chat) / "notes.txt"
    return file.read_text().split() if file.exists() else []


def test_a_rewind_is_forgotten_by_the_model_and_an_undo_is_remembered(site, chat):
    second = prompts(site, chat)["turn-two"]
    rewind = site.post(f"/messages/{second}/rewind")
    assert (list(prompts(site, chat)), notes(site, chat)) == (["turn-one"], ["turn-one"])
    hits = site.get("/search?q=turn-two")["hits"]
    assert [hit["kind"] for hit in hits if hit["chat"] == chat] == ["status"]
    assert remembered(site, chat) == ["turn-one"]

    # In the copy of the conversation, and then to before the copy was made.
    site.post(f"/messages/{prompts(site, chat)['what now?']}/rewind", what="conversation")
    assert remembered(site, chat) == ["turn-one"]
    site.post(f"/worktree-jobs/{rewind['id']}/undo")
    both = ["turn-one", "turn-two"]
    assert (list(prompts(site, chat)), notes(site, chat), remembered(site, chat)) == (both,) * 3
    assert (
        site.product.api.post(f"/worktree-jobs/{rewind['id']}/undo").json()["code"]
        == "already_undone"
    )

    site.post(f"/messages/{prompts(site, chat)['turn-one']}/rewind", what="conversation")
    assert (notes(site, chat), remembered(site, chat)) == (both, [])


def test_a_fork_goes_on_by_itself_with_the_files_of_that_point(site, chat):
    where = {"message": prompts(site, chat)["turn-two"], "worktree_name": next(NAMES)}
    fork = site.post(f"/chats/{chat}/fork", **where)["chat"]
    assert (notes(site, fork), list(prompts(site, fork))) == (["turn-one"], ["turn-one"])
    assert remembered(site, fork) == ["turn-one"]
    site.converse(fork, "turn-two")
    assert (notes(site, fork), notes(site, chat)) == (["turn-one", "turn-two"],) * 2

    whole = site.post(f"/chats/{chat}/fork")["chat"]
    assert site.folder_of(whole) == site.folder_of(chat)
    assert remembered(site, whole) == remembered(site, chat) == ["turn-one", "turn-two"]
    site.post(f"/messages/{prompts(site, whole)['turn-two']}/rewind", what="conversation")
    assert remembered(site, whole) == ["turn-one"]


@pytest.mark.parametrize("agent", [OPENCODE], ids=["opencode"])
def test_an_agent_that_cannot_go_back_says_so_and_its_files_still_do(site, chat):
    second = prompts(site, chat)["turn-two"]
    for route in (f"/messages/{second}/rewind", f"/chats/{chat}/fork"):
        assert "OpenCode cannot go back" in site.product.api.post(route).json()["message"]
    site.post(f"/messages/{second}/rewind", what="files")
    assert notes(site, chat) == ["turn-one"]


def test_a_conversation_from_a_terminal_is_imported_once_and_goes_on(site, agent):
    home = site.product.folder / agent.name
    environment = agent.environment(home, site.model.url)
    repository = make_repository(
        site.product.folder / f"{agent.name}'s shop", {"src/a.txt": "one\n"}
    )

    def in_terminal(folder, *words):
        command = [agent.program, *IN_A_TERMINAL[agent.name], *words]
        subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True)

    site.parts["turn-one"] = steps(run(agent, "cat a.txt"), Text("It says one."))
    site.parts["turn-two"] = echo
    in_terminal(repository / "src", "turn-one")
    in_terminal(repository / "src", *AGAIN[agent.name], "turn-two")
    # Claude's name for this folder is the same as for the one above.
    in_terminal(make_repository(repository.with_name(f"{repository.name}-src")), "another")

    repository_id = site.post("/repos", path=str(repository))["id"]
    [found] = site.get(f"/repos/{repository_id}/conversations")["conversations"]
    assert (found["agent"], found["title"], found["chat"]) == (agent.name, "turn-one", None)
    [transcript] = home.rglob(f"*{found['id']}.jsonl")
    whole = transcript.read_bytes()
    odd = b'{"type": "from-the-future"}\n[7]\n{"type": "event_msg", "uuid": 7, "payload": 7}\n'
    transcript.write_bytes(
        b"\xef\xbb\xbf" + (whole + odd).replace(b"\n", b"\r\n") + b'{"type": "user", "uu'
    )
    which = {"agent": agent.name, "conversation": found["id"]}
    chat, again = (site.post(f"/repos/{repository_id}/imports", **which)["chat"] for _ in range(2))
    transcript.write_bytes(whole)

    assert (
        [c["chat"] for c in site.get(f"/repos/{repository_id}/conversations")["conversations"]]
        == [chat]
        == [again]
    )
    items = site.get(f"/chats/{chat}/items")["items"]
    assert [(item["kind"], item["text"].split()[-1]) for item in items[:-1]] == [
        ("user", "turn-one"),
        ("tool", "one"),
        ("assistant", "one."),
        ("user", "turn-two"),
        ("assistant", "turn-two"),
    ]
    assert remembered(site, chat) == ["turn-one", "turn-two"]
    site.post(f"/messages/{prompts(site, chat)['turn-two']}/rewind", what="conversation")
    assert remembered(site, chat) == ["turn-one"]
    assert len(site.get(f"/repos/{repository_id}/conversations")["conversations"]) == 1

    # And back to the terminal, with the command that the chat shows.
    site.product.api.patch(f"/chats/{chat}", json={"archived": True}).raise_for_status()
    wait_until(lambda: site.get(f"/chats/{chat}")["pid"] is None, "its agent to end")
    command = site.get(f"/chats/{chat}/terminal-command")["command"]
    no_worker = f"{Path(agent.program)} {' '.join(IN_A_TERMINAL[agent.name])}"
    command = command.replace(str(agent.program), no_worker) + " back"
    subprocess.run(["sh", "-c", command], env=environment, stdin=subprocess.DEVNULL, check=True)
    assert site.model.requests[-1].user_texts[-2:] == ["what now?", "back"]


def test_what_was_run_and_pasted_in_claudes_terminal_is_imported(site, tmp_path):
    home, repository = site.product.folder / CLAUDE.name, make_repository(tmp_path / "shop")
    (tmp_path / "a.png").write_bytes(png())
    settings = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(repository): {"hasTrustDialogAccepted": True}},
    }
    write_files(home, {".claude/.claude.json": json.dumps(settings)})
    environment = CLAUDE.environment(home, site.model.url) | {"LANG": "C.UTF-8"}

    def tmux(*words):
        command = ["tmux", "-S", tmp_path / "tmux", "-f", os.devnull, *words]
        return subprocess.check_output(command, cwd=repository, env=environment, text=True)

    def press(*keys, until):
        tmux("send-keys", *keys)
        wait_until(lambda: until in tmux("capture-pane", "-p"), until)

    def saved():
        return any("You said: [Image" in each.read_text() for each in home.rglob("*.jsonl"))

    tmux("new-session", "-d", CLAUDE.program, "--permission-mode=default")
    try:
        press("", until="for shortcuts")
        press("!", until="shell mode")
        press(f"echo '<a&b>' {DUMMY_KEY}", until=DUMMY_KEY)
        press("Enter", until="You said")
        tmux("set-buffer", tmp_path / "a.png", ";", "paste-buffer", "-p")
        press("", until="[Image #1]")
        press("Enter", until="You said: [Image")
        wait_until(saved, "the transcript")
    finally:
        tmux("kill-server")

    repository_id = site.post("/repos", path=str(repository))["id"]
    [found] = site.get(f"/repos/{repository_id}/conversations")["conversations"]
    which = {"agent": CLAUDE.name, "conversation": found["id"]}
    chat = site.post(f"/repos/{repository_id}/imports", **which)["chat"]
    command, _answer, prompt, *_rest = site.get(f"/chats/{chat}/items")["items"]
    assert command["kind"] == "command"
    assert command["text"] == f"echo '<a&b>' {HIDDEN}\n<a&b> {HIDDEN}"
    assert len(site.get(f"/messages/{prompt['message']}")["attachments"]) == 1
    site.converse(chat, "what now?")
    assert site.model.requests[-1].last_user_text == "what now?"  # without the output once more
