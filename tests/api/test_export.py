import shlex
from dataclasses import replace

from django.utils import timezone

from sessions_app.models import Worker
from sessions_app.providers import events
from tests.api.refusals import refusal_of
from tests.support import records
from tests.support.providers.agents import CLAUDE_PROGRAM


def test_an_export_holds_whole_outputs_that_cannot_break_out_of_their_fence(api, chat):
    claim, output = records.make_ready(chat), "```\n" + "x" * 10_000
    records.begin_turn(claim, "Run ../it")
    records.hear(
        claim,
        events.ToolStarted("call", events.ToolCall("Bash", "command", "make")),
        events.ToolFinished("call", output, failed=True),
        events.TextFinished("text", "assistant", "It **failed**."),
    )
    response = api.call("GET", f"/chats/{chat.id}/export")
    assert response["Content-Disposition"] == 'attachment; filename="run-it.md"'
    assert response.content.decode().split("\n\n")[2:] == [
        *("## You", "Run ../it", "## Claude", "**Bash** (failed)", "```\nmake\n```"),
        *(f"````\n{output}\n````", "It **failed**.\n"),
    ]
    items = api.get(f"/chats/{chat.id}/export?format=json")["items"]
    assert (len(items), items[1]["data"]["output"]) == (3, output)


def test_an_export_tells_decisions_and_states_in_words(api, chat):
    claim, call = records.make_ready(chat), events.ToolCall("Bash", "command", "make")
    records.begin_turn(claim)
    answers = [{"decision": "allow_always"}, {"decision": "deny", "note": "Not that."}, None]
    for key, answer in enumerate(answers):
        records.hear(claim, events.RequestOpened(str(key), "approval", call, always="make"))
        if answer:
            api.post(f"/requests/{chat.requests.get(key=key).id}/answer", **answer)
    records.hear(claim, events.ToolStarted("call", call))
    text = api.call("GET", f"/chats/{chat.id}/export").text
    for words in ("*Always allowed*", "*Denied*\n>\n> Not that.", "*Not answered*", "(running)"):
        assert words in text


def test_the_terminal_command_is_quoted_and_needs_a_conversation(api, settings):
    chat = records.make_chat(records.make_worktree(path="/my shop; x"))
    route = f"/chats/{chat.id}/terminal-command"
    assert refusal_of(api.call("GET", route)) == (409, "no_terminal_command")
    claim = records.make_ready(chat)
    records.hear(claim, events.ConversationKnown("abc"))
    records.begin_turn(claim)
    variables = {"CLAUDE_CONFIG_DIR": "~/work", "ANTHROPIC_API_KEY": "not-to-be-shown"}
    api.patch("/agents/claude", environment=variables)
    bare = {"HOME": "/home/me", "PATH": ""}
    settings.ORCA = replace(settings.ORCA, agent_paths={}, user_environment=bare)
    Worker.objects.update(stopped_at=timezone.now())
    start = f"CLAUDE_CONFIG_DIR=/home/me/work {shlex.quote(str(CLAUDE_PROGRAM))}"
    assert api.get(route) == {
        "command": f"cd '/my shop; x' && {start} --resume abc",
        "variables": ["ANTHROPIC_API_KEY"],
    }
    api.patch("/agents/claude", command="gone")
    assert "`gone` is not on PATH" in api.call("GET", route).json()["message"]
