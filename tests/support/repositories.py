"""Real git repositories that owe nothing to the machine's git configuration."""

import os
import subprocess
from pathlib import Path

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,  # holds the user's own ignore and attributes files
}


def git(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    result = subprocess.run(
        ["git", "-C", folder, *arguments], env=environment | ISOLATED, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return os.fsdecode(result.stdout).strip()


def make_repository(path, files=None):
    """A repository on `main` with one commit of `files`, or with no commit if `files` is {}."""
    path = Path(path).resolve()
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--initial-branch=main", "--template=")
    git(path, "config", "user.name", "Test")
    git(path, "config", "user.email", "test@example.com")
    if files != {}:
        commit(path, files or {"README.md": "Hello\n"})
    return path


def write_files(folder, files):
    for name, content in files.items():
        file = Path(folder, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files, message="Change files"):
    write_files(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def write_script(path, body):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def add_hook(repository, name, body):
    return write_script(repository / ".git" / "hooks" / name, body)
