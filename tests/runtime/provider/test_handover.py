"""A worker that is killed while the database says only `sending`."""

import pytest

from sessions_app.actions.provider.endings import Evidence
from sessions_app.models import Lease
from sessions_app.runtime.provider.handover import Handover
from tests.support.product import wait_until


def notes(worker_host):
    return list(worker_host.config.data.path.glob("run/*.handover"))


def test_a_message_that_was_never_written_goes_to_the_next_provider(worker_host, chat, puppets):
    doomed = worker_host.start_worker_process("--hang-before-writing")
    chat.warm()
    chat.send("first")
    chat.wait_for_states("sending")
    doomed.kill()

    worker_host.start_worker()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    assert (chat.states, puppets.received, chat.failures) == (["delivered"], ["first"], [])


@pytest.mark.parametrize(("rebooted", "state"), [(False, "delivered"), (True, "unconfirmed")])
def test_an_acknowledgement_that_was_not_stored_still_counts(worker_host, chat, rebooted, state):
    doomed = worker_host.start_worker_process("--hang-once-acknowledged")
    agent = chat.warm()
    chat.send("first")
    agent.move_message(agent.expect_message(), "queued")
    wait_until(lambda: "acknowledged" in notes(worker_host)[0].read_text(), "the note")
    doomed.kill()
    if rebooted:
        Lease.objects.update(boot_id="old")

    worker_host.start_worker()
    chat.wait_until_at_rest()
    assert (chat.states, chat.failures) == ([state], ["worker_lost"])
    wait_until(lambda: not notes(worker_host), "the notes to be cleared away")


def test_notes_that_could_not_all_be_written_prove_nothing(tmp_path):
    path = tmp_path / "notes"
    path.symlink_to(tmp_path)  # which cannot be written to
    handover = Handover(path)
    handover.about_to_write("second")
    handover.acknowledged("first")
    assert handover.evidence("second") is Evidence.NONE
    assert not path.exists()
