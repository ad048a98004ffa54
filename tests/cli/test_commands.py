"""The commands beside `serve`."""

import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from orca_web.platform.data_folder import DataFolder
from orca_web.platform.version import __version__
from tests.support.installs import CHECKOUT
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import ORCA_WEB, clean_environment, wait_until
from tests.support.providers.agents import (
    CLAUDE_PROGRAM,
    CODEX_PROGRAM,
    claude_environment,
    codex_environment,
)
from tests.support.servers.redis import private_redis


def test_version(orca_web):
    assert orca_web("--version").stdout == f"orca-web {__version__}\n"


def test_manage_passes_options_to_django(orca_web):
    assert "--fake-initial" in orca_web("manage", "migrate", "--help").stdout


@pytest.mark.parametrize("words", [[], ["8000", "--noreload"]])
def test_runserver_names_the_right_command(orca_web, words):
    done = orca_web("runserver", *words, command=[sys.executable, CHECKOUT / "manage.py"])
    assert (done.returncode, "Run `orca-web serve`" in done.stderr) == (1, True)


def test_celerys_own_worker_names_the_right_command(orca_web):
    done = orca_web("-A", "orca_web", "worker", command=[sys.executable, "-m", "celery"])
    assert (done.returncode, "`orca-web worker`" in done.stderr) == (1, True)


def test_no_module_of_the_current_folder_stands_in_for_one_of_ours(orca_web, tmp_path):
    for name in ("markdown_it", "review_app"):
        (tmp_path / f"{name}.py").write_text("raise RuntimeError")
    assert orca_web("manage", "check").returncode == 0


def test_login_becomes_the_agents_own_sign_in(orca_web, write_program):
    claude = write_program("claude", 'echo "$* with $THEIRS and ${ORCA_TOKEN:-no token}"; exit 7')
    done = orca_web("login", "claude", ORCA_CLAUDE_PATH=claude, ORCA_TOKEN="ours", THEIRS="a proxy")
    assert (done.returncode, done.stdout) == (7, "auth login with a proxy and no token\n")


@pytest.mark.parametrize(
    ("signed_in", "exit_code", "verdict"),
    [(True, 0, "signed in"), (False, 1, "Run: orca-web login {}")],
)
def test_doctor_asks_the_real_agent(orca_web, tmp_path, signed_in, exit_code, verdict):
    with ScriptedModel() as model:
        environment = claude_environment(tmp_path / "home", model.url, signed_in=signed_in)
        environment |= codex_environment(tmp_path / "home", model.url, signed_in=signed_in)
        paths = {"ORCA_CLAUDE_PATH": CLAUDE_PROGRAM, "ORCA_CODEX_PATH": CODEX_PROGRAM}
        done = orca_web("doctor", **paths, **environment)

    *machine, claude, codex, opencode, _qwen, _gemini, sandbox, mode, tmux = (
        done.stdout.splitlines()
    )
    assert tmux == "ok    Terminals and services: tmux"
    assert [line.split()[0] for line in machine] == ["ok"] * 4
    assert (sandbox == "ok    Sandbox for checks: bubblewrap") == (sys.platform == "linux")
    assert mode.startswith("ok    Sandbox mode") == (sys.platform == "linux")
    assert claude.endswith(verdict.format("claude"))
    assert codex.endswith(verdict.format("codex"))
    assert opencode.startswith("--    OpenCode: `opencode` is not on PATH. Install it with")
    assert done.returncode == exit_code


def test_doctor_goes_on_after_a_failure(orca_web, tmp_path):
    done = orca_web("doctor", PATH=tmp_path, ORCA_REDIS_URL=f"unix://{tmp_path}/absent")
    failed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert failed == ["git:", "Redis:", "Claude:", "Codex:"]
    assert ("install bubblewrap`" in done.stdout) == (sys.platform == "linux")
    assert done.returncode == 1


def test_web_and_worker_run_alone_once_the_database_is_migrated(orca_web, tmp_path):
    def start(*words):
        command = [*ORCA_WEB, *words]
        environment = clean_environment(tmp_path)
        part = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        running.enter_context(part)
        running.callback(part.terminate)
        return part

    with private_redis(DataFolder(tmp_path / "data").redis_socket), ExitStack() as running:
        assert "Run: orca-web manage migrate" in orca_web("worker").stderr
        assert orca_web("manage", "migrate").returncode == 0

        web = start("web", "--port", "0")
        link = next(line for line in web.stdout if "/login?token=" in line).strip()
        client = running.enter_context(httpx.Client(trust_env=False, timeout=30))
        health = httpx.URL(link).join("/healthz")
        assert client.get(link).is_redirect
        assert client.get(health).status_code == 503

        worker = start("worker")
        wait_until(lambda: client.get(health).status_code == 200, "the worker")

    assert (web.returncode, worker.returncode) == (0, 0)
