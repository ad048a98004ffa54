"""The shell's socket, with a stand-in for the page."""

import asyncio
import threading
from uuid import uuid4

import pytest
from channels.layers import get_channel_layer
from django.contrib.sessions.models import Session
from django.db import OperationalError
from django.utils import timezone

from sessions_app import notifications
from sessions_app.actions.chats import viewings
from sessions_app.actions.chats.journal import item_key
from sessions_app.actions.provider.recording import TextSoFar
from sessions_app.actions.provider.streaming import Growth, store_growth
from sessions_app.models import Chat, Viewing
from sessions_app.providers import events
from sessions_app.web.chat import transcript
from sessions_app.web.live import consumer, frames
from tests.support import records
from tests.support.pages import PATIENCE, Page, in_thread

pytestmark = pytest.mark.django_db(transaction=True)

DAPHNE_LIMIT = 2**20


@pytest.fixture(autouse=True)
def no_notifications(settings, monkeypatch):
    """Only a test notifies, and a quick heartbeat finds the rest."""
    settings.CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
    monkeypatch.setattr(notifications._Sender, "notify", lambda *_: None)
    monkeypatch.setattr(consumer, "HEARTBEAT", 0.02)


@pytest.fixture
async def page(client, chat, settings):
    name = settings.SESSION_COOKIE_NAME
    page = Page(f"{name}={client.cookies[name].value}")
    assert (await page.socket.connect(PATIENCE))[0]
    yield page
    await page.socket.disconnect(timeout=PATIENCE)


async def answer(claim, key, text):
    await in_thread(records.hear, claim, events.TextFinished(key, "assistant", text))


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not await in_thread(condition):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return True


async def test_a_page_gets_what_follows_its_revision_even_if_no_notification_comes(
    chat, claim, page
):
    await answer(claim, "one", "Seen already.")
    await chat.arefresh_from_db()
    await page.watch(chat, chat.revision)
    assert "blocks" not in await page.frame_with("regions")
    await answer(claim, "two", "News.")
    [block] = (await page.frame_with("blocks"))["blocks"].values()
    assert "News." in block


async def test_a_page_that_is_ahead_of_the_database_starts_over(chat, claim, page):
    await page.watch(chat, 10**6)
    assert "Hello" in (await page.frame_with("page"))["page"]


async def test_streamed_text_waits_at_a_gap_for_the_database(chat, claim, page):
    await in_thread(records.hear, claim, TextSoFar("k", "assistant", "aa"))
    await page.watch(chat)
    await page.frame_with("blocks")
    news = {"type": "text.streamed", "chat": str(chat.id), "key": item_key(claim.fence, "k")}
    for offset, text in [(8, "ee"), (4, "cc"), (4, "cc"), (1, "abb")]:
        delta = news | {"offset": offset, "text": text}
        await get_channel_layer().group_send(notifications.chat_group(chat.id), delta)

    html = "<p>aa</p>"

    async def streams_to(whole):
        nonlocal html
        while html != f"<p>{whole}</p>":
            [text] = (await page.frame_with("texts"))["texts"]
            html = html[: text["same"]] + text["html"]
            assert whole.startswith(html.removeprefix("<p>").removesuffix("</p>"))

    await streams_to("aabbcc")
    await in_thread(records.hear, claim, TextSoFar("k", "assistant", "aabbccdd"))
    await streams_to("aabbccddee")


async def test_word_that_more_text_is_stored_has_it_read(chat, claim, page, monkeypatch):
    monkeypatch.setattr(consumer, "HEARTBEAT", 3600)
    await in_thread(records.hear, claim, TextSoFar("k", "assistant", "aa"))
    await page.watch(chat)
    await page.frame_with("blocks")
    await in_thread(store_growth, [Growth(claim, "k", "aabb")])
    news = {"type": "text.streamed", "chat": str(chat.id), "key": item_key(claim.fence, "k")}
    await get_channel_layer().group_send(
        notifications.chat_group(chat.id), news | {"offset": 4, "text": ""}
    )
    assert "bb</p>" in (await page.frame_with("texts"))["texts"][0]["html"]


async def test_the_last_word_of_a_long_block_needs_no_other_news(chat, claim, page, monkeypatch):
    monkeypatch.setattr(consumer, "HEARTBEAT", 3600)
    await in_thread(records.hear, claim, TextSoFar("k", "assistant", "word " * 1000))
    await page.watch(chat)
    await page.frame_with("texts")
    news = {"type": "text.streamed", "chat": str(chat.id), "key": item_key(claim.fence, "k")}
    await get_channel_layer().group_send(
        notifications.chat_group(chat.id), news | {"offset": 5000, "text": "end"}
    )
    assert (await page.frame_with("texts"))["texts"][0]["html"] == " end</p>"


async def test_a_text_that_begins_while_its_fold_is_drawn_reaches_the_page(
    chat, claim, page, monkeypatch
):
    draw_blocks, late = transcript.draw_blocks, [TextSoFar("two", "reasoning", "Nearly.")]

    def draw_just_too_soon(*arguments):
        drawn = draw_blocks(*arguments)
        if late:
            records.hear(claim, late.pop())
        return drawn

    await page.watch(chat)
    await page.frame_with("regions")
    monkeypatch.setattr(transcript, "draw_blocks", draw_just_too_soon)
    await in_thread(records.hear, claim, events.TextFinished("one", "reasoning", "Hm."))
    [before] = (await page.frame_with("blocks"))["blocks"].values()
    [after] = (await page.frame_with("blocks"))["blocks"].values()
    assert "Nearly." not in before
    assert "Nearly." in after


async def test_a_choice_that_is_refused_at_once_is_taken_out_of_its_picker(chat, claim, page):
    await page.watch(chat)
    before = (await page.frame_with("regions"))["regions"]["controls"]
    await in_thread(records.hear, claim, events.OptionAnswered("permission_mode", "full", "No."))
    frame = await page.frame_with("blocks")
    assert "refused “Full access”: No." in "".join(frame["blocks"].values())
    assert frame["regions"]["controls"] == before


async def test_the_wait_for_a_turn_to_begin_holds_up_nothing_else(chat, page, monkeypatch):
    monkeypatch.setattr(consumer, "TURN_BEGINS_IN", 3600)
    await page.watch(chat)
    await page.frame_with("regions")
    group = notifications.chat_group(chat.id)
    await get_channel_layer().group_send(group, notifications.change_of(group))
    for _ in range(5):
        await page.frame_with("access")  # a heartbeat


async def test_a_notification_shows_a_send_to_a_chat_at_rest(chat, page, monkeypatch):
    monkeypatch.setattr(consumer, "HEARTBEAT", 3600)
    await page.watch(chat)
    await page.frame_with("regions")
    await in_thread(records.send, chat, "News.")
    group = notifications.chat_group(chat.id)
    await get_channel_layer().group_send(group, notifications.change_of(group))
    assert "News." in (await page.frame_with("regions"))["regions"]["outgoing"]


async def test_a_notification_is_heard_while_a_wish_waits_for_the_database(
    chat, claim, page, monkeypatch
):
    monkeypatch.setattr(consumer, "HEARTBEAT", 3600)
    waiting, unlocked = threading.Event(), threading.Event()
    monkeypatch.setattr(viewings, "renew", lambda _: (waiting.set(), unlocked.wait()))
    await page.watch(chat)
    await page.frame_with("regions")
    await page.say("alive")
    try:
        await until(waiting.is_set)
        await answer(claim, "one", "News.")
        group = notifications.chat_group(chat.id)
        await get_channel_layer().group_send(group, notifications.change_of(group))
        assert "News." in "".join((await page.frame_with("blocks"))["blocks"].values())
    finally:
        unlocked.set()


async def test_a_large_frame_comes_in_pieces_that_daphne_accepts(chat, claim, page):
    text = "🐋" * 700_000
    await answer(claim, "large", text)
    await page.watch(chat)
    assert "".join((await page.frame_with("blocks"))["blocks"].values()).count("🐋") == len(text)
    assert max(len(piece.encode()) for piece in page.pieces) < DAPHNE_LIMIT


async def test_a_reader_that_is_behind_is_sent_nothing_and_then_only_the_outcome(
    chat, claim, page, monkeypatch
):
    monkeypatch.setattr(frames, "WINDOW", 50_000)
    await answer(claim, "large", "x" * 50_000)
    await page.watch(chat)
    await page.frame_with("blocks")
    for number in range(10):
        await answer(claim, "rewritten", f"Version {number}.")
        await page.say("ping")
    holding = Viewing.objects.filter(holds=True)
    await page.say("hold", typed=False)
    await until(holding.exists)  # so the server has had its chance
    # It finishes the round that it was in, with at most the feed and a heartbeat.
    assert page.socket.output_queue.qsize() <= 2

    await page.say("read", n=page.number)
    [block] = (await page.frame_with("blocks"))["blocks"].values()
    assert "Version 9." in block


async def test_what_a_page_should_never_say_changes_nothing(chat, claim, page):
    await page.watch(chat)
    before = await page.frame_with("regions")
    for text in ["{", "null", "[]", '{"type": "stop"}', '{"type": "send", "text": "Go"}']:
        await page.socket.send_to(text)
    await page.socket.send_to(bytes_data=b"\0")
    await page.say("watch", id="x", chat="no id", viewing="", revision=0)
    await page.say("read", n="all")
    await page.say("resync")
    await page.frame_with("html")
    after = await page.frame_with("watch")
    assert (after["watch"], after["revision"]) == ("w", before["revision"])


async def test_moving_on_leaves_a_view_but_a_dropped_socket_only_ends_its_hold(chat, page):
    first, second = await page.watch(chat), await page.watch(chat)
    await page.say("hold", typed=False)
    await until(lambda: Viewing.objects.holding().filter(id=second).exists())
    await page.socket.disconnect(timeout=PATIENCE)
    left = {str(viewing.id): viewing.left async for viewing in Viewing.objects.all()}
    assert left == {first: True, second: False}
    assert not await in_thread(lambda: Viewing.objects.holding().exists())


async def test_the_socket_closes_when_its_session_expires(page):
    await page.frame()
    await Session.objects.aupdate(expire_date=timezone.now())
    assert await page.is_closed()


async def test_a_page_is_told_that_its_chat_is_gone(page):
    await page.watch(Chat(id=uuid4()))
    assert (await page.frame_with("gone"))["watch"] == "w"


async def test_a_socket_that_has_closed_leaves_no_task(chat, page):
    def pumps():
        return [
            task for task in asyncio.all_tasks() if "_keep_page_current" in repr(task.get_coro())
        ]

    await page.watch(chat)
    await page.frame_with("regions")
    assert pumps()
    await page.socket.disconnect(timeout=PATIENCE)
    assert all(pump.cancelling() for pump in pumps())


async def test_with_the_database_down_a_socket_is_refused_and_nothing_is_raised(
    client, settings, monkeypatch
):
    def down(_store):
        raise OperationalError("couldn't get a connection")

    name = settings.SESSION_COOKIE_NAME
    page = Page(f"{name}={client.cookies[name].value}")
    monkeypatch.setattr(Session.get_session_store_class(), "load", down)
    assert not (await page.socket.connect(PATIENCE))[0]
    await page.socket.wait(PATIENCE)
