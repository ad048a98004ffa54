"""The setup command in a worktree's sandbox, and what it sees of the main checkout."""

import socket
from pathlib import Path

import pytest
from django.contrib.auth.models import User

from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands, operations, repositories
from sessions_app.models import Repository, Worktree
from sessions_app.queries.hosts import HostCall
from tests.landing.merge_queue import MergeQueue
from tests.runtime.conftest import clock, errors, project, puppets, worker_host  # noqa: F401
from tests.support.product import wait_until
from tests.support.repositories import git, write_files

COPIES = 'cp "$ORCA_MAIN_CHECKOUT/settings.log" .'


@pytest.fixture
def set_up(project, settings, monkeypatch):  # noqa: F811
    host = project.worker_host
    settings.ORCA = host.config
    monkeypatch.setattr(HostCall, "ask", lambda call, _host, *given: call._function(*given))
    write_files(project.folder, {"settings.log": "KEY=1"})
    host.start_worker()

    def set_up_(command, *, by=host.requester, base="", mode="sandbox"):
        commands.change_repository(by, host.repository.id, {"setup_command": command})
        repository, name = Repository.objects.get(), f"new-{Worktree.objects.count()}"
        with repositories.new_worktree(repository, name, base) as worktree:
            host.new_chat(worktree, permission_mode=mode)
        return worktree, last_setup(worktree)

    return set_up_


@pytest.fixture
def registry():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def last_setup(worktree):
    setups = worktree.jobs.filter(kind="setup").order_by("created_at")
    wait_until(lambda: not setups.open().exists(), "the setup")
    return setups.last()


def test_a_failed_setup_names_what_the_sandbox_refused(set_up):
    _worktree, setup = set_up("curl -sf http://tools.test/install.sh")
    assert "The sandbox refused tools.test." in setup.error
    assert Repository.objects.get().refused_domains == ["tools.test"]
    assert ".worktreeinclude" not in setup.error
    assert ".worktreeinclude" in set_up("echo {} > .claude/settings.local.json")[1].error


def test_only_the_first_setup_of_fresh_work_reads_the_main_checkout(set_up, project):  # noqa: F811
    git(project.folder, "worktree", "add", "-b", "nested", "trees/nested")
    canary = project.worker_host.folder / "canary"
    canary.touch()
    looks = f"""[ ! -e {canary} ]; cd "$ORCA_MAIN_CHECKOUT"; ! touch made
        [ -z "$(find .git trees/nested -mindepth 1)" ]"""
    worktree, first = set_up(f"{COPIES}; {looks}")
    assert first.state == "done", first.output
    assert Path(worktree.path, "settings.log").read_text() == "KEY=1"

    operations.run_setup(project.requester, worktree.id)
    assert "only the first setup" in last_setup(worktree).error

    stacked, its_first = set_up(COPIES, base=worktree.branch, mode="ask")
    assert (stacked.sandboxed, "only the first setup" in its_first.error) == (True, True)
    plain, unconfined = set_up(f"[ -e {canary} ]", mode="ask")
    assert (plain.sandboxed, unconfined.state) == (False, "done")


def test_where_it_is_required_only_a_command_of_staffs_reads_the_main_checkout(set_up):
    Repository.objects.update(sandbox_required=True)
    operator = Requester(User.objects.create(username="operator"))
    assert set_up(COPIES)[1].state == "done"
    assert "changed by staff" in set_up(f"{COPIES} # mine", by=operator)[1].error
    assert "changed by staff" in set_up(f"{COPIES} # mine")[1].error


def test_a_landing_sets_up_sandboxed_code_in_a_sandbox_that_sees_its_own_files(project, registry):  # noqa: F811
    project.worker_host.start_worker()
    queue, secret = MergeQueue(project), project.folder / "secret.log"
    secret.touch()
    Repository.objects.update(allowed_domains=[f"localhost:{registry}"])
    setup = f"{COPIES}; [ ! -e {secret} ]; : < /dev/tcp/127.0.0.1/{registry}"
    queue.configure(setup_command=setup, check_command="cat settings.log")
    branch = queue.branch({"a": "1"})
    write_files(branch.folder, {"settings.log": "Its own copy"})
    Worktree.objects.filter(id=branch.id).update(sandboxed=True)
    branch.land()
    assert branch.wait_for("landed").last_check.tail == "Its own copy"
    queue.wait_until_at_rest()
