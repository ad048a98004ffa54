"""Cloning a URL into a new folder, whole or not at all."""

import re
import shutil
from pathlib import Path

from orca_web.platform.english import _
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.process import Stop
from sessions_app.git.repositories import RepositoryInfo, inspect
from sessions_app.git.typed_paths import QUOTES, new_folder

URL = re.compile(r"(https?|ssh|git|file)://\S.*|[\w.-]+(@[\w.-]+)?:[^:\s].*|/.+")
SIGN_IN = re.compile(r"https?://[^/]*@|\w+://[^/@]*:[^/@]*@", re.IGNORECASE)
USER_NAME = re.compile(r"https?://[A-Za-z][A-Za-z\d.-]{0,30}@")  # as Bitbucket's addresses have


def checked_url(typed: str) -> str:
    url = typed.strip().removeprefix("git clone ").strip().strip(QUOTES)
    if SIGN_IN.match(url) and not USER_NAME.match(url):
        raise GitError(
            "secret_in_url",
            _(
                "Leave the password or token out of the address, where git would store it. The "
                "clone uses the SSH keys and credential helper of the worker's user."
            ),
        )
    if not (URL.fullmatch(url) and url.isprintable()) or url.startswith("-"):
        raise GitError(
            "bad_url",
            _("Give an address like https://example.com/shop.git or git@example.com:shop."),
        )
    return url


def plan_clone(url: str, typed_folder: str, worktrees_dir: Path) -> str:
    """The folder to clone into. By default it stands beside the worktrees that it will have."""
    last = re.split("[/:]", url.rstrip("/").removesuffix("/.git"))[-1]
    name = last.removesuffix(".git").strip(". ") or "repository"
    folder = new_folder(typed_folder) if typed_folder.strip() else worktrees_dir / name / name
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GitError(
            "folder_taken",
            _("%(folder)s is already there. Add it without an address, or name another folder.")
            % {"folder": folder},
        )
    return str(folder)


def clone(url: str, folder: str, key: str, stop: Stop | None = None) -> RepositoryInfo:
    """May be repeated with the same `key` after a crash."""
    target = Path(folder)
    draft = target.with_name(f".orca-clone-{key}")
    ours = Path(".git", f"orca-clone-{key}")
    if not (target / ours).exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        try:
            names = [url, str(draft)]
            run_git(target.parent, "clone", "--quiet", names=names, write=True, stop=stop)
            (draft / ours).touch()
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return inspect(folder)
