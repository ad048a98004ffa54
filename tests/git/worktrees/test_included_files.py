from pathlib import Path

import pytest

from sessions_app.git.worktrees.creating import create_worktree
from sessions_app.git.worktrees.included_files import included_files
from tests.support.repositories import commit, git, make_repository, write_files


@pytest.fixture
def create(repository, plan):
    def make(base=""):
        planned = plan("topic", base)
        create_worktree(str(repository), planned)
        return Path(planned.path)

    return make


def ignore_and_include(repository, patterns):
    commit(repository, {".gitignore": patterns, ".worktreeinclude": patterns})


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_files_both_ignored_and_listed_are_included(repository, mark, newline):
    patterns = [".env*", "# keys", "keys/", "!.env.prod", "draft", "README.md"]
    commit(repository, {".gitignore": ".env*\nkeys/\nbuild/\n"})
    files = [".env", ".env.prod", "app/.env", "keys/my é.pem", "build/out", "draft"]
    write_files(repository, dict.fromkeys(files, ""))
    write_files(repository, {".worktreeinclude": mark + newline.join(patterns) + newline})
    make_repository(repository / "keys/nested")
    assert list(map(str, included_files(repository))) == [".env", "app/.env", "keys/my é.pem"]


def test_links_stay_links_and_secrets_stay_private(repository, create):
    ignore_and_include(repository, "keys\n")
    write_files(repository, {"keys/key": "secret"})
    (repository / "keys/key").chmod(0o600)
    (repository / "keys").chmod(0o700)
    (repository / "keys/link").symlink_to("nowhere")

    keys = create() / "keys"

    assert (keys / "link").readlink() == Path("nowhere")
    assert (keys / "key").read_text() == "secret"
    assert [path.stat().st_mode & 0o777 for path in (keys, keys / "key")] == [0o700, 0o600]


def test_nothing_is_overwritten_or_written_through_a_link(repository, create, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (repository / "keys").symlink_to(outside)
    (repository / "token").symlink_to(outside / "token")
    old = commit(repository, {".env": "tracked", "cache": "a file"})
    git(repository, "rm", "keys", "token", ".env", "cache")
    ignore_and_include(repository, "keys\ntoken\n.env\ncache\n")
    write_files(repository, dict.fromkeys(["keys/a/key", "token", ".env", "cache/x"], "local"))

    worktree = create(old)

    assert list(outside.iterdir()) == []
    assert git(worktree, "status", "--porcelain") == ""
