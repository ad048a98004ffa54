import os
import shlex
import shutil

import pytest

from sessions_app.git.repositories import RepositoryInfo, WorktreeInfo, inspect
from sessions_app.git.typed_paths import complete_path
from tests.git.refusal import refused
from tests.support.repositories import git, make_repository


def test_every_spelling_gives_the_same_repository(tmp_path):
    path = make_repository(tmp_path / "my 店 (é)", {"src/a.py": ""})
    (tmp_path / "link").symlink_to(path)
    git(path, "worktree", "add", tmp_path / "linked")
    worktrees = [
        WorktreeInfo(str(path), "main", False),
        WorktreeInfo(str(tmp_path / "linked"), "linked", False),
    ]
    for typed in [
        f"{path}",
        f"  {path}/ \r\n",
        f'"{path}"',
        f"“{path}”",
        f"'~/{path.name}'",
        f"~/{shlex.quote(path.name)}",
        r"~/my\ 店\ \(é\) ",
        path.as_uri(),
        f"file://localhost{path}",
        f"{path}/src",
        f"{path}/src/..",
        f"{path}/.git",
        f"{path}/.git/refs",
        "~/link",
        "~/linked",
    ]:
        assert inspect(typed) == RepositoryInfo(str(path), path.name, "git", worktrees), typed


@pytest.mark.parametrize("name", ["it's", "back\\slash", "ends ", "two\n\nlines", "100%20"])
def test_a_name_that_looks_escaped_is_taken_as_it_is(tmp_path, name):
    path = make_repository(tmp_path / name)
    assert inspect(str(path)).path == str(path)


def test_a_plain_folder_is_one_worktree(tmp_path):
    only = WorktreeInfo(str(tmp_path), "", False)
    assert inspect("~") == RepositoryInfo(str(tmp_path), tmp_path.name, "folder", [only])


def test_a_repository_without_commits(tmp_path):
    info = inspect(str(make_repository(tmp_path / "new", {})))
    assert (info.kind, info.worktrees[0].branch) == ("git", "main")


@pytest.mark.parametrize("folder", ["store.git", "store/.bare"])
def test_a_bare_repository_has_only_its_linked_worktrees(repository, tmp_path, folder):
    bare, linked = tmp_path / folder, tmp_path / "linked"
    git(tmp_path, "clone", "--bare", repository, bare)
    git(bare, "worktree", "add", linked, "main")
    worktrees = [WorktreeInfo(str(linked), "main", False)]
    expected = RepositoryInfo(str(bare), "store", "bare", worktrees)
    assert inspect(str(bare)) == inspect(str(linked)) == expected


def test_a_submodule_is_a_repository_at_its_checkout(repository, tmp_path):
    library = make_repository(tmp_path / "library")
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    git(repository / "lib", "worktree", "add", tmp_path / "linked")
    assert inspect("~/shop/lib").path == inspect("~/linked").path == str(repository / "lib")


def test_a_separate_git_folder_is_not_taken_for_the_checkout(repository, tmp_path):
    git(repository, "init", "--separate-git-dir", tmp_path / "apart")
    assert inspect("~/shop").worktrees == [WorktreeInfo(str(repository), "main", False)]


def test_detached_and_vanished_worktrees_are_shown_as_they_are(repository, tmp_path):
    git(repository, "worktree", "add", "--detach", tmp_path / "detached")
    git(repository, "worktree", "add", "--lock", tmp_path / "gone")
    shutil.rmtree(tmp_path / "gone")
    assert set(inspect("~/shop").worktrees[1:]) == {
        WorktreeInfo(str(tmp_path / "detached"), "", False),
        WorktreeInfo(str(tmp_path / "gone"), "gone", True),
    }


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("", "relative_path"),
        ("shop", "relative_path"),
        ("./shop", "relative_path"),
        ("~no-such-user/shop", "relative_path"),
        ("https://example.com/shop.git", "relative_path"),
        ("~/nowhere", "path_missing"),
        ("~/shop/README.md/x", "path_missing"),
        ("~/shop/README.md", "not_a_folder"),
        ("~/sh\0op", "invalid_path"),
        ("~/" + "x" * 300, "invalid_path"),
        ("~/caf\udce9", "not_utf8"),
        ("~/\ud800", "not_utf8"),
        ("file:///caf%E9", "not_utf8"),
    ],
)
def test_a_path_that_will_not_do_is_refused(repository, typed, code):
    with refused(code):
        inspect(typed)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_an_unreadable_folder_is_refused(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    with refused("no_permission"):
        inspect("~/closed")


def test_another_users_repository_gives_gits_mend(repository, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with refused("dubious_ownership", f"safe.directory {repository}"):
        inspect("~/shop")


def test_a_worktree_whose_repository_is_gone_is_not_a_plain_folder(repository, tmp_path):
    git(repository, "worktree", "add", tmp_path / "linked")
    shutil.rmtree(repository)
    with refused("git_failed", str(tmp_path / "linked")):
        inspect("~/linked")


def test_completion_offers_folders_in_the_users_spelling(tmp_path):
    for name in ("code", "Cold store", ".config", "notes"):
        (tmp_path / name).mkdir()
    (tmp_path / "code.txt").touch()
    assert complete_path("~/co") == ["~/code/", "~/Cold store/"]
    assert complete_path("~") == ["~/code/", "~/Cold store/", "~/notes/"]
    assert complete_path(f"{tmp_path}/.") == [f"{tmp_path}/.config/"]


def test_completion_stops_at_twenty(tmp_path):
    for number in range(25):
        (tmp_path / f"{number:02}").mkdir()
    assert complete_path("~/") == [f"~/{number:02}/" for number in range(20)]


@pytest.mark.parametrize("typed", ["tests", "./", "~/nowhere/", "/\0/", "/\ud800/"])
def test_completion_of_a_bad_path_is_empty(typed):
    assert complete_path(typed) == []
