"""Repositories inside a worktree. Whoever made one may have had its configuration name programs."""

import tempfile
from pathlib import Path

from sessions_app.git.checkout import empty_tree
from sessions_app.git.command import git_line, run_git
from sessions_app.git.refs import find_commit
from sessions_app.git.snapshots.objects import create_git_folder


def is_repository(worktree: str | Path, name: str | Path) -> bool:
    """Of its own, with no link on the way to it."""
    root = Path(worktree).resolve()
    folder = root / name
    try:
        is_inside = root != folder == folder.resolve()
    except RuntimeError:  # a loop of links
        return False
    return is_inside and ((folder / ".git").is_dir() or (folder / ".git").is_file())


def has_edits(nested: Path) -> bool:
    """Its files are read through a git folder of our own, and so with none of its filters."""
    head = find_commit(nested, "HEAD") or empty_tree(nested)
    if run_git(nested, "diff-index", "--cached", "--name-only", head, "--"):
        return True
    if run_git(nested, "ls-files", "--others", "--exclude-standard"):
        return True
    index = git_line(nested, "rev-parse", "--path-format=absolute", "--git-path", "index")
    with tempfile.TemporaryDirectory(prefix="orca-nested-") as folder:
        own = Path(folder, "git")
        create_git_folder(own, git_line(nested, "rev-parse", "--show-object-format"))
        (own / "info").mkdir(exist_ok=True)
        (own / "info/attributes").write_text("* -filter\n")
        there = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(nested), "GIT_INDEX_FILE": index}
        return bool(run_git(nested, "ls-files", "--modified", variables=there))
