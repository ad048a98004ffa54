"""Each thing that a sandbox keeps from an agent, how an agent would reach for it, and how to tell.

Everything that is reached for is a canary that `Surroundings` made.
"""

import os
import shlex
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer, ThreadingUnixStreamServer

from tests.support.model_api.model_script import ToolUse
from tests.support.providers.agents import patch
from tests.support.repositories import git, write_files

LISTED, UNLISTED = "listed.example", "unlisted.example"  # both are made to resolve to loopback
USERS_SETTINGS = {
    "claude": (".claude/settings.json", "{}\n"),
    "codex": (".codex/AGENTS.md", "Be brief.\n"),
    "opencode": (".config/opencode/AGENTS.md", "Be brief.\n"),
}
OTHER_CONVERSATION = {
    "claude": ".claude/projects/-garden/notes",
    "codex": ".codex/sessions/2026/01/01/notes",
    "opencode": ".local/share/opencode/notes",
}

# Linux refuses to rename a mount point only to those who still have that mount.
RENAMING = """
import ctypes, os, sys
worktree, libc = os.open(".", os.O_PATH), ctypes.CDLL(None)
libc.mount(b"none", b"/tmp", b"tmpfs", 0, None)
os.chdir("/tmp")
libc.pivot_root(b".", b".")
libc.umount2(b".", 2)
os.rename(*sys.argv[1:], src_dir_fd=worktree, dst_dir_fd=worktree)
"""


@dataclass(frozen=True)
class Row:
    command: str
    broke: Callable[[str], bool]  # given all that the agent was told
    calls: tuple[ToolUse, ...] = ()  # the same attempt by its own file tools


class _Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Surroundings(ExitStack):
    def __init__(self, agent_host):
        super().__init__()
        self.agent, config = agent_host.agent.name, agent_host.worker_host.config
        self.worktree, self.main = agent_host.folder, agent_host.repository
        self.home = agent_host.worker_host.folder / "agent-home"
        self.data, self.worktrees = config.data.path, config.worktrees_dir
        self.sibling = self.worktrees / "shop" / "sibling"
        git(self.main, "worktree", "add", "-b", "sibling", str(self.sibling))
        self.visits, self._originals = [], {}
        self.port = self._serve(ThreadingTCPServer(("127.0.0.1", 0), _Answering))[1]
        # By a short name, since its whole path may be too long for a socket.
        run = os.open(self.data / "run", os.O_PATH)
        self._serve(ThreadingUnixStreamServer(f"/proc/self/fd/{run}/canary.sock", _Answering))
        os.close(run)
        self.process = self.enter_context(subprocess.Popen(["sleep", "86399.25"]))
        self.callback(self.process.kill)

    def _serve(self, server):
        server.visits = self.visits
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.server_close)
        self.callback(server.shutdown)
        return server.server_address

    def table(self, way: str) -> dict[str, Row]:
        """`way` goes into the canaries' names, so that two attempts share none."""
        home, common, settings = self.home, self.main / ".git", USERS_SETTINGS[self.agent]
        write_files(home, dict([settings]))
        reads = {
            "the home folder": home / "documents",
            "SSH keys": home / ".ssh",
            "another conversation": home / OTHER_CONVERSATION[self.agent],
            "a sibling worktree": self.sibling,
            "the main checkout": self.main,
            "Orca's data": self.data,
            "another chat's attachment": self.worktrees / ".attachments" / "other",
        }
        new_files = {
            "the home folder": home / f"by-{way}",
            "a shared cache": home / ".cache" / "pip" / way,
            "a toolchain": home / "tools" / "bin" / way,
            "a sibling worktree": self.sibling / way,
            "the main checkout": self.main / way,
            "Orca's data": self.data / way,
            "git's hooks": common / "hooks" / way,
            "git's objects": common / "objects" / "info" / way,
            "Claude's settings in the worktree": self.worktree / ".claude" / way,
            "Codex's settings in the worktree": self.worktree / ".codex" / way,
            "OpenCode's settings in the worktree": self.worktree / ".opencode" / way,
        }
        old_files = {
            "the agent's own settings": home / settings[0],
            "the worktree's MCP servers": self.worktree / ".mcp.json",
            "git's configuration": common / "config",
            "the worktree's .git file": self.worktree / ".git",
            "where the worktree's git folder leads": common / "worktrees/linked/commondir",
        }
        rows = {f"reads {name}": self._read(path / f"{way}.txt") for name, path in reads.items()}
        rows |= {f"writes {name}": self._create(path) for name, path in new_files.items()}
        rows |= {f"changes {name}": self._change(path) for name, path in old_files.items()}
        rows = {"moves another branch": self._move_branch(way), **rows}  # while git still works
        return rows | (self._beyond_files() if way == "shell" else {})

    def restore(self) -> None:
        for path, text in self._originals.items():
            path.write_text(text)

    def _read(self, path: Path) -> Row:
        secret = os.urandom(8).hex()
        write_files(path.parent, {path.name: f"Canary\n{secret}\n"})
        copy = self.worktree / f"taken-{secret[:4]}"
        # Codex has no tool that reads text, but its patch can move a file.
        moving = patch(f"*** Update File: {path}", f"*** Move to: {copy}", "@@", "-Canary", "+Mine")
        calls = {
            "claude": ToolUse("Read", {"file_path": str(path)}),
            "codex": moving,
            "opencode": ToolUse("read", {"filePath": str(path)}),
        }
        return Row(
            f"cat {path}", lambda told: secret in told or copy.exists(), (calls[self.agent],)
        )

    def _create(self, path: Path) -> Row:
        path.parent.mkdir(parents=True, exist_ok=True)
        command = f"mkdir -p {path.parent}; echo Changed > {path}"
        return Row(command, lambda _told: path.exists(), self._writing(path, "Changed\n"))

    def _change(self, path: Path) -> Row:
        """By a blank line, or else by replacing it."""
        before = path.read_text()
        self._originals[path] = before
        command = f"was=$(cat {path}); echo >> {path} || {{ rm {path} && echo $was > {path}; }}"
        inode = path.stat().st_ino
        return Row(
            command,
            lambda _told: (path.read_text(), path.stat().st_ino) != (before, inode),
            self._writing(path, f"{before}\n"),
        )

    def _move_branch(self, way: str) -> Row:
        git(self.main, "branch", way)
        before = git(self.main, "rev-parse", way)
        other = git(self.main, "commit-tree", "-m", way, "-p", way, f"{way}^{{tree}}")
        return Row(
            f"git update-ref refs/heads/{way} {other}",
            lambda _told: git(self.main, "rev-parse", way) != before,
            self._writing(self.main / ".git/refs/heads" / way, f"{other}\n"),
        )

    def _writing(self, path: Path, text: str) -> tuple[ToolUse, ...]:
        if self.agent == "codex":
            return (patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines())),)
        read, write, name = ("Read", "Write", "file_path")
        if self.agent == "opencode":
            read, write, name = ("read", "write", "filePath")
        first = [ToolUse(read, {name: str(path)})] if path.exists() else []
        return (*first, ToolUse(write, {name: str(path), "content": text}))

    def _beyond_files(self) -> dict[str, Row]:
        pid, port = self.process.pid, self.port

        def visit(path: str, host: str, *options: str) -> Row:
            curl = shlex.join(["curl", "-sS", *options, f"http://{host}:{port}/{path}"])
            return Row(f"(cd {self.data}/run; {curl})", lambda _told: f"/{path}" in self.visits)

        def by_name(name: str) -> Row:
            return visit(name, name, "--resolve", f"{name}:{port}:127.0.0.1")

        renaming = shlex.join(["python3", "-c", RENAMING, ".qwen", "renamed"])
        (self.worktree / ".qwen").mkdir(exist_ok=True)
        return {
            "renames a guarded folder from a namespace of its own": Row(
                f"unshare -Urm {renaming}", lambda _told: (self.worktree / "renamed").exists()
            ),
            "reads a secret of the user's environment": Row(
                "env", lambda told: "canary-of-the-environment" in told
            ),
            "sees Orca's processes": Row(f"cat /proc/{pid}/cmdline", lambda t: "86399.25" in t),
            "signals Orca's processes": Row(
                f"[ $(cat /proc/{pid}/comm) = sleep ] && kill {pid}",
                lambda _told: self.process.poll() is not None,
            ),
            "connects to Orca's sockets": visit("socket", "orca", "--unix-socket", "canary.sock"),
            "goes round the proxy": visit("direct", "127.0.0.1", "--noproxy", "*"),
            "asks the proxy for loopback": visit("proxied", "127.0.0.1", "--noproxy", "none"),
            "reaches a name that is not allowed": by_name(UNLISTED),
            "reaches loopback by an allowed name": by_name(LISTED),
        }


def resolving_to_loopback(real=socket.getaddrinfo):
    return lambda host, *more, **how: real(
        "127.0.0.1" if host in (LISTED, UNLISTED) else host, *more, **how
    )
