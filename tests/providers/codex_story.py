"""One thread with all that an import must cope with, which any version of Codex can play.

Older versions are hundreds of megabytes each, so tests read their rollouts from `rollouts/`. To
record one, with its paths and Codex's own prompts taken out:

    .venv/bin/python -m tests.providers.codex_story PROGRAM MODEL
"""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sessions_app.providers.codex.home import about, rollouts
from tests.support.images import png
from tests.support.model_api.model_script import Pause, Text, Thinking, ToolUse, echo, steps
from tests.support.model_api.responses_api import direct_tools
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.providers.agents import codex_environment, patch
from tests.support.repositories import write_files

SAMPLES = Path(__file__).with_name("rollouts")


class AppServer:
    def __init__(self, process):
        self._process, self._ended_turns = process, []

    def ask(self, method, **params):
        """None, if this version refuses."""
        request = {"id": method, "method": method, "params": params}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        while (frame := self._read()).get("id") != method:
            pass
        return frame.get("result")

    def begin(self, thread, text, *parts):
        said = [*parts, {"type": "text", "text": text}]
        return self.ask("turn/start", threadId=thread, input=said)["turn"]["id"]

    def finish(self, thread):
        while thread not in self._ended_turns:
            self._read()
        self._ended_turns.remove(thread)

    def turn(self, thread, text, *parts):
        turn = self.begin(thread, text, *parts)
        self.finish(thread)
        return turn

    def _read(self):
        frame = json.loads(self._process.stdout.readline())
        if frame.get("method") == "turn/completed":
            self._ended_turns.append(frame["params"]["threadId"])
        return frame


@contextmanager
def app_server(program, folder, environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [program, "app-server"]
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes) as process:
        codex, client = AppServer(process), {"name": "tests", "version": "1"}
        codex.ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        try:
            yield codex
        finally:
            process.stdin.close()
            process.stdout.read()


def play(codex, model, folder, model_name=None):
    """Returns the ids of the thread and of its fork."""
    write_files(folder, {"a.txt": "one\n"})
    (folder / "a.png").write_bytes(png())
    pause = Pause()

    def work(request):
        older = ("", "shell_command") in direct_tools(request)
        tool, argument = ("shell_command", "command") if older else ("exec_command", "cmd")
        return steps(
            [Thinking("Hm."), ToolUse(tool, {argument: "cat a.txt; exit 3", "login": False})],
            patch("*** Update File: a.txt", "@@", "-one", "+two"),
            ToolUse("view_image", {"path": str(folder / "a.png")}),
            Text("Done."),
        )(request)

    parts = {"work": work, "slow": steps(Text("Never", pause))}
    model.script = lambda request: parts.get(request.last_user_text, echo)(request)
    how = {"approvalPolicy": "never", "sandbox": "danger-full-access", "model": model_name}
    thread = codex.ask("thread/start", **how)["thread"]["id"]
    codex.turn(thread, "look", {"type": "localImage", "path": str(folder / "a.png")})
    codex.turn(thread, "work")
    if codex.ask("thread/shellCommand", threadId=thread, command="cat a.txt") is not None:
        codex.finish(thread)
    slow = codex.begin(thread, "slow")
    assert pause.reached.wait(90)
    codex.ask("turn/interrupt", threadId=thread, turnId=slow)
    codex.finish(thread)
    undone = codex.turn(thread, "undone")
    if codex.ask("thread/revert", threadId=thread, beforeTurnId=undone) is None:
        codex.ask("thread/rollback", threadId=thread, numTurns=1)
    codex.turn(thread, "instead")
    fork = codex.ask("thread/fork", threadId=thread, **how)["thread"]["id"]
    codex.turn(thread, "not in the fork")
    codex.turn(fork, "in the fork")
    return thread, fork


def record(program, model_name):
    with tempfile.TemporaryDirectory() as place, ScriptedModel() as model:
        folder, environment = Path(place, "shop"), codex_environment(Path(place), model.url)
        folder.mkdir()
        with app_server(program, folder, environment) as codex:
            _thread, fork = play(codex, model, folder, model_name)
        [rollout] = rollouts(environment, fork)
        entries = filter(None, map(_bare, map(json.loads, rollout.read_text().splitlines())))
        lines = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
        sample = SAMPLES / f"{about(rollout)['cli_version']}.jsonl"
        sample.write_text(lines.replace(str(folder), "/shop"))


def _bare(entry):
    payload = entry["payload"]
    for name in ("base_instructions", "internal_chat_message_metadata_passthrough"):
        payload.pop(name, None)
    words = payload["content"][0].get("text", "") if payload.get("role") == "user" else ""
    is_prompt = payload.get("role") == "developer" or re.match("#|<(?!image|user_shell)", words)
    is_setting = payload.get("type") in ("token_count", "thread_settings_applied")
    wanted = entry["type"] in ("session_meta", "event_msg", "response_item")
    return entry if wanted and not (is_prompt or is_setting) else None


if __name__ == "__main__":
    record(*sys.argv[1:])
