import json
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from sessions_app.providers import files
from sessions_app.providers.acp import ACP
from sessions_app.providers.agents import Agent, AgentMissing
from sessions_app.providers.claude import CLAUDE
from sessions_app.providers.contract import Launch
from sessions_app.providers.registry import PRESETS
from sessions_app.providers.terminal import terminal_start
from sessions_app.providers.versions import version_of
from tests.support.providers.agents import CLAUDE_PROGRAM, CODEX_PROGRAM, bare_environment

PACKAGED = {"claude": CLAUDE_PROGRAM, "codex": CODEX_PROGRAM}


def make_program(path):
    path.touch(mode=0o755)
    return path


def locate(name, configured, environment):
    return PRESETS[name].launch({name: configured}, environment, Path()).program


@pytest.mark.parametrize(("name", "packaged"), PACKAGED.items())
def test_configured_program_wins_then_path_then_the_package(tmp_path, name, packaged):
    environment = {"PATH": str(tmp_path)}
    assert locate(name, "", environment) == packaged
    on_path = make_program(tmp_path / name)
    assert locate(name, "", environment) == on_path
    configured = make_program(tmp_path / "beta")
    assert locate(name, str(configured), environment) == configured
    assert locate(name, "beta", environment) == configured


def stating(path, version):
    path.write_text(f"#!/bin/sh\necho '{version}'\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("name", "version", "too_old"),
    [
        ("claude", "2.1.247 (Claude Code)", True),
        ("claude", "1.10.400 (Claude Code)", True),
        ("claude", "2.1.248 (Claude Code)", False),
        ("claude", "2.1.1000-beta.1 (Claude Code)", False),
        ("claude", "A wrapper that says nothing of it", False),
        ("codex", "codex-cli 0.98.0", True),
        ("codex", "0.1.2505172129", True),
        ("codex", "codex-cli 0.167.0", False),
    ],
)
@pytest.mark.parametrize("by_profile", [False, True])
def test_an_old_program_on_the_path_gives_way_to_the_packaged_one(
    tmp_path, name, version, too_old, by_profile
):
    on_path = stating(tmp_path / name, version)
    agent = replace(PRESETS[name], command=name if by_profile else "")
    program = agent.launch({}, {"PATH": str(tmp_path)}, Path()).program
    assert program == (PACKAGED[name] if too_old else on_path)


@pytest.mark.parametrize("name", PACKAGED)
def test_the_packaged_programs_are_new_enough(tmp_path, name):
    version = version_of([PACKAGED[name]], bare_environment(tmp_path))
    assert version >= PRESETS[name].protocol.oldest_version


def test_an_old_program_with_no_stand_in_says_what_to_upgrade_until_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda name: None)
    old = stating(tmp_path / "codex", "codex-cli 0.98.0")
    with pytest.raises(AgentMissing, match=r"is Codex 0\.98\.0, and Orca needs .* `npm install"):
        locate("codex", "", {"PATH": str(tmp_path)})
    stating(old, "codex-cli 1.0.0")
    assert locate("codex", "", {"PATH": str(tmp_path)}) == old


def test_the_terminal_gets_the_program_and_the_plain_variables(tmp_path):
    plain = {
        "CLAUDE_CONFIG_DIR": "~/my 'work'; x",
        "ANTHROPIC_BASE_URL": "https://gateway.example:8443/v1",
        "ANTHROPIC_MODEL": "opus",
        "CLAUDE_CODE_USE_BEDROCK": "1",
    }
    secret = {
        "ANTHROPIC_AUTH_TOKEN": "1234",
        "DB_PASS": "123456",
        "HTTPS_PROXY": "http://me:pw@proxy:3128",
        "HOOK": "https://example.com/hooks/f00dfeedf00dfeedf00d",
        "GATEWAY": "https://example.com/?k=abc",
        "LICENCE": "d41d8cd98f00b204",
    }
    program = tmp_path / "a b"
    program.write_text('#!/bin/sh\necho "$CLAUDE_CONFIG_DIR|$ANTHROPIC_BASE_URL|$*"\n')
    program.chmod(0o755)
    agent = Agent("w", "W", CLAUDE, str(program), ("--x", "~/y"), tuple((plain | secret).items()))
    start = terminal_start(agent, {}, {"HOME": "/home/me", "OTHER": "/not/the/profiles"})
    assert start["variables"] == list(secret)
    assert [word.partition("=")[0] for word in shlex.split(start["command"])[:-3]] == list(plain)
    printed = subprocess.check_output(["/bin/sh", "-c", start["command"]], env={}, text=True)
    assert printed == "/home/me/my 'work'; x|https://gateway.example:8443/v1|--x /home/me/y\n"


def test_the_terminal_gets_the_home_that_orca_was_started_with():
    start = terminal_start(PRESETS["codex"], {}, {"CODEX_HOME": "/keys", "PATH": ""})
    assert start["command"] == f"CODEX_HOME=/keys {shlex.quote(str(CODEX_PROGRAM))}"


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
