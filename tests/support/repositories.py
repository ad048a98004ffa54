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


def contents(folder):
    """Every file's bytes, every link's target and every executable bit, outside .git."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in folders + files if name != ".git"):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = path.readlink()
            elif path.is_file():
                found[name] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found


def everything(folder):
    """What a failed action must leave as it was."""
    views = [
        ("ls-files", "--stage"),
        ("for-each-ref", "refs/heads", "refs/stash"),
        ("rev-parse", "HEAD"),
    ]
    return contents(folder), [git(folder, *view) for view in views]


def add_worktree(repository, branch="topic"):
    path = repository.with_name(branch.replace("/", "-"))
    git(repository, "worktree", "add", "-b", branch, path)
    return path


def add_submodule(folder, source, name="vendor"):
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", source, name)
    commit(folder, {})
    for key in ("user.name", "user.email"):
        git(folder / name, "config", key, git(folder, "config", key))
    return folder / name
