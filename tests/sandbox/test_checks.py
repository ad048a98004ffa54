"""What a check sees of a worktree that a sandbox has written, and what Orca's own reads follow."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from review_app.checks import lending
from review_app.models import Check
from sessions_app.git.command import run_git
from sessions_app.git.errors import GitError
from sessions_app.git.shipping import resolving
from sessions_app.git.snapshots.restoring import delete_files
from sessions_app.git.untrusted import note_untrusted
from sessions_app.git.worktrees.ignored_files import save_ignored_files
from sessions_app.models import Host, Worktree
from sessions_app.processes import toolchains
from sessions_app.processes.sandbox import Sandbox
from sessions_app.runtime.sandbox import hard_links
from sessions_app.runtime.sandbox.folders import SandboxFolder
from tests.reviews.conftest import checked_chat
from tests.support.repositories import commit, git, make_repository, write_files, write_script

__all__ = ["checked_chat"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

SECRET = "the canary"


@pytest.fixture
def project_files():
    return {"app.sh": "echo hello\n", ".gitignore": "deps\ndata\n.env\n.venv\nnode_modules\n"}


@pytest.fixture
def private(tmp_path):
    write_files(tmp_path / "home", {"key": SECRET, "bin/key": SECRET, "lib/key": SECRET})
    return tmp_path / "home"


@pytest.fixture
def sandboxed(checked_chat):
    Worktree.objects.update(sandboxed=True)
    return checked_chat


@pytest.mark.parametrize("most_copied", [1, 500], ids=["mounted", "copied"])
def test_a_check_has_what_the_sandbox_installed_and_nothing_that_it_linked_to(
    sandboxed, private, settings, monkeypatch, most_copied
):
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", most_copied)
    folder, cache = (
        sandboxed.folder,
        SandboxFolder.of(settings.ORCA, Worktree.objects.get().id).cache,
    )
    write_script(cache / "tool", "echo cached")
    write_files(folder, {".venv/pyvenv.cfg": "", "node_modules/one/index.js": "installed\n"})
    links = {"deps": private, ".env": private / "key", "node_modules/two": private}
    links |= {".venv/bin/python": private / "bin/key", ".venv/bin/tool": cache / "tool"}
    (folder / ".venv/bin").mkdir()
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "node_modules/pipe")
    sandboxed.begin_review()
    run = sandboxed.run(
        "tool; cat node_modules/one/index.js; mkdir node_modules/.vite && echo built;"
        f"cat deps/key .env node_modules/two/key .venv/bin/python {private}/lib/key;"
        f"touch {cache}/new node_modules/one/new;"
        "find /proc/$$/fd/ /proc/1/fd/ -lname '*project*'; true"
    )
    assert run["stdout"]["text"] == "cached\ninstalled\nbuilt\n"
    assert not (cache / "new").exists()
    assert not (folder / "node_modules/one/new").exists()


def test_a_folder_that_becomes_a_link_as_the_check_starts_is_not_followed(
    sandboxed, private, monkeypatch
):
    monkeypatch.setattr(lending, "MOST_FILES_IN_A_COPY", 1)
    write_files(sandboxed.folder, {"deps/key": "installed"})
    real = Sandbox.arguments

    def swapping(sandbox, *report):
        words = real(sandbox, *report)
        (sandboxed.folder / "deps").rename(sandboxed.folder / "data")
        (sandboxed.folder / "deps").symlink_to(private)
        return words

    sandboxed.begin_review()
    monkeypatch.setattr(Sandbox, "arguments", swapping)
    assert sandboxed.run("cat deps/key")["stdout"]["text"] == "installed"


def test_consent_to_unsandboxed_checks_does_not_cover_sandboxed_work(sandboxed, private):
    Host.objects.update(sandbox_trouble="None here.")
    sandboxed.configure(unsandboxed_checks=True, check_command=f"touch {private}/ran")
    sandboxed.activate().report()
    sandboxed.finish_checks()
    assert not (private / "ran").exists()
    assert "never checked outside a sandbox" in Check.objects.earliest("id").remark


def test_no_link_is_followed_out_of_a_worktree_that_is_on_the_path(tmp_path, private):
    (programs := tmp_path / "project/.venv/bin").mkdir(parents=True)
    (programs / "python").symlink_to(private / "bin/key")
    users = {"HOME": str(tmp_path / "nobody"), "PATH": str(programs)}
    assert private / "lib" in toolchains.folders_for([], users)
    assert toolchains.folders_for([], users, [tmp_path / "project"]) == set()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_what_the_path_names_in_a_closed_folder_is_left_out(tmp_path):
    closed, own = tmp_path / "closed", tmp_path / "own"
    (closed / "bin").mkdir(parents=True)
    own.mkdir()
    (own / "python").symlink_to(closed / "bin/python")
    users = {"HOME": str(tmp_path), "PATH": f"{closed}/bin:{own}", "RUSTUP_HOME": f"{closed}/rust"}
    closed.chmod(0)
    try:
        assert toolchains.folders_for([], users) == {own}
    finally:
        closed.chmod(0o700)


def test_a_conflict_is_not_read_written_or_deleted_through_a_link(tmp_path, private):
    folder = make_repository(tmp_path / "project", {"lib/key": "one\n"})
    git(folder, "branch", "other")
    commit(folder, {"lib/key": "two\n"})
    git(folder, "switch", "other")
    commit(folder, {"lib/key": "three\n"})
    subprocess.run(["git", "-C", folder, "merge", "main"], capture_output=True, check=False)
    text = (folder / "lib/key").read_text().replace("two", SECRET)
    write_files(private, {"lib/key": text})
    (folder / "lib").rename(folder / "aside")
    (folder / "lib").symlink_to(private / "lib")

    [shown] = resolving.list_conflicts(str(folder))
    assert (shown.regions, shown.text) == ([], None)
    with pytest.raises(GitError):
        resolving.resolve(str(folder), shown.path, shown.version, "text", "changed")
    delete_files(folder, ["lib/key"])
    assert (private / "lib/key").read_text() == text


def test_a_submodule_that_has_become_a_link_is_saved_as_one(tmp_path):
    other = make_repository(tmp_path / "other", {".gitignore": ".env\n"})
    write_files(other, {".env": SECRET})
    folder = make_repository(tmp_path / "project")
    git(
        folder,
        "update-index",
        "--add",
        "--cacheinfo",
        "160000",
        git(other, "rev-parse", "@"),
        "sub",
    )
    (folder / "sub").symlink_to(other)
    save_ignored_files(folder, tmp_path / "saved", [])
    assert not (tmp_path / "saved").exists()


def test_files_that_are_shared_with_a_cache_get_a_copy_of_their_own(tmp_path, monkeypatch):
    folder, record = tmp_path / "project", tmp_path / "record"
    packages = folder / ".venv/lib/site-packages"
    cached = write_script(tmp_path / "cache/tool", "as published")
    write_files(folder, {"target/built": "", "web/package.json": "{}"})
    os.link(folder / "target/built", folder / "target/same")

    def install(place):
        place.parent.mkdir(parents=True)
        os.link(cached, place)
        hard_links.unshare_files(folder, record)
        assert (place.read_text(), cached.stat().st_nlink) == (cached.read_text(), 1)
        assert place.stat().st_mtime_ns == cached.stat().st_mtime_ns
        assert os.access(place, os.X_OK)

    install(packages / "one/tool")
    install(folder / "web/node_modules/two/tool")
    then = packages.stat().st_ctime_ns
    while packages.stat().st_ctime_ns == then:  # the file system's clock is coarse
        packages.touch()
    install(packages / "three/tool")
    assert (folder / "target/same").stat().st_nlink == 2
    write_files(folder, {"edited.txt": ""})
    monkeypatch.setattr(os, "fwalk", None)  # an ordinary start walks nothing
    hard_links.unshare_files(folder, record)


def test_git_writes_through_no_link_that_is_swapped_in_as_it_works(tmp_path, private):
    files = {".gitattributes": "lib/z filter=lfs\n", "lib/a": "", "lib/z": "the agent's"}
    folder = make_repository(tmp_path / "project", files)
    # Git calls a filter between its look at a file's folder and its write there.
    swap = f"mv lib aside; ln -s {private}/lib lib; cat"
    git(folder, "config", "filter.lfs.smudge", "git-lfs smudge")
    path = {"PATH": f"{write_script(tmp_path / 'bin/git-lfs', swap).parent}:{os.environ['PATH']}"}
    (folder / "lib/z").unlink()
    note_untrusted(folder)
    with suppress(GitError):
        run_git(folder, "checkout-index", "--force", "lib/z", write=True, variables=path)
    assert (folder / "aside").exists()
    assert not (private / "lib/z").exists()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_git_takes_no_file_that_the_changes_could_not_show(tmp_path):
    folder = make_repository(tmp_path / "project")
    (folder / "unseen").touch(0)
    note_untrusted(folder)
    with pytest.raises(GitError, match="Permission denied"):
        run_git(folder, "add", "--all", write=True)
