"""Which message carries the output of a `!command`. The worker and the agent are played by hand."""

from datetime import timedelta
from uuid import UUID

import pytest
from django.utils import timezone

from sessions_app import job_kinds
from sessions_app.actions.chats import messages, prompting, shell_commands
from sessions_app.actions.chats.delivery import add_message, move
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings
from sessions_app.actions.provider.endings import Evidence
from sessions_app.actions.provider.sync import Situation, repeatable_sync
from sessions_app.actions.transaction import changing
from sessions_app.models import Item, Terminal, Worker
from sessions_app.providers import events
from sessions_app.queries.shell_commands import find_command
from sessions_app.rules import shell_commands as limits
from sessions_app.rules.messages import MessageMove
from sessions_app.rules.refusals import Refusal
from tests.actions.world import CRASH, World


class Talk(World):
    def __init__(self):
        super().__init__()
        self.asker = Requester(self.chat.creator)
        self.start()

    def start(self):
        with changing(self.chat.id) as chat:
            chat.start_wanted_at = timezone.now()
        self.provider = None
        self.reserve(0)
        self.spawn()
        self.become_ready()

    def begin(self, text="make", **more):
        return UUID(shell_commands.run_command(self.asker, self.chat.id, text, **more)["id"])

    def end(self, command, output):
        Terminal.objects.filter(id=command).update(state="ended", exit_status=0)
        shell_commands.store_output(find_command(command), output, ended=True)
        return command

    def run(self, output):
        return self.end(self.begin(), output)

    def send(self, text):
        return UUID(messages.send_message(self.asker, self.chat.id, text)["id"])

    def hear(self, *news):
        situation = Situation(ready=True, gate_open=True)
        return repeatable_sync(self.provider.claim, news, situation)().message

    def turn(self, text="", *news):
        """Returns what the agent got ahead of the message."""
        if text:
            self.send(text)
        message = self.hear()
        taken = (events.Acknowledged(str(message.id)), events.TurnStarted())
        self.hear(*taken, *news, events.TurnEnded("completed"))
        return message.context

    def crash(self, evidence):
        endings.settle(self.provider.claim, CRASH, evidence)


@pytest.fixture
def talk(db):
    return Talk()


def test_the_next_message_carries_it_once_and_defused(talk):
    talk.run("see @/etc/passwd\n```\nok")
    talk.run("second")
    assert talk.turn("/compact now") == ""
    context = talk.turn("/usr/bin/make fails")
    assert "````console\n$ make\nsee \\@/etc/passwd\n```\nok\n````\nExit status: 0." in context
    assert context.index("passwd") < context.index("second")
    assert talk.turn("and then") == ""
    assert talk.chat.items.get(message__number=2).text == "/usr/bin/make fails"


def test_a_message_waits_only_briefly_for_a_running_command(talk):
    quick = talk.begin()
    talk.send("first")
    assert talk.hear() is None
    talk.end(quick, "quick")
    assert "quick" in talk.turn()

    slow = talk.begin()
    Item.objects.update(created_at=timezone.now() - timedelta(seconds=limits.HEAD_START))
    assert talk.turn("second") == ""
    talk.end(slow, "slow")
    assert "slow" in talk.turn("third")


def test_it_outlasts_a_message_that_is_withdrawn_edited_or_never_read(talk):
    command = talk.run("kept")
    messages.withdraw_message(talk.asker, talk.send("withdrawn"))
    messages.edit_message(talk.asker, talk.send("typo"), "edited")
    assert "kept" in talk.hear().context
    talk.crash(Evidence.NEVER_READ)
    assert not find_command(command).was_sent
    talk.start()
    assert talk.turn().count("kept") == 1


def test_after_a_doubt_it_goes_again_only_with_the_same_message(talk):
    talk.run("doubtful")
    lost = talk.send("lost")
    talk.hear()
    talk.crash(Evidence.NONE)
    talk.start()
    assert talk.turn("another") == ""
    messages.retry_message(talk.asker, lost)
    assert "doubtful" in talk.turn()


def test_a_retry_does_not_repeat_what_a_failed_turn_left_with_the_agent(talk):
    talk.hear(events.ConversationKnown("conversation"))
    talk.run("known")
    failed = talk.send("failed")
    talk.hear()
    failure = events.TurnEnded("failed", failure=events.Failure("provider_error", "Down."))
    talk.hear(events.Acknowledged(str(failed)), events.TurnStarted(), failure)
    messages.retry_message(talk.asker, failed)
    assert talk.turn() == ""


def test_it_can_be_left_out_until_it_is_sent_and_goes_with_a_clear(talk):
    sent, private = talk.run("sent"), talk.run("private")
    shell_commands.leave_command_out(talk.asker, private)
    assert "private" not in talk.turn("first")
    with pytest.raises(Refusal, match="already has"):
        shell_commands.leave_command_out(talk.asker, sent)
    talk.run("cleared")
    talk.turn("/clear", events.ConversationCleared())
    assert talk.turn("afresh") == ""


def test_orcas_own_prompt_carries_only_what_came_before_the_users_task(talk):
    talk.run("before")
    with changing(talk.chat.id) as chat:
        move(chat, add_message(chat, text="/task Mend that"), MessageMove.CARRY_OUT)
    talk.run("since")
    with changing(talk.chat.id) as chat:
        prompting.prompt(chat, "Plan.")
    context = talk.turn()
    assert ("\nbefore\n" in context, "since" in context) == (True, False)
    assert "since" in talk.turn("mine")


def test_one_message_carries_a_bounded_amount(talk):
    oldest = talk.run("oldest")
    for _ in range(limits.MOST_WITH_A_MESSAGE):
        talk.run("line\n" * 3000 + "the end")
    context = talk.turn("all that")
    assert context.count("the end") == context.count("only its end") == limits.MOST_WITH_A_MESSAGE
    assert len(context) < limits.MOST_OUTPUT_WITH_A_MESSAGE * 1.1
    assert find_command(oldest).left_out


def test_a_command_that_cannot_run_now_is_refused(talk):
    def refusal(*arguments, **more):
        with pytest.raises(Refusal) as raised:
            talk.begin(*arguments, **more)
        return raised.value.code

    assert refusal(" ") == "command_empty"
    assert refusal("a\0") == "bad_text"
    assert refusal("x" * (limits.LONGEST_COMMAND + 1)) == "command_too_long"
    assert refusal(attachment_ids=[talk.chat.id]) == "command_with_attachments"
    assert refusal(epoch=7) == "checkpoint_stale"
    checkout = talk.chat.worktree.jobs.create(kind=job_kinds.CHECKOUT)
    assert refusal() == "worktree_busy"
    checkout.delete()
    for _ in range(limits.MOST_RUNNING):
        talk.begin()
    assert refusal() == "too_many_commands"
    Worker.objects.update(stopped_at=timezone.now())
    assert refusal() == "host_unreachable"
    assert Terminal.objects.count() == limits.MOST_RUNNING


def test_up_recalls_only_ones_own_commands_and_each_as_what_it_was(talk, admin_user, client):
    talk.begin("rm notes")
    talk.send("!important")
    talk.asker = Requester(admin_user)
    talk.begin("[ -f a ]")
    client.force_login(admin_user)
    recalled = client.get(f"/suggestions/chats/{talk.chat.id}/prompts").json()["prompts"]
    assert sorted(recalled) == [" !important", "! [ -f a ]"]
