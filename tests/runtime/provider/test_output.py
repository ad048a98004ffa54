import json
import logging
from unittest.mock import patch

import pytest
import redis
from channels.layers import get_channel_layer

from sessions_app import notifications
from sessions_app.actions.chats.journal import PREVIEW_CHARACTERS, STORED_CHARACTERS
from sessions_app.models import FullText
from sessions_app.processes.provider_process import LONGEST_FRAME
from tests.support.product import wait_until

SECRET = "hunter2-hunter2"


@pytest.fixture
def agent(worker, chat):
    return chat.begin_turn()


def test_streamed_text_is_published_with_offsets_and_stored_while_it_streams(chat, agent):
    with (
        patch.object(notifications, "text_streamed") as published,
        patch.object(notifications, "text_stored"),
    ):
        agent.begin_text("One")
        for count, word in enumerate([" two", " three"], 1):
            wait_until(lambda count=count: published.call_count == count, "the text's publication")
            agent.stream(word)
        wait_until(lambda: chat.texts("assistant") == ["One two three"], "the text to be stored")
        wait_until(lambda: published.call_count == 3, "the text's publication")
    [item] = chat.items("assistant")
    assert [call.args[1:] for call in published.call_args_list] == [
        (item.key, 0, "One"),
        (item.key, 3, " two"),
        (item.key, 7, " three"),
    ]
    agent.say_text("One two three.")
    agent.end_turn()
    chat.wait_for_turns("completed")
    assert [(i.text, i.state) for i in chat.items("assistant")] == [("One two three.", "done")]


def test_deltas_pause_while_no_page_watches_and_resume_where_the_database_ends(
    chat, agent, settings
):
    agent.begin_text("Unseen")
    wait_until(lambda: chat.texts("assistant"), "the text to begin")
    agent.stream(", and")
    wait_until(lambda: not notifications.is_watched(chat.id), "the deltas to pause")
    layer, heard = get_channel_layer(), []

    def hears(*piece):
        if (news := page.get_message(timeout=0.01)) and news["type"] == "message":
            notification = layer.deserialize(news["data"])
            heard.append((notification.get("offset"), notification.get("text")))
        return piece in heard

    with redis.Redis.from_url(settings.REDIS_URL) as server, server.pubsub() as page:
        page.subscribe(f"orca__group__{notifications.chat_group(chat.id)}")
        page.get_message(timeout=60)
        agent.stream(" then")
        wait_until(lambda: hears(16, ""), "word of what is stored")
        wait_until(lambda: notifications.is_watched(chat.id), "the deltas to resume")
        agent.stream(" seen")
        wait_until(lambda: hears(16, " seen"), "the next delta")
    assert (11, " then") not in heard


@pytest.mark.parametrize(
    "bad", [rb"\u0000", b"\x00", rb"\ud83d", rb"\uDC0B", b"\xff", b"\xf0\x9f"], ids=repr
)
def test_bytes_that_no_database_takes_never_fail_a_turn(chat, agent, bad):
    def say_with_bad_bytes(*frames):
        agent.write(b"".join(json.dumps(f).encode().replace(b"BAD", bad) + b"\n" for f in frames))

    with patch.object(agent, "say", say_with_bad_bytes):
        agent.begin_text("aBADz")
        agent.finish_tool(agent.start_tool("aBADz"), "aBADz")
        agent.end_turn()
    chat.wait_for_turns("completed")
    assert chat.texts("assistant", "tool") == ["a\ufffdz", "Bash a\ufffdz"]
    assert chat.items("tool")[0].data["output"] == "a\ufffdz"


def test_unknown_frames_and_stray_lines_are_logged_and_skipped(chat, agent, caplog):
    caplog.set_level(logging.INFO, "sessions_app")
    agent.say({"type": "from_the_future", "secret": SECRET}, {"type": "assistant"}, {})
    agent.write(b"\n[1, 2]\nplain words\n" + b"[" * 100_000 + b"\n")
    agent.say_text("Still here")
    agent.end_turn()
    chat.wait_for_turns("completed")
    assert chat.texts("assistant", "status") == ["Still here"]
    assert "from_the_future" in caplog.text
    assert SECRET not in caplog.text


def test_a_frame_at_the_limit_is_read(chat, agent):
    frame = b'{"type": "result"}'
    agent.write(b" ", times=LONGEST_FRAME - len(frame))
    agent.write(frame + b"\n")
    chat.wait_for(status="idle")
    assert chat.turns == ["completed"]


def test_a_frame_over_the_limit_fails_that_provider_and_no_other(worker_host, chat, agent):
    other = worker_host.new_chat()
    neighbour = other.begin_turn()
    agent.write(b"x", times=LONGEST_FRAME + 1)
    chat.wait_until_at_rest()
    assert "a frame over the limit of 64 MB" in chat.shown["error"]["message"]
    neighbour.end_turn()
    other.wait_for_turns("completed")


@pytest.mark.parametrize("excess", [0, 1])
def test_tool_output_is_stored_whole_up_to_the_limit_and_shown_clipped(chat, agent, excess):
    agent.finish_tool(agent.start_tool(), "x" * (STORED_CHARACTERS + excess))
    agent.end_turn()
    chat.wait_for_turns("completed")
    assert len(chat.items("tool")[0].data["output"]) == PREVIEW_CHARACTERS
    whole = FullText.objects.get().text
    assert whole.count("x") == STORED_CHARACTERS
    assert ("Cut here" in whole[-100:]) == bool(excess)


def test_a_flood_of_stderr_blocks_nothing_and_only_its_tail_is_shown(chat, agent):
    agent.complain("noise\x00\n" * 100_000 + "the last words")
    agent.exit(2)
    chat.wait_until_at_rest()
    message = chat.shown["error"]["message"]
    assert message.endswith("the last words (exit code 2)")
    assert len(message) < 2000


@pytest.mark.parametrize("where", ["stderr", "start", "option", "turn", "notice"])
def test_diagnostics_are_redacted(worker_host, puppets, caplog, where):
    worker_host.start_worker(
        user_environment={**worker_host.config.user_environment, "MY_API_KEY": SECRET}
    )
    words = f"tried {SECRET}, https://ada:letmein@example.com and sk-{'a' * 30}"
    chat = worker_host.new_chat(model="opus")
    chat.send("first")
    agent = puppets.next()
    if where == "stderr":
        agent.complain(words)
        agent.exit()
    elif where == "start":
        agent.refuse(agent.expect("initialize"), words)
    elif where == "option":
        agent.refuse(agent.ready().expect("set_model"), words)
    elif where == "turn":
        agent.reply(agent.ready().expect("set_model"))
        agent.begin_turn().fail_turn(words)
    else:
        agent.say({"type": "system", "subtype": "informational", "content": words})
    [item] = wait_until(lambda: chat.items("status"), "the diagnostic")

    assert "tried [hidden], https://ada:[hidden]@example.com and [hidden]" in item.text
    assert SECRET not in f"{item.data} {chat.messages[0].cause} {caplog.text}"
