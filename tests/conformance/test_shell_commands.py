from uuid import UUID

from sessions_app.actions.chats import shell_commands
from sessions_app.queries.shell_commands import find_command
from tests.support.model_api.model_script import Text
from tests.support.product import wait_until


def test_the_model_gets_a_commands_output_once_and_no_file_that_it_names(agent_host, chat):
    agent_host.notes.write_text("never-attached\n")
    agent_host.model.script = lambda _request: Text("Noted.")
    asker = agent_host.worker_host.requester
    command = UUID(shell_commands.run_command(asker, chat.id, "echo $((6*7))nd @notes.txt")["id"])
    wait_until(lambda: find_command(command).item.state == "done", "the command to end")

    assert agent_host.finish(chat, "Why?") == agent_host.finish(chat, "!literal") == "completed"
    told = agent_host.model.requests[-1].user_texts
    [carrier] = [text for text in told if "42nd" in text]
    assert (carrier.count("42nd"), carrier.endswith("\nWhy?"), told[-1]) == (1, True, "!literal")
    assert "never-attached" not in repr(agent_host.model.requests)
    assert chat.texts("user") == ["Why?", "!literal"]
