import json
from pathlib import Path

import pytest

from sessions_app.providers import files
from sessions_app.providers.acp import ACP
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.registry import PRESETS
from tests.support.agents import CLAUDE_PROGRAM, CODEX_PROGRAM


def make_program(path):
    path.touch(mode=0o755)
    return path


def locate(name, configured, environment):
    return PRESETS[name].launch({name: configured}, environment, Path()).program


@pytest.mark.parametrize(
    ("name", "packaged"), [("claude", CLAUDE_PROGRAM), ("codex", CODEX_PROGRAM)]
)
def test_configured_program_wins_then_path_then_the_package(tmp_path, name, packaged):
    environment = {"PATH": str(tmp_path)}
    assert locate(name, "", environment) == packaged
    on_path = make_program(tmp_path / name)
    assert locate(name, "", environment) == on_path
    configured = make_program(tmp_path / "beta")
    assert locate(name, str(configured), environment) == configured
    assert locate(name, "beta", environment) == configured


def test_relative_path_is_made_absolute(tmp_path, monkeypatch):
    program = make_program(tmp_path / "claude-beta")
    monkeypatch.chdir(tmp_path)
    assert locate("claude", "./claude-beta", {}) == program


@pytest.mark.parametrize("configured", ["{}/missing", "{}/plain", "{}", "missing", "~no one/x"])
def test_wrong_setting_is_named_and_nothing_else_is_tried(tmp_path, configured):
    make_program(tmp_path / "claude")
    (tmp_path / "plain").touch()
    with pytest.raises(AgentMissing, match="ORCA_CLAUDE_PATH is set to"):
        locate("claude", configured.format(tmp_path), {"PATH": str(tmp_path)})


def test_missing_program_says_where_we_looked(monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    with pytest.raises(AgentMissing, match="neither on PATH nor among Orca's packages"):
        locate("claude", "", {})


def test_a_profiles_variables_win_and_may_name_the_home_folder(tmp_path):
    program = make_program(tmp_path / "mine")
    agent = Agent("mine", "Mine", ACP, "mine", variables=(("A", "~/x"), ("PATH", str(tmp_path))))
    launch = agent.launch({}, {"HOME": "/home/me", "A": "theirs", "PATH": "/bin"}, Path())
    assert (launch.program, launch.environment["A"]) == (program, "/home/me/x")


@pytest.mark.parametrize(
    ("command", "sign_in"),
    [("opencode acp", "opencode auth login"), ("npx -y some-agent --acp", "npx -y some-agent")],
)
def test_signing_in_leaves_out_the_protocols_argument(command, sign_in):
    program, *arguments = command.split()
    launch = Launch(Path(program), Path(), {}, "ask", arguments=tuple(arguments))
    assert ACP.sign_in_command(launch) == sign_in.split()


def test_program_that_cannot_run_is_not_signed_in(tmp_path):
    assert not CLAUDE.is_signed_in(Launch(tmp_path / "missing", tmp_path, {}, "ask"))


def test_only_a_whole_entry_with_our_id_proves_delivery(tmp_path):
    project = tmp_path / ".claude" / "projects" / "worktree"
    project.mkdir(parents=True)
    entry = {"type": "user", "uuid": "stored", "message": {"content": "quoted"}}
    (project / "talk.jsonl").write_text(json.dumps(entry) + '\n{"type": "user", "uuid": "cut"')
    environment = {"HOME": str(tmp_path)}
    found = [m for m in ("stored", "quoted", "cut") if CLAUDE.has_message("talk", m, environment)]
    assert found == ["stored"]


def test_an_argument_may_name_the_home_folder(tmp_path):
    agent = Agent("mine", "Mine", ACP, str(make_program(tmp_path / "node")), ("~/cli.js", "a~/b"))
    assert agent.launch({}, {"HOME": "/home/me"}, Path()).arguments == ("/home/me/cli.js", "a~/b")
