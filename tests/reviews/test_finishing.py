"""What follows when an agent finishes with changes."""

import pytest

from review_app import actions
from review_app.controller import landings
from review_app.models import Check, Landing, Review
from review_app.rules.states import Purpose
from sessions_app.actions.chats import controls
from sessions_app.actions.worktrees import branches
from sessions_app.models import Alert, Receiver, Repository, Worktree
from sessions_app.providers import events
from sessions_app.supervision import supervisor
from tests.support.refusals import refused
from tests.support.repositories import add_worktree

SOUND, BROKEN = {"app.sh": "echo better\n"}, {"app.sh": "exit 1\n"}


@pytest.fixture
def chat(checked_chat):
    checked_chat.folder = add_worktree(checked_chat.folder)
    Worktree.objects.update(path=checked_chat.folder, branch="topic", base="main")
    checked_chat.set(review_verification=None)
    checked_chat.configure(check_command="sh app.sh")
    return checked_chat


def choose(chat, when_done):
    branches.choose_when_done(chat.requester, chat.primary.chat.worktree_id, when_done)


def begin(chat, files=None):
    chat.say("Go on")
    agent = chat.primary.begin()
    chat.write(files or {})
    return agent


def run_checks(chat):
    """The worktree's own, and then those of a review that follows it."""
    chat.finish_checks()
    chat.finish_checks()


def finish(chat, files=None):
    begin(chat, files).end()
    run_checks(chat)


def own_checks():
    runs = Check.objects.filter(review=None, purpose=Purpose.CHECK)
    return list(runs.order_by("id").values_list("exit_code", flat=True))


def notices(chat):
    return [item.text for item in chat.primary.chat.items.filter(kind="status").order_by("seq")]


def is_at_rest(chat):
    return not supervisor().chats_to_reconcile(chat.worker.host_id)


def test_the_check_runs_once_for_each_set_of_files_and_calls_no_model(chat):
    choose(chat, "check")
    finish(chat)
    assert own_checks() == []
    for files in (BROKEN, {}, SOUND, {}):
        finish(chat, files)
    assert (own_checks(), notices(chat)) == ([1, 0], ["The check fails on these changes."])
    assert (Review.objects.count(), is_at_rest(chat)) == (0, True)


def test_a_failed_check_leads_to_its_output_and_can_be_sent_to_the_agent(chat, client):
    choose(chat, "check")
    finish(chat, {"app.sh": "echo It broke; exit 1\n"})
    worktree = chat.primary.chat.worktree_id
    output, send = f"/dialogs/checks/{worktree}/1", f"/worktrees/{worktree}/check/send-failure"
    client.force_login(chat.requester.user)
    assert f'data-dialog="{output}"' in client.get(chat.primary.chat.get_absolute_url()).text
    assert send in client.get(output).text

    sent = actions.send_failure(chat.requester, worktree)["text"]
    assert "`sh app.sh`, did not succeed (exit 1)" in sent
    assert "It broke" in sent
    chat.primary.begin().end()
    run_checks(chat)
    assert own_checks() == [1, 1]  # though no file has changed

    output = f"/dialogs/checks/{worktree}/2"
    assert send in client.get(output).text
    chat.configure(check_command="sh other.sh")
    assert send not in client.get(output).text
    with refused("no_failure"):
        actions.send_failure(chat.requester, worktree)


def test_a_commit_is_named_by_more_than_the_sidebar_has_room_for(chat):
    asked = "Make urljoin() drop the whitespace at the end of the last part"
    chat.say(asked)
    assert chat.primary.chat.title.endswith("last…")
    assert landings.drafted_message(chat.primary.chat.worktree) == asked
    controls.update_chat(chat.requester, chat.primary.chat.id, title="Trim it")
    assert landings.drafted_message(chat.primary.chat.worktree) == "Trim it"


def test_the_user_is_alerted_once_to_what_came_of_each_turn(chat):
    Receiver.objects.create(user=chat.requester.user, format="json")
    choose(chat, "check")
    for files in ({}, BROKEN, SOUND):
        finish(chat, files)
    told = Alert.objects.order_by("created_at").values_list("event", flat=True)
    assert list(told) == ["finished", "check_failed", "ready"]


def test_nothing_follows_a_turn_that_is_not_the_end_of_the_work(chat):
    choose(chat, "land")
    begin(chat, SOUND).end("stopped")
    begin(chat).fail("Overloaded")
    begin(chat).end(cut_short=True)

    agent = begin(chat)
    chat.say("And then this")
    agent.end()
    chat.primary.begin().hear(events.TurnEnded("completed"))
    controls.stop_chat(chat.requester, chat.primary.id)
    chat.tick()

    entry = landings.add(chat.primary.chat.worktree)
    begin(chat).end()
    with refused("branch_held"):
        branches.rename_branch(chat.requester, entry.worktree_id, "topic", "other")
    landings.take_out(entry.row, "Taken out.")

    assert chat.submit_plan().task.lands
    assert not Check.objects.exists()
    assert not Review.objects.filter(task=None).exists()


def test_work_lands_once_and_only_if_its_check_and_its_review_pass(chat):
    choose(chat, "land")
    finish(chat, BROKEN)
    assert not Review.objects.exists()

    finish(chat, {"app.sh": "echo doubtful\n"})
    actions.control_review(chat.requester, chat.latest_review.id, "clear")
    chat.tick()
    finish(chat)
    assert (Review.objects.count(), Landing.objects.count()) == (1, 0)

    # The worker dies before it has looked, and again during the review.
    begin(chat, SOUND).hear(events.TurnEnded("completed"))
    supervisor().worker_gone(chat.worker.id)
    assert not is_at_rest(chat)
    run_checks(chat)
    supervisor().worker_gone(chat.worker.id)
    chat.tick()
    assert is_at_rest(chat)
    actions.control_review(chat.requester, chat.latest_review.id, "resume")
    run_checks(chat)
    chat.pass_laxly().tick()
    entry = Landing.objects.get()
    assert (entry.files_identity, entry.commit_message) == (
        chat.latest_review.files_identity,
        "Go on",
    )

    landings.take_out(entry.row, "Taken out.")
    finish(chat)
    assert (Review.objects.count(), Landing.objects.count(), is_at_rest(chat)) == (2, 1, True)


def test_a_pass_lands_nothing_that_the_user_did_not_mean_to(chat):
    def pass_(text, meanwhile=lambda: None):
        finish(chat, {"app.sh": f"echo {text}\n"})
        meanwhile()
        chat.pass_laxly().tick()

    choose(chat, "land")
    pass_("called off", lambda: choose(chat, "review"))
    choose(chat, "land")
    pass_("edited", lambda: chat.write({"mine.txt": "Not reviewed"}))
    pass_("for GitHub", lambda: Repository.objects.update(lands_by="pull_request"))
    Repository.objects.update(lands_by="local", check_command="")
    pass_("unchecked")
    assert (Review.objects.count(), Landing.objects.count()) == (4, 0)
    assert notices(chat) == [
        "The files have changed since the agent finished, so Orca went no further.",
        "This has passed its review, and lands by pull request.",
        "This has not landed, since the repository has no check.",
    ]
