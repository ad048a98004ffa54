import pytest

from sessions_app.actions import attachments
from sessions_app.runtime import attachments as unpacking
from tests.runtime.interference import pausing


@pytest.fixture
def notes(stage):
    return [attachments.upload(stage.asker, "notes.txt", "digest", content=b"Remember")["id"]]


def test_a_provider_that_dies_while_attachments_are_unpacked_loses_nothing(
    stage, worker, chat, notes, puppets
):
    agent = chat.warm()
    with pausing(unpacking, "attachments_of") as reached:
        chat.send("Read this", attachment_ids=notes)
        reached()
        agent.kill()
        agent.wait_until_gone()
    puppets.next().ready().answer()
    chat.wait_for_turns("completed")
    [saved] = stage.config.worktrees_dir.rglob("notes.txt")
    [content] = puppets.received
    assert (saved.read_text(), chat.failures) == ("Remember", [])
    assert str(saved) in str(content)


def test_a_message_whose_attachment_cannot_be_saved_is_not_sent(
    stage, worker, chat, notes, puppets
):
    stage.config.worktrees_dir.write_text("A file, where a folder should be")
    chat.send("Read this", attachment_ids=notes)
    puppets.next().ready()
    chat.wait_until_at_rest()
    assert (chat.states, chat.starts, puppets.received) == (["rejected"], 1, [])
    assert "an attachment could not be saved" in chat.messages[0].cause
