import json

import pytest

from sessions_app.providers.claude import installation
from sessions_app.providers.contract import AgentMissing
from sessions_app.providers.registry import AGENTS
from tests.support.agents import CLAUDE_PROGRAM

CLAUDE = AGENTS["claude"]


def make_program(path):
    path.touch(mode=0o755)
    return path


def test_configured_program_wins_then_path_then_the_package(tmp_path):
    environment = {"PATH": str(tmp_path)}
    assert CLAUDE.locate("", environment) == CLAUDE_PROGRAM
    on_path = make_program(tmp_path / "claude")
    assert CLAUDE.locate("", environment) == on_path
    configured = make_program(tmp_path / "claude-beta")
    assert CLAUDE.locate(str(configured), environment) == configured
    assert CLAUDE.locate("claude-beta", environment) == configured


def test_relative_path_is_made_absolute(tmp_path, monkeypatch):
    program = make_program(tmp_path / "claude-beta")
    monkeypatch.chdir(tmp_path)
    assert CLAUDE.locate("./claude-beta", {}) == program


@pytest.mark.parametrize("configured", ["{}/missing", "{}/plain", "{}", "missing", "~no one/x"])
def test_wrong_setting_is_named_and_nothing_else_is_tried(tmp_path, configured):
    make_program(tmp_path / "claude")
    (tmp_path / "plain").touch()
    with pytest.raises(AgentMissing, match="ORCA_CLAUDE_PATH is set to"):
        CLAUDE.locate(configured.format(tmp_path), {"PATH": str(tmp_path)})


def test_missing_program_says_where_we_looked(monkeypatch):
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    with pytest.raises(AgentMissing, match="neither on PATH nor in the claude-agent-sdk package"):
        CLAUDE.locate("", {})


def test_program_that_cannot_run_is_not_signed_in(tmp_path):
    assert not CLAUDE.is_signed_in(tmp_path / "missing", {})


def test_only_a_whole_entry_with_our_id_proves_delivery(tmp_path):
    project = tmp_path / ".claude" / "projects" / "worktree"
    project.mkdir(parents=True)
    entry = {"type": "user", "uuid": "stored", "message": {"content": "quoted"}}
    (project / "talk.jsonl").write_text(json.dumps(entry) + '\n{"type": "user", "uuid": "cut"')
    environment = {"HOME": str(tmp_path)}
    found = [m for m in ("stored", "quoted", "cut") if CLAUDE.has_message("talk", m, environment)]
    assert found == ["stored"]
