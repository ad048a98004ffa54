import os
import shutil
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessions_app.git import command
from sessions_app.git.command import on_behalf_of, run_git
from sessions_app.git.shipping.recovering import earlier_git_runs
from tests.git.refusal import refused
from tests.support.product import wait_until
from tests.support.repositories import (
    add_hook,
    add_worktree,
    commit,
    git,
    make_repository,
    write_script,
)


def test_missing_git_says_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with refused("git_missing", "Install git"):
        run_git(tmp_path, "status")


def test_a_name_is_never_an_option(repository):
    with refused("git_failed", "--list"):
        run_git(repository, "branch", names=["--list"], write=True)


def test_ambient_variables_do_not_redirect_git(repository, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other", {"other.txt": ""})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert run_git(repository, "ls-files") == "README.md\n"


def test_a_read_leaves_the_index_alone(repository):
    os.utime(repository / "README.md", (1, 1))
    before = (repository / ".git/index").read_bytes()
    run_git(repository, "status")
    assert (repository / ".git/index").read_bytes() == before


@pytest.mark.parametrize("read", ["status", "diff", "show"])
def test_a_read_runs_no_configured_program(repository, tmp_path, read):
    commit(repository, {".gitattributes": "* filter=a=b diff=words\n"})
    program = write_script(tmp_path / "program", f"touch '{tmp_path}/ran'")
    for key in ("core.fsmonitor", "filter.a=b.clean", "diff.external", "diff.words.textconv"):
        git(repository, "config", key, program)
    git(repository, "config", "filter.a=b.required", "true")
    add_hook(repository, "post-index-change", f"touch '{tmp_path}/ran'")
    (repository / "README.md").write_text("Howdy\n")

    assert run_git(repository, read)
    assert not (tmp_path / "ran").exists()


def test_a_hook_gets_no_input_and_none_of_our_settings(repository, monkeypatch):
    monkeypatch.setenv("ORCA_TOKEN", "secret")
    add_hook(repository, "post-checkout", 'read answer; echo "[$answer$ORCA_TOKEN]"; exit 1')
    with refused("git_failed", "[]"):
        run_git(repository, "checkout", write=True)


def test_a_server_started_by_a_hook_is_not_waited_for(repository, monkeypatch):
    monkeypatch.setattr(command, "WRITE_SECONDS", 20)
    add_hook(repository, "post-checkout", "sleep 60 & echo $! > pid")
    assert run_git(repository, "checkout", write=True) == ""
    os.kill(int((repository / "pid").read_text()), signal.SIGKILL)


def test_a_hook_that_hangs_is_ended(repository, monkeypatch):
    monkeypatch.setattr(command, "WRITE_SECONDS", 0.3)
    add_hook(repository, "post-checkout", "sleep 600")
    with refused("git_timed_out", "hook"):
        run_git(repository, "checkout", write=True)


def test_a_stopped_command_ends_with_its_hook_and_leaves_no_lock(repository):
    add_hook(repository, "pre-commit", "touch began; sleep 600")
    with refused("cancelled"):
        run_git(repository, "commit", "-am", "x", write=True, stop=(repository / "began").exists)
    assert not list(repository.glob(".git/*.lock"))


def test_a_failure_is_told_apart_whatever_words_git_uses(repository, tmp_path, monkeypatch):
    write_script(tmp_path / "bin/git", f'exec {shutil.which("git")} "$@" 2>/dev/null')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with refused("not_a_repository"):
        run_git(tmp_path, "status")
    with refused("git_failed"):
        run_git(repository, "rev-parse", "--verify", "nothing")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with refused("dubious_ownership"):
        run_git(repository, "status")


def test_a_git_that_writes_is_known_by_its_job_and_prints_to_no_pipe(repository):
    """A pipe would end it at its next line once its worker is killed."""
    waits = (
        "!f() { test -f /dev/stdout && touch began; while [ -e began ]; do sleep .02; done; }; f"
    )
    git(repository, "config", "alias.wait", waits)

    def in_a_job():
        with on_behalf_of(job):
            run_git(repository, "wait", write=True)

    job = uuid.uuid4().hex
    with ThreadPoolExecutor(1) as pool, on_behalf_of(job):
        running = pool.submit(in_a_job)
        wait_until((repository / "began").exists, "git")
        was_seen = earlier_git_runs()
        (repository / "began").unlink()
        running.result()
        assert (was_seen, earlier_git_runs()) == (True, False)


def test_a_worktree_that_another_git_is_just_making_fails_nothing(repository, monkeypatch):
    add_worktree(repository)
    file, run = repository / ".git/worktrees/topic/commondir", command.run_process
    file.write_text("")

    def then_fill_it(program, *given, **how):
        result = run(program, *given, **how)
        if "worktree" in program:
            statuses.append(result.returncode)
            file.write_text("../..\n")
        return result

    statuses = []
    monkeypatch.setattr(command, "run_process", then_fill_it)
    assert ("[topic]" in run_git(repository, "worktree", "list"), statuses[-1]) == (True, 0)
