import psutil
import pytest

from sessions_app.actions import jobs
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands, operations, repositories
from sessions_app.models import HostJob
from tests.runtime.interference import wait_for_sweeps
from tests.support.product import wait_until
from tests.support.refusals import refused

WAITS = "echo installing in $PWD; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def begin(project):
    """A worktree as it is just after its checkout, with a first message waiting."""

    def begin_(command):
        commands.change_repository(
            project.requester, project.worker_host.repository.id, {"setup_command": command}
        )
        project.worker_host.repository.refresh_from_db()
        worktree, folder = project.new_worktree()
        repositories.set_up_later(worktree)
        chat = project.worker_host.new_chat(worktree)
        chat.send("first")
        return chat, folder

    return begin_


def job_once(condition):
    return wait_until(lambda: next(filter(condition, HostJob.objects.listed()), None), "the job")


def test_a_first_message_waits_for_it_and_its_output_shows_meanwhile(begin, worker, puppets):
    chat, folder = begin(f"{WAITS}\r\nsleep 600 & echo $! > pid\r\necho $ORCA_MAIN_CHECKOUT > main")
    job_once(lambda job: job.output == f"installing in {folder}\n")
    wait_for_sweeps()
    assert (chat.starts, chat.shown["waiting_on"]["message"]) == (
        0,
        "Waiting for the setup command.",
    )
    (folder / "go").touch()
    assert puppets.next().ready().answer().received == ["first"]
    assert (folder / "main").read_text().strip() == str(folder.with_name("project"))
    left = int((folder / "pid").read_text())
    assert not psutil.pid_exists(left) or psutil.Process(left).status() == psutil.STATUS_ZOMBIE


def test_a_failure_turns_the_message_back_and_a_retry_goes_ahead(begin, worker_host, puppets):
    chat, _folder = begin("echo https://ada:letmein@host is down; exit 7")
    worker_host.start_worker()
    chat.wait_for_states("rejected")
    assert "status 7" in chat.messages[0].cause
    assert (
        operations.setup_to_show(chat.row.worktree).output == "https://ada:[hidden]@host is down\n"
    )
    chat.retry(chat.messages[0].id)
    assert puppets.next().ready().answer().received == ["first"]


def test_it_can_be_cancelled(begin, worker, worker_host):
    chat, _folder = begin(WAITS)
    jobs.cancel(worker_host.requester, job_once(lambda job: job.output).id)
    chat.wait_for_states("rejected")
    assert operations.setup_to_show(chat.row.worktree) is None


def test_one_that_a_kill_cut_short_is_not_run_again(begin, worker_host):
    chat, folder = begin(f"echo ran >> runs; {WAITS}")
    doomed = worker_host.start_worker_process()
    job_once(lambda job: job.output)
    doomed.kill()
    worker_host.start_worker()
    chat.wait_for_states("rejected")
    assert (HostJob.objects.listed().get().error_code, (folder / "runs").read_text()) == (
        "interrupted",
        "ran\n",
    )
    assert "before the setup command had finished" in HostJob.objects.listed().get().error


def test_a_job_needs_a_worker_and_a_repeated_request_makes_no_second_one(project, worker_host):
    worktree, folder = project.new_worktree()
    (folder / "new").touch()
    request = (
        Requester(worker_host.requester.user, "once"),
        worktree.id,
        worktree.branch,
        "Add",
        None,
    )
    with refused("host_unreachable"):
        operations.commit(*request)
    worker_host.start_worker()
    worker_host.start_worker()
    first, again = (jobs.outcome_of(operations.commit(*request)) for _ in range(2))
    assert (first, HostJob.objects.listed().get().tries) == (again, 1)
