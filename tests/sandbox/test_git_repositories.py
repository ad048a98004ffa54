"""Git in the sandbox of a folder or repository that is out of the ordinary."""

import hashlib
import shutil

import pytest

from sessions_app.git.placeholders import remove_stand_ins
from sessions_app.git.repositories import inspect
from tests.sandbox.git_support import assert_in_step, repository, sandbox_of, work
from tests.support.repositories import commit, git, make_repository

__all__ = ["repository", "sandbox_of", "work"]


def test_a_plain_folder_gets_no_repository(tmp_path, sandbox_of):
    (folder := tmp_path / "notes").mkdir()
    inside = sandbox_of(folder)
    for attempt in ("git init", "rmdir .git", "mv .git moved"):
        assert inside.tries(attempt)[0], attempt
    inside("git init -q --bare /tmp/bare; cp -r /tmp/bare/* .")
    assert inside.exchange()
    remove_stand_ins(folder)
    assert (list((folder / ".git").iterdir()), inspect(str(folder)).kind) == ([], "folder")


def test_it_does_not_start_where_it_could_change_the_real_settings(repository, sandbox_of):
    git(repository, "config", "include.path", "../.gitconfig")
    with pytest.raises(OSError, match=r"reads settings from .*\.gitconfig"):
        sandbox_of(repository)


@pytest.mark.parametrize("kind", ["shared", "shallow", "sparse", "partial", "sha256"])
def test_other_kinds_of_repository(kind, repository, sandbox_of):
    commit(repository, {"in/file": "1\n", "out/file": "1\n"})
    git(repository, "config", "uploadpack.allowFilter", "true")
    work, url = repository.parent / "clone", f"file://{repository}"
    making = {
        "shared": ("clone", "--shared", str(repository)),
        "shallow": ("clone", "--depth=1", url),
        "sparse": ("clone", "--sparse", url),
        "partial": ("clone", "--filter=blob:none", url),
        "sha256": ("init", "--object-format=sha256"),
    }
    git(repository, *making[kind], str(work))
    git(work, "config", "user.name", "Test")
    git(work, "config", "user.email", "test@example.com")
    if kind == "sparse":
        git(work, "sparse-checkout", "set", "--sparse-index", "in")
    elif kind == "shared":
        git(work, "update-index", "--split-index")
    inside = sandbox_of(work)
    inside.commit("c")
    if kind == "sparse":
        commit(repository, {"out/file": "2\n"})
        git(work, "fetch")
        assert inside.exchange()
        inside("git rebase -q origin/main")
    inside("git log")
    assert_in_step(inside)
    assert (git(work, "log", "-1", "--format=%s"), git(work, "status", "-s")) == ("Write c", "")


def test_a_recreated_worktree_starts_from_what_is_outside(repository, work, sandbox_of):
    inside = sandbox_of(work)
    made = inside.commit("c")
    assert inside.exchange()
    git(repository, "worktree", "remove", str(work))
    assert inside.exchange()
    git(repository, "worktree", "add", "-b", "other", str(work), "main")
    assert_in_step(inside.start())
    assert (git(work, "rev-parse", "work"), git(work, "status", "-s")) == (made, "")
    assert inside.told == []


def test_a_submodule_can_be_read(repository, work, sandbox_of, tmp_path):
    library = make_repository(tmp_path / "library")
    local = ("-c", "protocol.file.allow=always", "submodule")
    git(repository, *local, "add", str(library), "lib/one")
    git(repository, "commit", "-m", "Add a submodule")
    inside = sandbox_of(work)
    inside("git merge -q main")
    assert_in_step(inside)
    assert inside.tries("git submodule update --init")[0]
    assert not list((work / "lib/one").iterdir())

    git(work, *local, "update", "--init")
    assert_in_step(inside)
    inside.start()
    assert inside("git -C lib/one log --format=%s; git -C lib/one status -s") == "Change files"
    inside("git submodule update --init")
    assert "Read-only" in inside.tries("git -C lib/one commit --allow-empty -m New")[1]
    inside.commit("c")
    assert_in_step(inside)
    assert inside.told == []


def test_new_large_files_come_out_if_they_are_what_their_names_say(repository, work, sandbox_of):
    def stored(content):
        digest = hashlib.sha256(content).hexdigest()
        return repository / f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}"

    inside = sandbox_of(work)
    for name, content in [(stored(b"true"), "true"), (stored(b"other"), "false")]:
        inside(f"mkdir -p {name.parent}; printf {content} > {name}")
    inside.commit("c")
    assert_in_step(inside)
    assert (stored(b"true").read_text(), stored(b"other").exists()) == ("true", False)


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_no_secret_is_committed_unencrypted(repository, sandbox_of):
    git(repository, "crypt", "init")
    commit(repository, {".gitattributes": "*.key filter=git-crypt\n", "old.key": "plain\n"})
    inside = sandbox_of(repository)
    assert inside.tries("ls .git/git-crypt")[0]
    inside("touch -d tomorrow old.key; echo c > c; git add -A; git commit -qm More")
    assert inside("rm old.key; git checkout old.key -q; cat old.key") == "plain"
    assert_in_step(inside)
    assert git(repository, "show", "--format=", "--name-only") == "c"

    assert "whose key is not in the sandbox" in inside.tries("echo new > new.key; git add -A")[1]
    inside(
        "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin <new.key),new.key; "
        "git -c filter.git-crypt.clean=cat commit -qm Secret"
    )
    assert not inside.exchange()
    assert git(repository, "log", "-1", "--format=%s") == "More"
    assert "new.key was committed unencrypted" in inside.told[0]
