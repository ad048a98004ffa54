"""Deleting while agents run, workers die and other requests arrive."""

from functools import partial

from sessions_app.actions.chats import attachments
from sessions_app.actions.deleting import operations
from sessions_app.models import Chat, Host, HostJob, Item, Message, Operation, Worker
from tests.actions.test_races import together
from tests.support.product import wait_until


def wait_until_cleaned_up():
    jobs = HostJob.objects.filter(kind="clean_up")
    wait_until(lambda: not jobs.open().exists(), "the clean-up")
    assert {job.state for job in jobs} == {"done"}


def begin_stubborn_turn(worker_host, chat):
    upload = attachments.upload(worker_host.requester, "notes.txt", "digest", content=b"notes")
    chat.send("Read this", attachment_ids=[upload["id"]])
    agent = worker_host.puppets.next().ready().begin_turn()
    chat.wait_for_turn()
    agent.linger()
    agent.ignore_sigterm()
    agent.spawn(new_session=True)
    agent.begin_text("Half ")
    assert len(files_left(worker_host)) == 2


def files_left(worker_host):
    config = worker_host.config
    return [*config.worktrees_dir.glob(".attachments/*"), *config.data.path.glob("run/*.handover")]


def test_racing_deletions_and_sends_leave_no_process_and_no_row(worker_host, worker, chat, puppets):
    begin_stubborn_turn(worker_host, chat)
    delete = partial(operations.delete_chat, worker_host.requester, chat.id)

    answers = together(delete, delete, *[partial(chat.send, "Late")] * 4)

    assert answers[:2].count("not_found") == 1
    assert {each for each in answers if isinstance(each, str)} == {"not_found"}
    wait_until_cleaned_up()
    assert (puppets.survivors(), files_left(worker_host)) == ([], [])
    assert not any(model.objects.exists() for model in (Chat, Message, Item))
    assert "Late" not in str(list(Operation.objects.values()))
    after = worker_host.new_chat()
    after.begin_turn().end_turn()
    after.wait_for_turns("completed")


def test_a_host_whose_worker_was_killed_cleans_up_when_it_is_back(worker_host, chat, puppets):
    doomed = worker_host.start_worker_process()
    begin_stubborn_turn(worker_host, chat)
    doomed.kill_with_reaper()
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")

    deleted = operations.delete_chat(worker_host.requester, chat.id)
    assert not operations.once_cleaned_up(deleted)["cleaned_up"]
    assert puppets.survivors()
    assert not Chat.objects.exists()
    # As if it had died in the middle of the job.
    HostJob.objects.filter(kind="clean_up").update(
        state="running", tries=1, worker=Worker.objects.get()
    )

    worker_host.start_worker()
    wait_until_cleaned_up()
    assert operations.once_cleaned_up(deleted)["cleaned_up"]
    assert (puppets.survivors(), files_left(worker_host)) == ([], [])


def test_a_worker_that_was_only_out_of_reach_adds_its_host_again(worker_host, monkeypatch):
    worker = worker_host.start_worker({"heartbeat": 0.05})
    # Its heartbeats go on arriving, and none is recent enough.
    monkeypatch.setattr(type(Worker.objects.all()), "online", lambda workers: workers.none())
    operations.remove_host(worker_host.requester, worker.context.host_id)

    wait_until(Worker.objects.filter(id=worker.context.worker_id).exists, "it to come back")
    assert not Host.objects.get().repositories.exists()
