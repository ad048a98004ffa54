"""Every way to write, and every wait before a send, against a move to another chat."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.chats import Chat
from tests.support.model_api.model_script import HttpError, Text, ToolUse, steps
from tests.support.races import (
    CHAT_PAGE,
    Held,
    lose_answer,
    record_writes,
    refuse,
    stop_clock,
    until,
)

FILE = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"}
OPTIONS = r"/api/v1/chats/[^/]+$"
WORK = r"/api/v1/repos/[^/]+/work$"


@pytest.fixture
def a(site):
    return Chat(site, "Apple")


@pytest.fixture
def b(site):
    return Chat(site, "Birch")


@pytest.fixture
def shell(a, b, open_shell):
    return open_shell(a.id, stop_clock)


@pytest.fixture
def first_page(site, b, open_shell):
    """A worktree's own, from which a first message leads to its chat."""
    shell = open_shell(None, stop_clock)
    shell.page.goto(f"{site.product.url}/?worktree={site.get(b.path)['worktree']}")
    return shell


@contextmanager
def moving(shell, target):
    """A move that lasts as long as the block and then fails. Gives the writes made meanwhile."""
    loads = Held(shell.page, CHAT_PAGE)
    target.click(shell)
    load = loads.last()
    writes = record_writes(shell.page)
    during = []
    yield during
    load.abort()
    shell.settled()
    during.extend(writes)


def leave_and_return(shell, target):
    with moving(shell, target):
        pass


def chat_count(site):
    return len(site.get("/chats")["chats"])


def test_in_mid_move_the_composer_takes_typing_and_sends_nothing(a, b, shell):
    with moving(shell, b) as writes:
        expect(shell.page.get_by_text("Sending is paused")).to_be_visible()
        shell.send("/clear ")
        shell.send("typed in mid-move")
        shell.button("Send").click()
        shell.page.get_by_label("Permission mode").select_option("full")
        expect(shell.page.get_by_label("Permission mode")).not_to_have_value("full")
    assert writes == []
    expect(shell.page.get_by_text("Sending is paused")).to_be_hidden()
    shell.button("Send").click()
    shell.wait_for_answer("You said: typed in mid-move")
    assert (a.sent(), b.sent()) == (["typed in mid-move"], [])


def test_in_mid_move_nothing_queues_or_steers_but_stop_works_once(a, b, shell):
    a.begin_turn("a long job")
    shell.send("queued")
    expect(shell.button("Send now")).to_be_visible()
    stops = Held(shell.page, r"/api/v1/chats/[^/]+/stop")
    with moving(shell, b) as writes:
        shell.send("queued too")
        shell.button("Send now").click()
        shell.button("Stop").dblclick()
        shell.page.keyboard.press("Control+.")
        stop = stops.next()
        assert a.id in stop.request.url
        stop.continue_()
        expect(shell.log.locator(".turn").last).to_contain_text("Stopped")
        shell.page.locator(".queue").get_by_role("button", name="Send", exact=True).click()
    assert writes == ["stop"]
    assert a.sent() == ["a long job", "queued"]
    shell.button("Remove").click()
    expect(shell.button("Remove")).to_have_count(0)


def test_in_mid_move_a_card_takes_no_answer_by_click_or_key(site, b, shell):
    command = ToolUse("Bash", {"command": "touch made.txt && git add -A"})
    site.parts["touch"] = steps(command, Text("Touched."))
    shell.send("touch")
    expect(shell.button("Allow")).to_be_visible()
    with moving(shell, b) as writes:
        shell.button("Allow").click()
        shell.page.keyboard.press("Control+Shift+Enter")
        shell.page.keyboard.press("Control+Shift+Backspace")
        shell.page.get_by_label("What to do instead").fill("nothing")
        shell.page.keyboard.press("Enter")
    assert writes == []
    shell.log.locator("[name=note]").clear()
    shell.page.keyboard.press("Control+Shift+Enter")
    shell.wait_for_answer("Touched.")


def test_retry_is_dead_in_mid_move_and_stays_with_the_message_that_failed(site, a, b, shell):
    site.converse(a.id, "same words")
    site.parts["same words"] = lambda request: HttpError(400, "The model is unwell.")
    shell.send("same words")
    expect(shell.button("Retry")).to_be_visible()
    del site.parts["same words"]
    with moving(shell, b) as writes:
        shell.button("Retry").click()
    assert writes == []
    b.visit(shell)
    expect(shell.button("Retry")).to_have_count(0)
    a.visit(shell)

    changes = Held(shell.page, OPTIONS)
    writes = record_writes(shell.page)
    shell.page.get_by_label("Permission mode").select_option("edits")
    shell.button("Retry").click()
    change = changes.last()
    leave_and_return(shell, b)
    change.continue_()
    until(shell.page, lambda: site.get(a.path)["saved_options"]["permission_mode"] == "edits", "it")
    assert writes == ["PATCH"]

    failed = site.get(f"{a.path}/messages")["messages"][-1]["id"]
    with shell.page.expect_request(f"**/messages/{failed}/retry"):
        shell.button("Retry").click()
    expect(shell.button("Retry")).to_have_count(0)
    assert a.sent() == ["same words"] * 3


def test_comments_wait_out_a_move_and_go_once_to_their_own_chat(site, a, b, shell):
    (site.folder_of(a.id) / "new.txt").write_text("A line\n")
    shell.page.locator("header").get_by_role("button", name="Changes").click()
    shell.page.locator("#changes .line button").click()
    shell.page.keyboard.type("Why?")
    with moving(shell, b) as writes:
        shell.button("Send 1 comment").click()
        shell.button("Commit…").click()
    assert (writes, shell.dialog.count()) == ([], 0)
    sends = Held(shell.page, "/api/v1/chats/[^/]+/comments")
    shell.button("Send 1 comment").click()
    lose_answer(sends.last())
    expect(shell.page.locator(".comment")).to_have_count(0)
    assert (len(a.sent()), b.sent()) == (1, [])


def test_continue_is_dead_in_mid_move(site, b, open_shell):
    chat = Chat(site, "Interrupted")
    chat.begin_turn("a job that is cut short")
    site.product.stop()
    assert "Traceback" not in site.product.output  # a new start begins a new output
    site.product.start()
    shell = open_shell(chat.id, stop_clock)
    with moving(shell, b) as writes:
        shell.button("Continue").click()
        shell.button("Send again").click()
    assert writes == []
    shell.button("Continue").dblclick()
    expect(shell.button("Continue")).to_have_count(0)
    assert len(chat.sent()) == 2


@pytest.mark.parametrize("move", ["fails", "is called off", "succeeds"])
def test_a_prompt_that_waited_for_an_upload_stays_after_any_move(move, a, b, shell):
    uploads = Held(shell.page, "/api/v1/attachments")
    writes = record_writes(shell.page)
    shell.page.locator("[type=file]").set_input_files(FILE)
    shell.send("see the notes")
    upload = uploads.last()
    if move == "fails":
        leave_and_return(shell, b)
    elif move == "is called off":
        with moving(shell, b):
            a.click(shell)
    else:
        b.visit(shell)
    with shell.page.expect_response("**/attachments"):
        upload.continue_()
    if move == "succeeds":
        expect(shell.composer).to_have_value("")
        expect(shell.page.locator(".chip")).to_have_count(0)
        a.visit(shell)
    expect(shell.page.locator("#composer-error")).to_have_text("You left before this was sent.")
    expect(shell.composer).to_have_value("see the notes")
    expect(shell.page.locator(".chip .clip")).to_have_text("notes.txt")
    assert writes == ["attachments"]


def test_a_reload_ends_a_wait_and_keeps_its_prompt(a, shell):
    uploads = Held(shell.page, "/api/v1/attachments")
    shell.page.locator("[type=file]").set_input_files(FILE)
    shell.send("see the notes")
    uploads.last()
    shell.page.reload()
    expect(shell.composer).to_have_value("see the notes")
    assert a.sent() == []


def test_a_prompt_follows_changes_of_mode_which_keep_their_order(site, a, shell):
    changes = Held(shell.page, OPTIONS)
    writes = record_writes(shell.page)
    for mode in ("plan", "full", "plan"):
        shell.page.get_by_label("Permission mode").select_option(mode)
    shell.send("only plan")
    for count in (1, 2, 3):
        change = changes.next()
        assert writes == ["PATCH"] * count
        change.continue_()
    shell.wait_for_answer("You said: only plan")
    assert site.get(a.path)["saved_options"]["permission_mode"] == "plan"
    site.product.api.patch(a.path, json={"permission_mode": "ask"})


@pytest.mark.parametrize("trouble", ["a refusal", "a move"])
def test_a_prompt_stays_if_its_change_to_plan_mode_meets(trouble, site, a, b, shell):
    changes = Held(shell.page, OPTIONS)
    writes = record_writes(shell.page)
    shell.page.get_by_label("Permission mode").select_option("plan")
    shell.send("only plan")
    change = changes.last()
    if trouble == "a refusal":
        refuse(change, "Not now.")
    else:
        leave_and_return(shell, b)
        change.continue_()
    expect(shell.page.locator("#composer-error")).to_be_visible()
    expect(shell.composer).to_have_value("only plan")
    assert writes == ["PATCH"]
    site.product.api.patch(a.path, json={"permission_mode": "ask"})


def test_prompts_that_join_a_creation_make_one_chat(site, first_page):
    shell, writes = first_page, record_writes(first_page.page)
    starts = Held(shell.page, WORK)
    shell.send("one")
    shell.composer.press("Enter")
    shell.send("two")
    shell.composer.fill("two three")
    starts.last().continue_()
    expect(shell.log).to_be_visible()
    expect(shell.composer).to_have_value("three")
    assert writes == ["work", "messages"]
    assert site.texts(shell.chat_id) == ["one", "two"]


def test_the_first_page_shows_each_step_from_send_until_its_chat_is_open(first_page):
    shell = first_page
    starts, loads = Held(shell.page, WORK), Held(shell.page, CHAT_PAGE)
    progress = shell.page.locator("#view").get_by_role("status")
    shell.send("step by step")
    expect(progress).to_have_text("step by stepSending…")
    refuse(starts.next(), "Not now.")
    expect(shell.page.locator("#composer-error")).to_have_text("Not now.")
    expect(progress).to_be_empty()

    shell.composer.press("Enter")
    starts.last().continue_()
    expect(progress).to_contain_text("Started")
    loads.last().continue_()
    expect(shell.log.locator(".bubble")).to_have_text(["step by step"])


def test_after_a_move_the_first_page_does_not_add_to_the_chat_it_began(site, b, first_page):
    shell, before = first_page, chat_count(site)
    starts = Held(shell.page, WORK)
    shell.send("one")
    shell.send("two")
    first = starts.last()
    leave_and_return(shell, b)
    first.continue_()
    expect(shell.page.locator("#composer-error")).to_have_text("You left before this was sent.")
    expect(shell.composer).to_have_value("two")
    shell.submit_and_open()
    assert (site.texts(shell.chat_id), chat_count(site)) == (["two"], before + 2)
