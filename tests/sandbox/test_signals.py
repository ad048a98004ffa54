"""How a provider or a script in a sandbox is ended, and how its end is told."""

import asyncio
import os
from contextlib import closing

from sessions_app.processes.launcher import Command, Output, run
from sessions_app.processes.provider_process import ProviderProcess
from sessions_app.processes.sandbox import Sandbox

ORPHAN = "(sleep 600 &)"


async def begun(folder, script):
    sandbox = Sandbox(folder, folder, folder, [], folder / "home", [], layered=False)
    argv, news = ["sh", "-c", script], asyncio.Queue()
    process = ProviderProcess(news.put)
    await process.spawn(Command(argv, folder, {"PATH": os.defpath}, f"TEST_{os.getpid()}", sandbox))
    return process, news


async def test_sigterm_reaches_the_provider_and_it_has_time_to_answer(tmp_path):
    script = f"trap 'sleep 0.1; exit 9' TERM; {ORPHAN}; echo '{{\"a\": 1}}'; sleep 600 & wait"
    process, news = await begun(tmp_path, script)
    await news.get()
    await process.end(0, 100)
    assert (await news.get()).how == "exit code 9"


async def test_a_death_by_a_signal_is_named(tmp_path):
    _process, news = await begun(tmp_path, "kill -KILL $$")
    assert (await news.get()).how == "killed by SIGKILL, or exit code 137"


def test_the_steps_of_a_stopped_script_have_time_to_clear_up(tmp_path):
    step = "trap 'sleep 0.1; touch cleared; exit' TERM; sleep 600 & touch begun; wait"
    sandbox = Sandbox(tmp_path, tmp_path, tmp_path, [], tmp_path / "home", [], layered=False)
    argv = ["sh", "-c", f'sh -c "{step}"; touch went-on']
    command = Command(argv, tmp_path, {"PATH": os.defpath}, f"TEST_{os.getpid()}", sandbox)
    with closing(Output(str)) as out:
        status = run(
            command, out, out, lambda _: (tmp_path / "begun").exists(), every=0.01, grace=100
        )
    assert status is None
    assert (tmp_path / "cleared").exists()
    assert not (tmp_path / "went-on").exists()
