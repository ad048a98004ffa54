import os

from django.template.loader import render_to_string

from sessions_app.providers.registry import PRESETS
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment


def test_doctor_says_which_programs_are_too_old(orca_web, write_program, tmp_path):
    claude = write_program("claude", "echo '2.0.14 (Claude Code)'")
    codex = write_program("my-codex", "echo 'codex-cli 0.98.0'")
    with ScriptedModel() as model:
        environment = claude_environment(tmp_path / "home", model.url)
        environment["PATH"] = os.pathsep.join([str(claude.parent), environment["PATH"]])
        done = orca_web("doctor", ORCA_CLAUDE_PATH="", ORCA_CODEX_PATH=codex, **environment)
    lines = done.stdout.splitlines()
    assert (
        f"ok    Claude: {CLAUDE_PROGRAM}, signed in. {claude} is Claude Code 2.0.14, and Orca "
        "needs 2.1.248 or later. It uses its own copy."
    ) in lines
    assert (
        f"FAIL  Codex: {codex} is Codex 0.98.0, and Orca needs 0.167.0 or later. "
        "Upgrade it with `npm install -g @openai/codex`."
    ) in lines
    assert done.returncode == 1


def test_settings_says_so_too():
    for state in ("ready", "missing"):
        found = {"agent": PRESETS["claude"], "state": state, "cause": "It is 2.0.14."}
        assert "It is 2.0.14." in render_to_string("agents/standing.html", found)
