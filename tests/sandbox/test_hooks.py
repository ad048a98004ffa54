"""Orca's own git, on work that a sandboxed agent wrote. No program of the worktree runs outside."""

import shutil
import subprocess
import sys
from uuid import UUID

import pytest

from sessions_app.actions import jobs
from sessions_app.actions.chats import forking
from sessions_app.actions.worktrees import conflicts, operations, repositories
from sessions_app.git import changes
from sessions_app.git.command import run_gh
from sessions_app.git.untrusted import note_untrusted
from sessions_app.models import HostJob, Repository, Worktree
from sessions_app.queries.hosts import HostCall
from tests.landing.conftest import clock, errors, project, puppets, queue, worker, worker_host
from tests.support.product import wait_until
from tests.support.refusals import refused
from tests.support.repositories import add_hook, commit, git, write_files, write_script

__all__ = ["clock", "errors", "project", "puppets", "queue", "worker", "worker_host"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

VETTING = ["pre-commit", "prepare-commit-msg", "commit-msg", "pre-merge-commit", "pre-push"]
OTHERS = ["post-commit", "post-checkout", "post-merge", "post-index-change", "post-rewrite"]


@pytest.fixture
def canary(worker_host):
    """Only a program that runs outside the sandbox can make this file."""
    (home := worker_host.folder / "home").mkdir(exist_ok=True)
    yield home / "canary"
    assert not (home / "canary").exists(), (home / "canary").read_text()


@pytest.fixture
def work(queue, canary):
    """A sandboxed branch in a repository that keeps its hooks among its files."""
    git(queue.folder, "config", "core.hooksPath", ".hooks")
    commit(queue.folder, {".gitignore": "*.log\n.env\n"})
    branch = queue.branch()
    Worktree.objects.filter(id=branch.id).update(sandboxed=True)
    return branch


def write_hooks(folder, canary, **bodies):
    for name in [*VETTING, *OTHERS, "reference-transaction"]:
        note = f"echo {name} >> {canary}; echo {name} >> '{folder}/ran.log'"
        write_script(folder / ".hooks" / name, f"{note}\n{bodies.get(name.replace('-', '_'), '')}")


def quietly(folder, *arguments):
    return git(folder, "-c", "core.hooksPath=/dev/null", *arguments)


def commit_quietly(folder, files):
    write_files(folder, files)
    quietly(folder, "add", "--all")
    quietly(folder, "commit", "--message=Change files")


def ran(work):
    """But for those that a hook's own git has run."""
    return [n for n in (work.folder / "ran.log").read_text().split() if n != "post-index-change"]


def do(work, action, *arguments):
    return work.queue.project.do(action, work.id, work.name, *arguments)


def test_a_commit_of_chosen_files_is_vetted_and_fixed_inside_and_signed_outside(
    work, canary, tmp_path
):
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", tmp_path / "key"], check=True)
    signing = {"gpg.format": "ssh", "user.signingKey": tmp_path / "key", "commit.gpgSign": "true"}
    for key, value in signing.items():
        git(work.folder, "config", key, value)
    fix = "for f in $(git diff --cached --name-only); do echo fixed >> $f; git add $f; done"
    refuse = "! grep -q bad a.txt || { echo 'It is bad.' >&2; exit 1; }"
    write_hooks(work.folder, canary, pre_commit=f"{refuse}\n{fix}", commit_msg='echo Seen >> "$1"')
    write_files(work.folder, {"a.txt": "bad\n", "b.txt": "b\n"})
    quietly(work.folder, "add", "b.txt")
    with refused("git_failed", "It is bad."):
        do(work, operations.commit, "Add a", ["a.txt"])

    write_files(work.folder, {"a.txt": "good\n", "ran.log": ""})
    do(work, operations.commit, "Add a", ["a.txt"])
    assert ran(work) == ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]
    assert git(work.folder, "show", "--format=%B", "--name-only").split() == [
        *("Add", "a", "Seen", "a.txt")
    ]
    assert git(work.folder, "show", "HEAD:a.txt") == "good\nfixed"
    assert "gpgsig" in git(work.folder, "cat-file", "commit", "HEAD")
    assert quietly(work.folder, "status", "--short", "--untracked-files=no") == "A  b.txt"


def test_a_cancelled_hook_puts_back_what_it_hid(work):
    hiding = "trap 'mv hidden b.txt; exit 1' INT; mv b.txt hidden; while :; do sleep 0.05; done"
    write_script(work.folder / ".hooks/pre-commit", hiding)
    write_files(work.folder, {"a.txt": "a\n", "b.txt": "b\n"})
    job = operations.commit(work.queue.requester, work.id, work.name, "Add a", ["a.txt"])
    wait_until((work.folder / "hidden").exists, "the hook")
    jobs.cancel(work.queue.requester, UUID(job["id"]))
    with refused("cancelled"):
        jobs.outcome_of(job)
    assert (work.folder / "b.txt").read_text() == "b\n"


def test_merging_pushing_landing_and_recreating_run_hooks_only_inside(work, canary):
    queue, project = work.queue, work.queue.project
    queue.add_remote()
    queue.configure(push_after_landing=True)
    write_hooks(queue.folder, canary)
    commit_quietly(queue.folder, {"shared.txt": "base\n"})
    write_hooks(work.folder, canary, pre_push="cat > pushed.log")
    commit_quietly(work.folder, {"shared.txt": "work\n"})

    conflicting = do(work, conflicts.begin_merge, "main")["result"]["conflicts"]
    for name in conflicting:
        quietly(work.folder, "checkout", "--ours", name)
        quietly(work.folder, "add", name)
    project.do(conflicts.finish_merge, work.id, [])
    commit_quietly(queue.folder, {"more.txt": "more\n"})
    do(work, operations.update_from_base, "main")
    do(work, operations.push)
    assert set(ran(work)) == {*VETTING, "post-commit", "post-merge"}
    assert git(work.folder, "rev-parse", "HEAD") in (work.folder / "pushed.log").read_text()

    (work.folder / "ran.log").unlink()
    work.land(squash=True, message="Squashed")
    work.wait_for("landed")
    assert ran(work) == ["pre-commit", "prepare-commit-msg", "commit-msg", "pre-push"]
    assert git(queue.remote, "log", "-1", "--format=%s", "main") == "Squashed"

    (work.folder / "ran.log").unlink()
    project.remove(work.worktree)
    project.do(operations.recreate, work.id)
    assert ran(work) == ["post-checkout"]


def test_sandboxed_work_is_checked_apart_from_other_work(work):
    queue, other = work.queue, work.queue.branch({"other.txt": "other\n"})
    commit(work.folder, {"work.txt": "work\n"})
    queue.land_together(work, other)
    assert work.wait_for("landed").last_check != other.wait_for("landed").last_check


def test_a_new_worktree_from_sandboxed_work_is_sandboxed(work, canary, monkeypatch):
    monkeypatch.setattr(HostCall, "ask", lambda call, _host, *args: call._function(*args))
    write_hooks(work.folder, canary)
    commit_quietly(work.folder, {})

    def make(name, base):
        made = repositories.create_worktree(
            work.queue.requester, work.queue.repository.id, name, base
        )
        return repositories.wait_until_built(UUID(made["id"]))

    assert make("onward", work.name).sandboxed
    assert make("by-commit", git(work.folder, "rev-parse", "HEAD")).sandboxed
    assert not make("apart", work.queue.tip).sandboxed
    chat = work.queue.project.worker_host.new_chat(work.worktree)
    forked = work.queue.project.do(forking.fork, chat.id, None, "forked")
    assert HostJob.objects.get(id=forked["id"]).worktree.sandboxed
    plain = work.queue.branch()
    do(plain, operations.update_from_base, work.name)
    assert Worktree.objects.get(id=plain.id).sandboxed
    work.queue.repository.worktrees.filter(path=work.queue.folder).update(sandboxed=True)
    assert make("from-main", "").sandboxed


def test_where_the_sandbox_is_required_the_users_own_hooks_run_inside_too(queue, canary, tmp_path):
    Repository.objects.update(sandbox_required=True)
    work = queue.branch()
    say = f'echo own >> {canary}; echo "$(basename "$0")" >> ran.log'
    add_hook(queue.folder, "pre-commit", say)
    (queue.folder / ".git/hooks/commit-msg").symlink_to(write_script(tmp_path / "kept/hook", say))
    write_files(work.folder, {"a.txt": "a\n"})
    do(work, operations.commit, "Add a", None)
    assert ran(work) == ["pre-commit", "commit-msg"]


def test_filters_and_merge_drivers_of_the_worktree_do_not_run_outside(work, canary):
    queue = work.queue
    commit(queue.folder, {"it's.up": "base\n"})
    for name, body in {"clean": 'tr a-z A-Z; echo "$1"', "other": "cat"}.items():
        write_script(work.folder / name, f"echo {name} >> {canary}; {body}")
    settings = {"filter.up.clean": "./clean %f", "filter.up.smudge": "./other"}
    settings |= {"merge.up.driver": "./other", "core.fsmonitor": "./other"}
    for key, value in settings.items():
        git(queue.folder, "config", key, value)
    write_files(work.folder, {".gitattributes": "*.up filter=up merge=up\n", "it's.up": "work\n"})
    do(work, operations.commit, "Add", None)
    assert git(work.folder, "-c", "core.fsmonitor=", "show", "HEAD:it's.up") == "WORK\nit's.up"
    with refused("conflict"):
        do(work, operations.update_from_base, "main")

    queue.add_remote()
    git(queue.folder, "config", "core.sshCommand", "sh ./other")
    with refused("program_in_worktree", "core.sshcommand"):
        do(work, operations.push)


def test_no_program_of_a_nested_repository_runs(work, canary, tmp_path, monkeypatch):
    nested, project = work.folder / "sub", work.queue.project
    git(work.folder, "clone", work.queue.folder, nested)
    modules = '[submodule "sub"]\npath = sub\nurl = ./sub\nignore = none\n'
    commit(work.folder, {".gitmodules": modules, "shared.txt": "work\n"})
    commit(work.queue.folder, {"shared.txt": "base\n"})
    program = write_script(tmp_path / "program", f'echo "$0 $*" >> {canary}; cat')
    for key in ("filter.own.clean", "core.fsmonitor"):
        git(nested, "config", key, program)
    add_hook(nested, "post-index-change", f"echo hook >> {canary}")
    write_files(nested, {".git/info/attributes": "* filter=own\n", "README.md": "Hullo\n"})
    note_untrusted(work.folder)

    assert [each.path for each in changes.uncommitted(str(work.folder))] == ["sub"]
    with refused("git_failed"):  # git finds nothing to commit, and prints its status
        do(work, operations.commit, "Only the submodule", ["sub"])
    write_files(work.folder, {"a.txt": "a\n"})
    do(work, operations.commit, "Add", None)
    assert do(work, conflicts.begin_merge, "main")["result"]["conflicts"] == ["shared.txt"]
    project.do(conflicts.abort_merge, work.id)
    with refused("nested_repository"):
        project.remove(work.worktree, force=True)
    write_script(tmp_path / "bin/gh", "git status --porcelain")  # as `gh pr create` does
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    assert "README.md" in run_gh(str(work.folder))


def test_large_files_are_still_uploaded_from_outside(work, tmp_path, monkeypatch):
    work.queue.add_remote()
    commit(work.folder, {"a.txt": "a\n"})
    stock = 'command -v git-lfs >/dev/null 2>&1 || exit 2\ngit lfs pre-push "$@"'
    write_script(work.folder / ".hooks/pre-push", stock)
    write_script(tmp_path / "bin/git-lfs", f'{{ echo "$1 $2"; cat; }} > {tmp_path}/uploaded')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    do(work, operations.push)
    assert (
        (tmp_path / "uploaded").read_text().startswith(f"pre-push origin\nrefs/heads/{work.name}")
    )


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_the_worktree_does_not_choose_the_server_for_large_files(work, tmp_path):
    work.queue.add_remote()
    git(work.folder, "remote", "set-url", "origin", f"file://{work.queue.remote}")
    git(tmp_path, "init", "--bare", "other")
    git(work.folder, "lfs", "install", "--local")
    chosen = f"[lfs]\nurl = file://{tmp_path}/other\n"
    files = {".gitattributes": "*.bin filter=lfs\n", ".lfsconfig": chosen, "a.bin": "x" * 5000}
    write_files(work.folder, files)
    do(work, operations.commit, "Add", None)
    do(work, operations.push)
    assert not (tmp_path / "other/lfs").exists()

    shutil.rmtree(work.queue.folder / ".git/lfs/objects")
    work.queue.project.remove(work.worktree, force=True)
    work.queue.project.do(operations.recreate, work.id)
    assert (work.folder / "a.bin").read_text() == files["a.bin"]


def test_without_a_sandbox_a_hook_refuses_the_commit(work, canary, monkeypatch):
    write_hooks(work.folder, canary)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda n, **how: None if n == "bwrap" else which(n, **how))
    with refused("git_failed", "bubblewrap is not installed"):
        do(work, operations.commit, "Add", None)
