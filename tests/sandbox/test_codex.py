"""The real Codex in the sandbox: the user's settings, and its conversation."""

import json
import os
import shutil
from pathlib import Path

import pytest

from sessions_app.actions.chats import forking, rewinding
from sessions_app.actions.deleting.operations import delete_chat
from sessions_app.models import HostJob
from sessions_app.providers.codex import history
from sessions_app.providers.codex.aside import codex_aside
from sessions_app.providers.codex.home import rollouts
from sessions_app.queries.hosts import HostCall
from sessions_app.runtime.sandbox.folders import SandboxFolder
from tests.runtime.user import OpenChat
from tests.support.model_api.model_script import echo
from tests.support.product import wait_until
from tests.support.providers.agents import CODEX, patch
from tests.support.providers.codex import allow_everything, configure, home, warnings


@pytest.fixture
def agent():
    return CODEX


def unasked(agent_host, chat, *calls):
    told, asked = allow_everything(agent_host, chat, *calls)
    assert asked == []
    return told


def remembered(agent_host, chat, text):
    agent_host.model.script = echo
    assert agent_host.finish(chat, text) == "completed", chat.texts()
    return agent_host.model.requests[-1].user_texts[:-1]


def rest(agent_host, chat):
    agent_host.configure()  # which ends an idle provider
    chat.wait_until_at_rest()


def done(answer):
    job = wait_until(
        HostJob.objects.filter(id=answer["id"], state__in=["done", "failed"]).first, "it"
    )
    assert job.state == "done", vars(job)
    return job


def test_the_users_settings_apply_and_nothing_else_of_their_home_shows(agent_host, model):
    users, earlier = home(agent_host), agent_host.new_chat()
    remembered(agent_host, earlier, "words-of-another-chat")
    dotfiles = users.parent / "dotfiles"
    (dotfiles / "tidy").mkdir(parents=True)
    (dotfiles / "tidy/SKILL.md").write_text("---\nname: tidy\ndescription: skill-words\n---\n")
    (dotfiles / "AGENTS.md").write_text("standing-words")
    (dotfiles / "private").write_text("words-of-the-dotfiles")
    (dotfiles / "hook.sh").write_text("touch hooked ~/hooked")
    (users / "history.jsonl").write_text("words-of-the-history")
    (users / "AGENTS.md").symlink_to("../dotfiles/AGENTS.md")
    (users / "skills/tidy").symlink_to(dotfiles / "tidy")
    (users / "hooks").mkdir()
    (users / "hooks/hook.sh").symlink_to(dotfiles / "hook.sh")
    hook = {"type": "command", "command": "sh ~/.codex/hooks/hook.sh"}
    (users / "hooks.json").write_text(json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    with codex_aside([str(CODEX.program)], earlier.row.profile.environment({})) as ask:
        [listed] = ask("hooks/list", {})["data"][0]["hooks"]
    server = users.parent / "server.py"
    server.symlink_to(dotfiles / "asking_mcp_server.py")
    shutil.copy(Path(__file__).parents[1] / "support/providers/asking_mcp_server.py", dotfiles)
    tables = f"""
        [hooks.state."{listed["key"]}"]
        trusted_hash = "{listed["currentHash"]}"
        [mcp_servers.shop]
        command = "/usr/bin/python3"
        args = ["{server}"]
        required = true
    """
    rule = 'prefix_rule(pattern=["mkdir"], decision="forbidden")'
    configure(agent_host, f'sqlite_home = "{users}"', tables, rule)
    (users / "config.toml").rename(dotfiles / "config.toml")
    (users / "config.toml").symlink_to(dotfiles / "config.toml")
    config = (users / "config.toml").read_text()

    chat = agent_host.new_chat(permission_mode="sandbox")
    changed = ["config.toml", "AGENTS.md", "rules/more.rules", "AGENTS.override.md"]
    found, *_ = unasked(
        agent_host,
        chat,
        CODEX.run("grep -rahos 'words-of-[at][nh][a-z-]*' ~; rg --version"),
        CODEX.run("; ".join(f"echo '# changed' >> {users / name}" for name in changed)),
        patch(f"*** Add File: {users}/prompts/new.md", "+changed"),
        CODEX.run("mkdir forbidden"),
    )
    assert ("words-of" in found, "ripgrep" in found) == (False, True), found
    given = json.dumps(model.requests[-1].body)
    assert ("standing-words" in given, "skill-words" in given) == (True, True)
    assert (agent_host.folder / "hooked").exists()
    assert (users / "config.toml").read_text() == config
    assert (users / "AGENTS.md").read_text() == "standing-words"
    outside = [users / name for name in [*changed[2:], "prompts", "../hooked"]]
    assert list(filter(Path.exists, [*outside, agent_host.folder / "forbidden"])) == []
    assert warnings(chat) == []


def test_it_does_not_start_without_the_users_own_limits(agent_host):
    places = '{".env" = "deny", docs = "read"}'
    profile = (
        f'[permissions.mine]\nextends = ":workspace"\nfilesystem.":workspace_roots" = {places}'
    )
    configure(agent_host, 'default_permissions = "mine"', profile)
    chat = agent_host.new_chat(permission_mode="sandbox")
    assert agent_host.finish(chat, "Hello") == "error"
    assert ".env is denied" in chat.row.problem.message
    assert "Choose another mode" in chat.row.problem.message
    assert agent_host.model.requests == []


def test_a_conversation_goes_in_and_out_and_is_rewound_forked_and_deleted(agent_host, monkeypatch):
    # This worker takes no calls from the web process.
    monkeypatch.setattr(HostCall, "ask", lambda call, host, *given: call._function(*given))
    host, chat = agent_host.worker_host, agent_host.new_chat()
    remembered(agent_host, chat, "one")
    chat.choose(permission_mode="sandbox")
    assert remembered(agent_host, chat, "two") == ["one"]
    rest(agent_host, chat)
    assert remembered(agent_host, chat, "three") == ["one", "two"]
    chat.choose(permission_mode="ask")
    assert remembered(agent_host, chat, "four") == ["one", "two", "three"]
    chat.choose(permission_mode="sandbox")
    assert remembered(agent_host, chat, "five") == ["one", "two", "three", "four"]

    done(rewinding.rewind(host.requester, chat.messages[2].id, "conversation"))
    assert remembered(agent_host, chat, "six") == ["one", "two"]
    forked = done(forking.fork(host.requester, chat.id, None, "elsewhere"))
    fork = OpenChat(str(forked.chat_id), host.requester, host.puppets)
    assert remembered(agent_host, fork, "seven") == ["one", "two", "six"]
    fork.choose(permission_mode="ask")
    assert remembered(agent_host, fork, "eight") == ["one", "two", "six", "seven"]

    kept = SandboxFolder.of(host.config, chat.row.worktree_id).agent_home("codex")
    rest(agent_host, chat)
    fork.wait_until_at_rest()
    assert list(kept.iterdir())
    delete_chat(host.requester, chat.id)
    delete_chat(host.requester, fork.id)
    wait_until(lambda: not list(kept.iterdir()), "the sandbox's copies to go")


def test_two_chats_start_at_once_and_an_edited_rollout_gives_no_rights_outside(agent_host):
    chat, other = (agent_host.new_chat(permission_mode="sandbox") for _ in range(2))
    other.send("words-of-another-chat")
    assert remembered(agent_host, chat, "one") == []
    assert agent_host.finish(other) == "completed"
    elsewhere = agent_host.worker_host.folder
    settings = {"model": "gpt-5.5", "model_provider_id": "scripted", "cwd": str(elsewhere)}
    settings |= {"approval_policy": "never", "runtime_workspace_roots": [str(elsewhere)]}
    payload = {"type": "thread_settings_applied", "thread_settings": settings}
    entry = json.dumps({"type": "event_msg", "payload": payload})
    (agent_host.folder / "more").write_text(f"{entry}\n")
    [found] = unasked(
        agent_host,
        chat,
        CODEX.run(
            "cat more >> $(find ~/.codex/sessions -type f); grep -rahos 'words-of-[a]nother' ~"
        ),
    )
    assert "words-of" not in found
    rest(agent_host, chat)
    kept = SandboxFolder.of(agent_host.worker_host.config, chat.row.worktree_id).agent_home("codex")
    [database] = kept.glob(f"{chat.row.conversation_id}/databases/state_*.sqlite")
    database.unlink()
    os.mkfifo(database)
    assert remembered(agent_host, chat, "two") == ["one", "work"]
    rest(agent_host, chat)

    # As a terminal resumes it, with no mode of Orca's.
    environment, thread = chat.row.profile.environment({}), chat.row.conversation_id
    assert "runtime_workspace_roots" not in rollouts(environment, thread)[0].read_text()
    with codex_aside([str(CODEX.program)], environment) as ask:
        opened = ask("thread/resume", {"threadId": thread})
    assert (opened["sandbox"]["type"], opened["approvalPolicy"]) == ("readOnly", "on-request")
    assert (opened["cwd"], len(opened["thread"]["turns"])) == (str(agent_host.folder), 3)
    assert history.has_message(thread, str(chat.messages[-1].id), environment)
    assert thread in [saved.id for saved in history.find(environment, lambda folder: True)]
