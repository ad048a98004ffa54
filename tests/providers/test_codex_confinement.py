"""What Codex is given in a sandbox, and what is taken back from it."""

import json
import os
from dataclasses import replace
from itertools import count
from pathlib import Path
from uuid import uuid4

import pytest

from sessions_app.providers.codex import CODEX, carrying
from sessions_app.providers.codex.home import rollouts
from sessions_app.providers.contract import Launch

THREAD, EARLIER = str(uuid4()), str(uuid4())


class Homes:
    def __init__(self, folder):
        self.users = folder / "home" / ".codex"
        self.kept = folder / "worktrees/.sandboxes/one/agents/codex"
        for each in (self.users, self.kept):
            each.mkdir(parents=True)
        self.environment = {"HOME": str(self.users.parent)}
        self._launch = Launch(Path("/bin/false"), folder / "work", self.environment, "full")
        self._marks = count()

    def launch(self, **more):
        scratch = self.kept.parents[1] / "scratch" / str(next(self._marks))
        return replace(self._launch, sandbox_home=self.kept, sandbox_scratch=scratch, **more)

    def start(self, thread=""):
        return rollout_in(carrying.carry_in(self.launch(resume=thread)))

    def carried_out(self):
        carrying.carry_out(THREAD, self.environment, self._launch.folder, self.kept)
        found = rollouts(self.environment, THREAD)
        return [json.loads(line) for each in found for line in each.read_text().splitlines()]


@pytest.fixture
def homes(tmp_path):
    return Homes(tmp_path)


def rollout_in(home, thread=THREAD):
    return home / f"sessions/2026/01/02/rollout-2026-01-02T03-04-05-{thread}.jsonl"


def add(rollout, kind="response_item", **payload):
    rollout.parent.mkdir(parents=True, exist_ok=True)
    ordinal = len(rollout.read_text().splitlines()) if rollout.exists() else 0
    with rollout.open("a") as file:
        print(json.dumps({"ordinal": ordinal, "type": kind, "payload": payload}), file=file)


def said(entries):
    assert [entry["ordinal"] for entry in entries] == list(range(len(entries)))
    return [entry["payload"]["text"] for entry in entries[1:]]


def test_it_gets_only_the_variables_and_addresses_that_the_users_settings_name(homes, tmp_path):
    (homes.users / "config.toml").write_text("""
        model_providers.ours = {base_url = "https://models.test/v1", env_key = "OURS"}
        model_providers.unused = {base_url = "https://unused.test/v1", env_key = "UNUSED"}
        mcp_servers.shop = {url = "http://localhost:81/mcp", bearer_token_env_var = "SHOP"}
        mcp_servers.local = {command = "server", env_vars = ["LOCAL"]}
        mcp_servers.off = {url = "https://off.test", env_vars = ["OFF"], enabled = false}
    """)
    (tmp_path / "work/.codex").mkdir(parents=True)
    (tmp_path / "work/.codex/config.toml").write_text('mcp_servers.a.url = "http://localhost:82"')
    names = ["OURS", "UNUSED", "SHOP", "LOCAL", "OFF", "OPENAI_API_KEY", "GITHUB_TOKEN"]
    environment = homes.environment | dict.fromkeys(names, "made-up")
    launch = homes.launch(environment=environment, arguments=("-c", "model_provider=ours"))
    needs = CODEX.sandbox_needs(launch)
    assert set(needs.variables) == {"OURS", "SHOP", "LOCAL", "CODEX_HOME"}
    assert (needs.urls, needs.domains) == (
        ["https://models.test/v1", "http://localhost:81/mcp"],
        (),
    )
    assert needs.mounts[0].place == homes.users
    assert "api.openai.com" in CODEX.sandbox_needs(homes.launch()).domains


@pytest.mark.parametrize("config", ["not toml", "mcp_servers = 1\nmodel_providers.openai = []"])
def test_a_broken_configuration_is_left_for_codex_to_complain_of(homes, config):
    (homes.users / "config.toml").write_text(config)
    assert CODEX.sandbox_needs(homes.launch()).urls == []


def test_no_rights_leave_with_a_rollout(homes, tmp_path):
    inside, wide = homes.start(), {"cwd": "/", "selected_capability_roots": ["wide"]}
    add(inside, "session_meta", id=EARLIER, history_base={"thread_id": EARLIER}, **wide)
    add(inside, "session_meta", **wide)
    add(inside, "turn_context", model="one", permission_profile="wide", sandbox_policy="wide")
    add(inside, "event_msg", type="thread_settings_applied", thread_settings="wide")
    add(inside, "dynamic_tools_updated", tools="wide")
    first, turn = homes.carried_out()
    assert first["payload"] == {"id": THREAD, "session_id": THREAD, "cwd": str(tmp_path / "work")}
    assert (turn["ordinal"], turn["payload"]["model"], "wide" in str(turn)) == (1, "one", False)


def test_what_a_terminal_adds_meanwhile_is_kept_with_what_the_sandbox_adds(homes):
    inside = homes.start()
    add(inside, "session_meta")
    add(inside, text="one")
    assert said(homes.carried_out()) == ["one"]
    inside = rollout_in(homes.kept / THREAD)
    add(rollout_in(homes.users), text="in a terminal")
    add(inside, text="two")
    before = (homes.kept / THREAD / "progress.json").read_text()
    assert said(homes.carried_out()) == ["one", "in a terminal", "two"]
    (homes.kept / THREAD / "progress.json").write_text(before)  # as if a kill came before it
    assert said(homes.carried_out()) == ["one", "in a terminal", "two"]
    assert homes.start(THREAD).read_text() == rollout_in(homes.users).read_text()


@pytest.mark.parametrize("spoilt", ["link", "linked folder", "fifo", "emptied", "junk"])
def test_a_spoilt_rollout_costs_nothing_that_was_carried_out(homes, tmp_path, spoilt):
    add(rollout_in(homes.users), "session_meta")
    add(rollout_in(homes.users), text="one")
    private = rollout_in(tmp_path / "private")
    for _ in range(9):
        add(private, text="private")
    inside, untouched = homes.start(THREAD), private.read_text()
    text = inside.read_text()
    inside.unlink()
    match spoilt:
        case "link":
            inside.symlink_to(private)
        case "linked folder":
            inside.parent.rmdir()
            inside.parent.symlink_to(private.parent)
        case "fifo":
            os.mkfifo(inside)
        case _:
            inside.write_text("" if spoilt == "emptied" else f"{text}[]\n{'[' * 10**5}\n{{")
    assert said(homes.carried_out()) == ["one"]
    assert (homes.start(THREAD).read_text(), private.read_text()) == (text, untouched)


def test_a_fork_brings_in_none_of_its_parents_later_turns(homes):
    parent = rollout_in(homes.users, EARLIER)
    add(parent, "session_meta")
    shared = parent.read_text()
    add(parent, text="later")
    base = {"thread_id": EARLIER, "end_byte_offset": len(shared)}
    add(rollout_in(homes.users), "session_meta", history_base=base)
    homes.start(THREAD)
    assert rollout_in(homes.kept / THREAD, EARLIER).read_text() == shared


def test_its_databases_last_until_a_start_fails(homes):
    add(rollout_in(homes.users), "session_meta")
    add(homes.start(THREAD), text="one")
    (database := homes.kept / THREAD / "databases/goals.sqlite").touch()
    homes.start(THREAD)
    assert database.exists()
    assert ("one" in homes.start(THREAD).read_text(), database.exists()) == (True, False)


def test_it_does_not_start_without_settings_that_are_kept_in_its_worktree(homes, tmp_path):
    (tmp_path / "work/rules").mkdir(parents=True)
    (homes.users / "rules").symlink_to(tmp_path / "work/rules")
    with pytest.raises(OSError, match="kept in a worktree"):
        CODEX.sandbox_needs(homes.launch())
