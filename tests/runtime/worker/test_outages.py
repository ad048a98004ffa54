"""Trouble on our side: the database, Redis, and faults in our own code."""

import asyncio
import signal
import threading
from unittest.mock import patch
from uuid import uuid4

import pytest
from django.db import connection

from orca_web.celery import app
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.actions.provider import endings, recording, sync
from sessions_app.actions.worktrees import diff_stats
from sessions_app.models import HostJob, Worktree
from sessions_app.processes import provider_process
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from sessions_app.runtime.provider.secrets import Secrets
from sessions_app.web.api.refusals import as_refusal
from tests.runtime.interference import (
    database_away_for,
    lose_the_answer_to_a_commit,
    pausing,
    refusing_writes,
    wait_for_sweeps,
)
from tests.runtime.worker_host import LONG
from tests.support import records
from tests.support.product import wait_until


def test_output_waits_for_a_database_that_refuses_writes(worker, chat):
    agent = chat.begin_turn()
    chat.send("second")
    with refusing_writes(worker) as refused:
        for number in range(100):
            agent.say_text(str(number))
        agent.end_turn()
        wait_until(lambda: len(refused) > 1, "the write to be tried again")
        assert agent.received == ["first"]
    agent.answer()
    chat.wait_for_turns("completed", "completed")
    assert chat.texts("assistant") == [*map(str, range(100)), "Done."]


def test_an_exit_is_settled_once_the_database_is_back(worker, chat):
    agent = chat.begin_turn()
    with refusing_writes(worker) as refused:
        agent.begin_text("So far")
        agent.kill()
        wait_until(lambda: len(refused) > 1, "the write to be tried again")
    chat.wait_until_at_rest()
    assert (chat.texts("assistant"), chat.failures) == (["So far"], ["provider_process_exited"])


def test_a_turn_outlasts_the_loss_of_the_connection(worker, chat):
    agent = chat.begin_turn()
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has no connection to lose.")
    backend = asyncio.run(worker.context.db.at_once(lambda: connection.connection.info.backend_pid))
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])
    agent.say_text("Still here")
    agent.end_turn()
    chat.wait_for_turns("completed")
    assert chat.texts("assistant") == ["Still here"]


def test_a_measure_that_the_database_refuses_is_taken_when_it_is_back(project):
    worktree, folder = project.new_worktree()
    (folder / "new.txt").write_text("one\ntwo\n")
    worker = records.make_worker(project.worker_host.repository.host)
    context = Context(project.worker_host.config, worker_id=worker.id)
    context.stopping.set()  # or it would rest before it returns
    diff_stats.measure_soon(worktree)
    [job_id] = claim_jobs(worker.id, worker.host_id)
    with database_away_for(threading.current_thread().name):
        run_job(context, job_id)
    worktree.refresh_from_db()
    assert (worktree.lines_added, claim_jobs(worker.id, worker.host_id)) == (0, [job_id])
    run_job(context, job_id)
    worktree.refresh_from_db()
    assert (worktree.lines_added, HostJob.objects.count()) == (2, 0)


@pytest.fixture
def quiet_worker(worker_host):
    """One that commits only for its chats."""
    worker = worker_host.start_worker({"heartbeat": LONG})
    wait_for_sweeps(1)
    return worker


def test_a_reservation_whose_commit_went_unanswered_is_given_back(quiet_worker, chat, puppets):
    Worktree.objects.update(port=10_000)  # or giving it ports would be the next commit
    asyncio.run(quiet_worker.context.db.at_once(lose_the_answer_to_a_commit))
    chat.send("first")
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (chat.starts, puppets.started, chat.failures) == (2, 1, [])


def test_a_sync_whose_commit_went_unanswered_takes_effect_once(quiet_worker, chat):
    agent = chat.begin_turn()
    chat.send("second")
    chat.wait_until_seen(agent)
    asyncio.run(quiet_worker.context.db.at_once(lose_the_answer_to_a_commit))
    agent.end_turn()
    wait_until(lambda: chat.states[1] != "queued", "the next message to be taken")
    agent.sync()
    assert (agent.received, chat.states) == (["first", "second"], ["delivered", "sending"])


def test_a_frozen_redis_does_not_disturb_a_turn(worker, chat, redis_server):
    agent = chat.begin_turn()
    redis_server.send_signal(signal.SIGSTOP)
    try:
        agent.begin_text("Still here")
        chat.send("second")
        agent.end_turn()
        agent.answer()
        chat.wait_for_turns("completed", "completed")
    finally:
        redis_server.send_signal(signal.SIGCONT)
    assert chat.texts("assistant") == ["Still here", "Done."]


def test_a_fault_of_ours_fails_one_turn_and_ends_its_provider(worker_host, worker, chat, errors):
    neighbour, agent = worker_host.new_chat().begin_turn(), chat.begin_turn()
    agent.linger()
    agent.sync()
    with patch.object(recording, "_store_text", side_effect=KeyError):
        agent.say_text("Poison")
        chat.wait_until_at_rest()
    assert "a fault of its own (KeyError)" in chat.shown["error"]["message"]
    assert (agent.alive, neighbour.alive, len(errors)) == (False, True, 1)
    errors.clear()


def _choking_on_failures(secrets, event):
    if getattr(event, "failure", None):
        raise KeyError
    return event


def test_a_fault_over_a_providers_last_words_does_not_hide_its_exit(worker, chat, errors):
    agent = chat.begin_turn()
    agent.sync()
    with (
        patch.object(Secrets, "kept_from", _choking_on_failures),
        patch.object(provider_process, "Exit", wraps=provider_process.Exit) as exited,
    ):
        with pausing(sync, "changing_as_owner") as reached:
            agent.say_text("Fine")
            reached()
            agent.fail_turn("Poison")
            agent.exit()
            wait_until(lambda: exited.called, "the exit to join the poison in the inbox")
        chat.wait_until_at_rest()
    assert (chat.turns, len(errors)) == (["failed"], 1)
    errors.clear()


def test_a_chat_whose_settling_failed_is_settled_by_the_sweep(worker, chat, errors):
    agent = chat.begin_turn()
    with patch.object(endings, "settle", side_effect=KeyError):
        agent.kill()
        wait_until(lambda: errors, "the fault")
    chat.wait_until_at_rest()
    assert (chat.turns, chat.shown["status"]) == (["failed"], "error")
    errors.clear()


def test_a_question_that_the_database_refuses_reaches_its_asker_as_an_outage(
    transactional_db, caplog
):
    with database_away_for(threading.current_thread().name):
        failed = app.tasks["find_conversations"].apply([str(uuid4()), ""])
    heard = app.backend.exception_to_python(app.backend.prepare_exception(failed.result))
    assert as_refusal(heard).code == "storage_unavailable"
    assert "Traceback" not in caplog.text
