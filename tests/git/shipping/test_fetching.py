import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessions_app.git.bases import Base, list_bases, newer_of
from sessions_app.git.errors import GitError
from sessions_app.git.shipping.fetching import fetch, upstream_of
from tests.support.remotes import Remote
from tests.support.repositories import commit, everything, git

LONG = 100


@pytest.fixture
def remote(repository):
    return Remote(repository)


def test_with_no_remote_there_is_nothing_to_fetch(repository):
    fetch(str(repository), LONG)
    assert upstream_of(str(repository), "main") == ""
    assert list_bases(str(repository), set()) == [Base("main")]


def test_fetches_at_once_all_succeed_and_move_only_remote_refs(repository, remote):
    git(repository, "push", "origin", "main:gone")
    git(remote.path, "branch", "--delete", "gone")
    theirs, before = remote.receive({"theirs.txt": "1"}), everything(repository)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, [str(repository)] * 4, [LONG] * 4))
    assert git(repository, "for-each-ref", "--format=%(objectname)", "refs/remotes") == theirs
    assert everything(repository) == before
    assert not (repository / ".git/FETCH_HEAD").exists()


def test_a_fetch_that_loses_a_race_with_the_users_own_still_succeeds(repository, remote):
    halfway = remote.receive({"a.txt": "1"})
    git(repository, "fetch", "--refmap=", "origin", "main")
    theirs, ref = remote.receive({"a.txt": "2"}), "refs/remotes/origin/main"
    # Git has read the ref's old value by the time that it asks for objects.
    hook = remote.path / "meddle"
    hook.write_text(f'#!/bin/sh\ngit --git-dir {repository}/.git update-ref {ref} {halfway}\n"$@"')
    hook.chmod(0o755)
    remote.before_answering(f'exec git -c uploadpack.packObjectsHook={hook} upload-pack "$@"')
    fetch(str(repository), LONG)
    assert git(repository, "rev-parse", ref) == theirs


@pytest.mark.parametrize("kind", ["--mirror", "--bare"])
def test_a_bare_clone_keeps_its_own_branches(remote, tmp_path, kind):
    git(tmp_path, "clone", kind, remote.path, clone := tmp_path / "bare.git")
    git(clone, "branch", "mine")
    before, theirs = git(clone, "for-each-ref", "refs/heads"), remote.receive({"a.txt": "1"})
    fetch(str(clone), LONG)
    assert git(clone, "for-each-ref", "refs/heads") == before
    assert newer_of(str(clone), "main") == theirs


def test_a_failure_has_gits_reason_and_spares_the_other_remotes(repository, remote):
    other = Remote(repository, "other")
    git(repository, "remote", "add", "unfollowed", "/nowhere")
    fetch(str(repository), LONG)
    theirs = other.receive({"a.txt": "2"})
    shutil.rmtree(remote.path)
    with pytest.raises(GitError, match="does not appear to be a git repository"):
        fetch(str(repository), LONG)
    assert git(repository, "rev-parse", upstream_of(str(repository), "main")) == theirs


def test_a_remote_that_hangs_is_given_up(repository, remote):
    remote.before_answering("exec sleep 600")
    with pytest.raises(GitError, match=r"origin took more than 0\.3 seconds"):
        fetch(str(repository), 0.3)


def test_the_upstream_is_newer_only_while_the_base_has_nothing_of_its_own(repository, remote):
    folder, theirs = str(repository), remote.receive({"theirs.txt": "1"})
    git(repository, "branch", "work")
    git(repository, "branch", "--track", "local", "main")
    fetch(folder, LONG)
    assert newer_of(folder, "main") == theirs
    ours = commit(repository, {"ours.txt": "1"})
    assert newer_of(folder, "main") == ours
    assert list_bases(folder, {"work"}) == [Base("main", "origin/main", 1, 1), Base("local")]
    git(repository, "branch", "--unset-upstream")
    assert upstream_of(folder, "main") == "refs/remotes/origin/main"
    assert upstream_of(folder, "absent") == ""
