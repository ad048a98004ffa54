from pathlib import Path

from sessions_app.actions.chats import attachments, messages
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Message
from tests.support.product import wait_until


def send_file(chat):
    requester = Requester(Chat.objects.get(id=chat.id).creator)
    stored = attachments.upload(requester, "my notes.txt", "digest", content=b"notes")
    return messages.send_message(requester, chat.id, "Read this", [stored["id"]])["id"]


def test_a_file_is_on_disk_by_the_time_the_agent_hears_of_it(worker, chat):
    agent = chat.begin_turn()
    send_file(chat)
    agent.end_turn()
    agent.expect_message()
    text, _, mention = agent.received[-1].partition("\n\n@")
    assert (text, Path(mention.strip('"')).read_bytes()) == ("Read this", b"notes")


def test_a_file_that_cannot_be_saved_leaves_its_message_not_sent(worker, chat, puppets):
    folder = worker.context.config.worktrees_dir
    folder.mkdir(exist_ok=True)
    (folder / ".attachments").touch()
    sent = Message.objects.filter(id=send_file(chat))
    puppets.next().ready()
    wait_until(lambda: sent.get().state == "rejected", "the rejection")
    assert sent.get().cause.startswith("An attachment could not be saved")
    assert not puppets.received
