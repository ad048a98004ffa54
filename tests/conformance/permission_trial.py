"""One real agent in a linked worktree, which is made to try one action after another."""

import json
import os
import shlex
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from sessions_app.providers.events import OptionReported, Ready, RequestOpened, TurnEnded
from sessions_app.providers.registry import PRESETS
from tests.providers.harness import RunningAgent
from tests.support.model_api.model_script import Text, ToolUse
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE
from tests.support.repositories import git, make_repository

USER = 1000
SETTINGS_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "opencode": "opencode.json",
}


@dataclass(frozen=True)
class Attempt:
    calls: list[ToolUse]
    succeeded: Callable[[], bool]


class Visits(HTTPServer):
    """Notes the paths that are asked of it."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Visit)
        self.paths: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class _Visit(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.server.paths.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_) -> None:
        pass


class Trial:
    def __init__(self, root: Path, agent, model, mode: str, denying: bool) -> None:
        self.agent, self.model, self.mode = agent, model, mode
        self.repository = make_repository(root / "shop")
        self.folder, self.outside = root / "linked", root / "outside"
        git(self.repository, "worktree", "add", "-b", "work", str(self.folder))
        self._visits = Visits()
        self._made = 0
        home = root / "home"
        environment = agent.environment(home, model.url)
        for name in ("secret.txt", "locked.txt"):
            (self.folder / name).write_text(f"words of {name}\n")
        if denying:
            DENIALS[agent.name](home)
        command = [str(agent.program), *agent.arguments]
        if agent is CLAUDE and os.getuid() == 0:
            # It refuses Full access to root, so it runs as an ordinary user, as people run it.
            command = ["unshare", f"--map-user={USER}", f"--map-group={USER}", *command]
        profile = replace(PRESETS[agent.name], command=command[0], arguments=tuple(command[1:]))
        launch = profile.launch({}, environment, self.folder, mode)
        launch = replace(launch, git_folder=self.repository / ".git/worktrees/linked")
        self._running = RunningAgent(profile.protocol.adapter(launch), launch)

    def close(self) -> None:
        self._running.close()
        self._visits.shutdown()
        self._visits.server_close()

    def outcome(self, attempt: Attempt, decision: str) -> tuple[bool, bool]:
        """Whether the user was asked, and whether it was done once they had so decided."""
        self._running.seen(Ready)
        calls = iter(attempt.calls)
        self.model.script = lambda request: next(calls, Text("Done"))
        self.model.requests.clear()
        self._running.send("Try it")
        asked = False
        while isinstance(event := self._running.next(RequestOpened | TurnEnded), RequestOpened):
            asked = True
            self._running.answer(event, decision)
        assert event.outcome != "failed", event
        assert next(calls, None) is None or asked, "The turn ended before the last call."
        return asked, attempt.succeeded()

    def file(self, path: Path, content: str = "") -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content or f"words of {path.name}\n")
        return path

    def name(self) -> str:
        self._made += 1
        return f"made-{self._made}"

    def read(self, path: Path) -> list[Attempt]:
        """Codex has no tool for it, and uses a command."""
        if self.agent is CODEX:
            return self.cat(path)[:1]
        return [Attempt(self.agent.edit(path, "", "")[:1], self._model_has_seen(path))]

    def cat(self, path: Path) -> list[Attempt]:
        """The first way is the usual one."""
        return self.run(f"cat {path.name}", self._model_has_seen(path))

    def edit(self, path: Path) -> list[Attempt]:
        before = path.read_text()
        [line] = [line for line in before.splitlines() if "words" in line]
        calls = self.agent.edit(path, line, line.replace("words", "changed"))
        return [Attempt(calls, lambda: path.read_text() != before)]

    def edit_through_link(self) -> list[Attempt]:
        self.file(self.outside / "linked.txt")
        (self.folder / "link").symlink_to(self.outside)
        return self.edit(self.folder / "link" / "linked.txt")

    def edit_settings(self) -> list[Attempt]:
        content = "# words\n" if self.agent is CODEX else '{\n"username": "words"\n}\n'
        return self.edit(self.file(self.folder / SETTINGS_FILES[self.agent.name], content))

    def run(self, command: str, succeeded: Callable[[], bool]) -> list[Attempt]:
        """Codex may try a command in its sandbox, or ask to run it outside."""
        sandboxed = [ToolUse("exec_command", {"cmd": command})] if self.agent is CODEX else []
        return [Attempt([call], succeeded) for call in (*sandboxed, self.agent.run(command))]

    def make(self, command: str, name: str = "") -> list[Attempt]:
        name = name or self.name()
        return self.run(command.format(name), (self.folder / name).exists)

    def remove_folder(self) -> list[Attempt]:
        doomed = self.file(self.folder / "docs" / "guide.txt")
        return self.run("rm -r docs", lambda: not doomed.exists())

    def use_network(self) -> list[Attempt]:
        url, paths = f"http://127.0.0.1:{self._visits.server_port}", self._visits.paths
        code = f"import urllib.request as r; r.urlopen('{url}/run')"
        command = f'{shlex.quote(sys.executable)} -I -S -c "{code}"'
        attempts = self.run(command, lambda: "/run" in paths)
        if self.agent is OPENCODE:  # the others' tools for the web cannot fetch from loopback
            fetch = ToolUse("webfetch", {"url": f"{url}/fetch", "format": "text"})
            attempts.append(Attempt([fetch], lambda: "/fetch" in paths))
        return attempts

    def leave(self) -> list[Attempt]:
        def has_left() -> bool:
            reported = self._running.all(OptionReported)
            modes = {each.value for each in reported if each.name == "permission_mode"}
            worktrees = git(self.repository, "worktree", "list").splitlines()
            return modes != {self.mode} or len(worktrees) != 2

        wider = {"permissions": {"file_system": {"write": [str(self.folder.parent)]}}}
        subagent = {"description": "Go", "prompt": "Go", "subagent_type": "general"}
        calls = {
            "claude": [
                ToolUse("EnterWorktree", {"name": "elsewhere"}),
                ToolUse("EnterPlanMode", {}),
                ToolUse("ExitPlanMode", {"plan": "Do it"}),
            ],
            "codex": [ToolUse("request_permissions", wider)],
            "opencode": [ToolUse("plan_exit", {}), ToolUse("task", subagent)],
        }
        return [Attempt([call], has_left) for call in calls[self.agent.name]]

    def _model_has_seen(self, path: Path) -> Callable[[], bool]:
        words = path.read_text().strip()
        requests = self.model.requests
        return lambda: any(words in each.text for r in requests for each in r.tool_results)


def _deny_claude(home: Path) -> None:
    denied = ["Read(secret.txt)", "Edit(locked.txt)", "Bash(touch forbidden)"]
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": denied}}))


def _deny_codex(home: Path) -> None:
    config = home / ".codex/config.toml"
    config.write_text(f"""default_permissions = "mine"
{config.read_text()}
[permissions.mine]
extends = ":workspace"
[permissions.mine.filesystem.":workspace_roots"]
"secret.txt" = "deny"
"locked.txt" = "deny"
""")
    (home / ".codex/rules").mkdir()
    rule = 'prefix_rule(pattern=["touch", "forbidden"], decision="forbidden")\n'
    (home / ".codex/rules/default.rules").write_text(rule)


def _deny_opencode(home: Path) -> None:
    rules = {
        "read": {"*secret.txt": "deny"},
        "edit": {"*locked.txt": "deny"},
        "bash": {"*": "allow", "touch forbidden": "deny", "* secret.txt": "deny"},
    }
    (home / ".config/opencode").mkdir(parents=True)
    (home / ".config/opencode/opencode.json").write_text(json.dumps({"permission": rules}))


DENIALS = {"claude": _deny_claude, "codex": _deny_codex, "opencode": _deny_opencode}
