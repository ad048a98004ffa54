"""A scripted provider: a real child process that speaks Claude's stream-json, on a test's cue."""

import itertools
import json
import shlex
import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.product import wait_until
from tests.support.repositories import write_script

PATIENCE = 60  # seconds; only a failing test waits this long


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Puppets:
    """Every process that is started from `program`, in the order that they start."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="puppets-", dir="/tmp"))  # short, for a socket
        self._listener = socket.create_server(str(self._folder / "strings"), family=socket.AF_UNIX)
        self._listener.settimeout(PATIENCE)
        source = Path(__file__).with_name("puppet_program.py")
        command = shlex.join([sys.executable, "-IS", str(source), str(self._folder)])
        self.program = write_script(self._folder / "claude", f'exec {command} "$@"')
        self.met: list[Puppet] = []

    def next(self) -> "Puppet":
        self.met.append(Puppet(self._listener.accept()[0], self._folder))
        return self.met[-1]

    @property
    def started(self) -> int:
        return len(list(self._folder.glob("*.read")))

    @property
    def received(self) -> list[str]:
        """The text of every message that any of them has read."""
        return [text for puppet in self.met for text in puppet.received]

    def survivors(self) -> list[psutil.Process]:
        return [each for puppet in self.met for each in puppet.family if is_alive(each)]

    def close(self) -> None:
        for process in self.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for puppet in self.met:
            puppet.close()
        self._listener.close()
        shutil.rmtree(self._folder)


class PuppetProcess:
    """What any process can do. Each command has been carried out by the time that it returns."""

    def __init__(self, strings: socket.socket, folder: Path) -> None:
        strings.settimeout(PATIENCE)
        self._strings, self._answers = strings, strings.makefile("rb")
        self.pid, self.arguments, self.environment, self.folder = json.loads(
            self._answers.readline()
        )
        self._record = folder / f"{self.pid}.read"
        self.process = psutil.Process(self.pid)
        self.family = [self.process]

    def _command(self, *command):
        self._strings.sendall(json.dumps(command).encode() + b"\n")
        return json.loads(self._answers.readline() or "null")  # it may die of the command

    def close(self) -> None:
        self._answers.close()
        self._strings.close()

    @property
    def alive(self) -> bool:
        return is_alive(self.process)

    @property
    def frames(self) -> list[dict]:
        """Every whole line that it has read."""
        return list(map(json.loads, self._record.read_bytes().split(b"\n")[:-1]))

    def write(self, data: bytes, times: int = 1) -> None:
        self._command("write", 1, data.decode("latin-1"), times)

    def complain(self, text: str) -> None:
        self._command("write", 2, text.encode().decode("latin-1"), 1)

    def stop_reading(self) -> None:
        self._command("stop_reading")

    def linger(self) -> None:
        """Go on reading, but outlive the end of the input."""
        self._command("linger")

    def ignore_sigterm(self) -> None:
        self._command("ignore_sigterm")

    def spawn(
        self, *, new_session: bool = False, keep_environment: bool = True, script: str = ""
    ) -> psutil.Process:
        """A grandchild, which keeps all three pipes open."""
        pid = self._command("spawn", new_session, keep_environment, script)
        self.family.append(psutil.Process(pid))
        return self.family[-1]

    def freeze(self) -> None:
        self.process.suspend()
        wait_until(lambda: self.process.status() == psutil.STATUS_STOPPED, "the puppet to freeze")

    def exit(self, code: int = 1) -> None:
        self._command("exit", code)

    def kill(self) -> None:
        self.process.kill()

    def wait_until_gone(self) -> None:
        wait_until(lambda: not self.alive, "the puppet to end")


class Puppet(PuppetProcess):
    """Claude's side of the conversation."""

    def __init__(self, strings: socket.socket, folder: Path) -> None:
        super().__init__(strings, folder)
        self.resumed = self.flag("resume")
        self.conversation = self.resumed or self.flag("session-id")
        self._handled: set[str] = set()
        self._ids = (f"puppet-{number}" for number in itertools.count())

    def flag(self, name: str) -> str | None:
        values = (word.partition("=") for word in self.arguments)
        return next((value for flag, _, value in values if flag == f"--{name}"), None)

    def say(self, *frames: dict) -> None:
        self.write(b"".join(json.dumps(frame).encode() + b"\n" for frame in frames))

    @property
    def messages(self) -> list[dict]:
        return [frame for frame in self.frames if frame["type"] == "user"]

    @property
    def received(self) -> list[str]:
        return [frame["message"]["content"] for frame in self.messages]

    def requests(self, subtype: str) -> list[dict]:
        return [
            {"id": frame["request_id"], **frame["request"]}
            for frame in self.frames
            if frame["type"] == "control_request" and frame["request"]["subtype"] == subtype
        ]

    def _first_unhandled(self, ids, what: str) -> str:
        found = wait_until(lambda: [each for each in ids() if each not in self._handled], what)[0]
        self._handled.add(found)
        return found

    def expect(self, subtype: str) -> dict:
        """Wait for the next control request of this kind."""
        found = self._first_unhandled(lambda: [r["id"] for r in self.requests(subtype)], subtype)
        return next(request for request in self.requests(subtype) if request["id"] == found)

    def expect_message(self) -> str:
        """Wait for the next message, and return its id."""
        return self._first_unhandled(lambda: [m["uuid"] for m in self.messages], "a message")

    def expect_response(self, request_id: str) -> dict:
        def responses():
            every = [frame["response"] for frame in self.frames if "response" in frame]
            return [response for response in every if response["request_id"] == request_id]

        return wait_until(responses, f"the response to {request_id}")[0]

    def sync(self) -> None:
        """After this, the runtime has stored what we said, and we have read what came of it."""
        # The runtime answers a request before it stores what came with it, so one is not enough.
        for request_id in itertools.islice(self._ids, 2):
            self.say({"type": "control_request", "request_id": request_id, "request": {}})
            self.expect_response(request_id)

    def reply(self, request: dict, **body) -> None:
        response = {"subtype": "success", "request_id": request["id"], "response": body}
        self.say({"type": "control_response", "response": response})

    def refuse(self, request: dict, reason: str) -> None:
        response = {"subtype": "error", "request_id": request["id"], "error": reason}
        self.say({"type": "control_response", "response": response})

    def ready(self, **report) -> "Puppet":
        self.reply(self.expect("initialize"), **report)
        return self

    def deny_conversation(self) -> None:
        reason = {"startup_failure_reason": "resume_target_not_found"}
        self.end_turn(is_error=True, errors=["No conversation found"], **reason)

    def move_message(self, message_id: str, state: str) -> None:
        self.say({"type": "command_lifecycle", "command_uuid": message_id, "state": state})

    def announce_turn(self) -> None:
        self.say({"type": "system", "subtype": "init", "session_id": self.conversation})

    def begin_turn(self) -> "Puppet":
        self.move_message(self.expect_message(), "started")
        self.announce_turn()
        return self

    def end_turn(self, **result) -> None:
        self.say({"type": "result", **result})

    def fail_turn(self, words: str, kind: str = "unknown") -> None:
        self.say({"type": "assistant", "error": kind})
        self.end_turn(is_error=True, result=words)

    def answer(self, text: str = "Done.") -> "Puppet":
        """A whole turn, for the next message."""
        self.begin_turn()
        self.say_text(text)
        self.end_turn()
        return self

    def say_text(self, text: str) -> None:
        self.say({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})

    def begin_text(self, text: str) -> None:
        event = {"type": "content_block_start", "content_block": {"type": "text"}}
        self.say({"type": "stream_event", "event": event})
        self.stream(text)

    def stream(self, text: str) -> None:
        event = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}
        self.say({"type": "stream_event", "event": event})

    def start_tool(self, command: str = "make") -> str:
        key = next(self._ids)
        call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
        self.say({"type": "assistant", "message": {"content": [call]}})
        return key

    def finish_tool(self, key: str, output: str) -> None:
        result = {"type": "tool_result", "tool_use_id": key, "content": output}
        self.say({"type": "user", "message": {"content": [result]}})

    def ask_approval(self) -> str:
        key = next(self._ids)
        request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "make"}}
        self.say({"type": "control_request", "request_id": key, "request": request})
        return key

    def run_in_background(self, *task_ids: str) -> None:
        tasks = [{"task_id": task_id} for task_id in task_ids]
        self.say({"type": "system", "subtype": "background_tasks_changed", "tasks": tasks})

    def save_in_transcript(self, message_id: str, text: str = "") -> None:
        folder = Path(self.environment["HOME"], ".claude", "projects", "project")
        folder.mkdir(parents=True, exist_ok=True)
        entry = {"type": "user", "uuid": message_id, "message": {"content": text}}
        (folder / f"{self.conversation}.jsonl").write_text(json.dumps(entry) + "\n")
