import base64
import json
import re
from functools import partial
from uuid import UUID

import pytest
from playwright.sync_api import expect

from tests.benchmarks.seeding import database_of
from tests.support.images import png
from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.product import wait_until
from tests.support.races import Held, until

GIVE_FILE = """(target, [type, name, content]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
  // Firefox leaves the files out of a ClipboardEvent that a script makes.
  const event = new Event(type, { bubbles: true, cancelable: true });
  target.dispatchEvent(Object.assign(event, { clipboardData: data, dataTransfer: data }));
}"""


def give_file(shell, how, name, content):
    shell.composer.evaluate(GIVE_FILE, [how, name, base64.b64encode(content).decode()])


@pytest.mark.firefox
def test_only_a_plain_enter_sends(site, shell):
    shell.composer.press_sequentially("one")
    shell.composer.press("Shift+Enter")
    shell.composer.press_sequentially("two")
    shell.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    shell.composer.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    expect(shell.composer).to_have_value("one\ntwo")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: one")
    assert site.texts(shell.chat_id) == ["one\ntwo"]


def test_on_a_touch_screen_enter_breaks_the_line(site, open_shell):
    shell = open_shell(site.new_chat(), has_touch=True, is_mobile=True)
    shell.send("one")
    expect(shell.composer).to_have_value("one\n")
    shell.button("Send").tap()
    shell.wait_for_answer("You said: one")


def test_a_sent_message_shows_before_the_server_answers_and_only_once_after(shell):
    held = []
    shell.page.route("**/messages", lambda route: held.append(route))
    shell.send("at once")
    expect(shell.log.locator(".bubble")).to_have_text(["at once"])
    expect(shell.log).to_contain_text("Sending…")
    held[0].continue_()
    shell.wait_for_answer("You said: at once")
    expect(shell.log.locator(".bubble")).to_have_text(["at once"])


def test_typing_is_undisturbed_by_a_turn(site, shell):
    site.parts["chatter"] = steps(Text(*["word "] * 40, "over", delay=0.02))
    shell.send("chatter")
    typed = "typed while the answer streams"
    shell.page.keyboard.type(typed, delay=30)
    shell.wait_for_answer("over")
    expect(shell.composer).to_be_focused()
    expect(shell.composer).to_have_value(typed)


def test_queued_messages_can_be_edited_and_withdrawn_and_wait_after_a_stop(site, shell):
    site.parts["long"] = steps(Text("Begun", Pause()))
    shell.send("long")
    expect(shell.log).to_contain_text("Begun")
    queue = shell.page.locator(".queue > div")
    shell.send("first")
    shell.send("second")
    queue.filter(has_text="second").get_by_role("button", name="Withdraw").click()
    expect(shell.composer).to_have_value("second")
    expect(queue).to_have_count(1)  # a click is ignored while the rows move
    queue.filter(has_text="first").get_by_role("button", name="Edit").click()
    shell.dialog.get_by_label("Text").fill("first,\nreworded")
    shell.page.keyboard.press("Control+Enter")
    expect(queue).to_contain_text(["reworded"])

    shell.button("Stop").click()
    shell.wait_for_status("idle")
    expect(queue).to_contain_text(["Paused"])
    queue.get_by_role("button", name="Send", exact=True).click()
    shell.wait_for_answer("You said: first,")
    assert site.model.requests[-1].user_texts == ["long", "first,\nreworded"]


def test_only_typing_starts_the_agent_and_the_pickers_offer_what_it_last_reported(site, open_shell):
    site.converse(site.new_chat(), "so that the agent has reported its models")
    chat, said = site.new_chat(), []

    def listen(page):
        page.on("websocket", lambda socket: socket.on("framesent", lambda text: said.append(text)))

    shell = open_shell(chat, listen)
    shell.page.get_by_label("Model").select_option(label="Sonnet")
    shell.page.get_by_label("Effort").select_option("low")
    shell.composer.fill("!ls")
    until(shell.page, lambda: any('"lingering"' in text for text in said), "a second's stay")
    assert not any('"hold"' in text for text in said)
    assert site.get(f"/chats/{chat}")["phase"] is None

    shell.composer.fill("hello")
    wait_until(lambda: site.get(f"/chats/{chat}")["phase"] == "ready", "the agent's start")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: hello")
    request = site.model.requests[-1]
    assert "sonnet" in request.model
    assert request.body["output_config"]["effort"] == "low"
    expect(shell.page.locator("#spend")).to_contain_text(re.compile(r"[1-9]\d*% of context"))


def test_who_pays_is_shown_on_a_phone_too(shell):
    shell.send("hello")
    shell.wait_for_answer("You said: hello")
    payer = shell.page.locator("#payer")
    expect(payer).to_have_text("API key")
    shell.open_panel("Changes")
    label, composer = payer.bounding_box(), shell.page.locator("#composer").bounding_box()
    assert label["y"] + label["height"] < composer["y"] + composer["height"]
    shell.button("Close the panel").click()
    for width in (1440, 390):
        shell.page.set_viewport_size({"width": width, "height": 800})
        expect(payer).to_be_in_viewport(ratio=1)


def test_slash_completes_the_agents_commands_and_compact_and_clear_work(site, shell):
    shell.send("remember this")
    shell.wait_for_answer("You said: remember this")
    shell.composer.press_sequentially("/compa")
    expect(shell.page.get_by_role("option", selected=True, name="/compact")).to_be_visible()
    shell.composer.press("Enter")
    expect(shell.composer).to_have_value("/compact ")
    shell.composer.press("Enter")
    expect(shell.log).to_contain_text("Compacted the conversation.")
    shell.wait_for_status("idle")

    shell.composer.press_sequentially("/clear")
    expect(shell.page.get_by_role("option", selected=True, name="/clear")).to_be_visible()
    shell.composer.press("Enter")
    expect(shell.log).to_contain_text("Conversation cleared.")
    shell.send("afresh")
    shell.wait_for_answer("afresh")
    assert "remember this" not in json.dumps(site.model.requests[-1].body)


def test_at_completes_a_file_which_the_agent_then_reads(site, shell):
    (site.folder_of(shell.chat_id) / "my c#notes.txt").write_text("the-secret-word")
    for typed in ("See @note", 'and @"my c'):
        shell.composer.press_sequentially(typed)
        shell.page.get_by_role("option", name="my c#notes.txt").click()
    expect(shell.composer).to_have_value('See @"my c#notes.txt" and @"my c#notes.txt" ')
    shell.composer.press("Enter")
    shell.wait_for_answer("You said")
    assert "the-secret-word" in json.dumps(site.model.requests[-1].body)


def test_up_recalls_earlier_prompts_and_never_replaces_typing(site, open_shell):
    chat = site.new_chat()
    site.converse(chat, "older")
    site.converse(chat, "newer")
    shell = open_shell(chat)
    for key, shown in [("Up", "newer"), ("Up", "older"), ("Down", "newer"), ("Down", "")]:
        shell.composer.press(f"Arrow{key}")
        expect(shell.composer).to_have_value(shown)
    shell.composer.press_sequentially("mine")
    shell.composer.press("ArrowUp")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: mine")


@pytest.mark.firefox
def test_files_that_are_picked_pasted_or_dropped_reach_the_model(site, shell, tmp_path):
    (tmp_path / "picked é.txt").write_text("picked-content")
    with shell.page.expect_file_chooser() as chooser:
        shell.button("Attach files").click()
    chooser.value.set_files(tmp_path / "picked é.txt")
    give_file(shell, "paste", "pasted.png", png())
    give_file(shell, "drop", "dropped.txt", b"dropped-content")
    give_file(shell, "drop", "unwanted.txt", b"unwanted-content")
    shell.button("Remove unwanted.txt").click()
    for name in ("picked é.txt", "pasted.png", "dropped.txt"):
        expect(shell.button(f"Remove {name}")).to_be_visible()

    shell.page.reload()
    shell.send("Look at these")
    shell.wait_for_answer("You said")
    sent = json.dumps(site.model.requests[-1].body)
    assert set(re.findall(r"(picked|dropped|unwanted)-content", sent)) == {"picked", "dropped"}
    assert '"media_type": "image/png"' in sent
    expect(shell.log.get_by_role("img", name="pasted.png")).to_have_js_property("naturalWidth", 8)
    assert [path.name for path in site.folder_of(shell.chat_id).glob("[!.]*")] == ["README.md"]


def test_files_keep_their_order_though_the_first_is_slow_and_leave_room_to_send(shell):
    uploads = Held(shell.page, "/api/v1/attachments")
    for name in ("before.png", "after.png"):
        give_file(shell, "drop", name, png())
    first = uploads.last()
    for route in uploads.routes[1:]:
        with shell.page.expect_response("**/attachments"):
            route.continue_()
    first.continue_()
    shell.send("Compare them")
    shell.wait_for_answer("You said")
    names = shell.log.locator("img").evaluate_all("all => all.map((image) => image.alt)")
    assert names == ["before.png", "after.png"]

    shell.page.set_viewport_size({"width": 390, "height": 400})
    for number in range(10):
        give_file(shell, "drop", f"a file with a rather long name {number}.txt", b"text")
    last = shell.page.get_by_text("a file with a rather long name 9.txt", exact=True)
    expect(last).to_be_in_viewport()
    expect(shell.button("Send")).to_be_in_viewport()


def test_a_file_over_the_limit_is_refused_by_name_and_the_draft_stays(shell, tmp_path):
    (tmp_path / "huge.bin").write_bytes(bytes(20 * 2**20 + 1))
    shell.composer.fill("my draft")
    shell.page.locator("[type=file]").set_input_files(tmp_path / "huge.bin")
    expect(shell.page.get_by_role("alert")).to_contain_text("“huge.bin” is too large")
    expect(shell.composer).to_have_value("my draft")
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: my draft")
    expect(shell.page.locator("#toast")).to_be_hidden()


def test_a_new_chats_agent_starts_while_its_first_message_is_typed(site, open_shell):
    worktree = site.get(f"/chats/{site.new_chat()}")["worktree"]
    shell = open_shell()
    shell.page.goto(f"{site.product.url}/?worktree={worktree}")
    listed = site.get("/chats")
    shell.composer.fill("Warm already")
    with database_of(site.product) as database:
        query = (
            "SELECT id FROM sessions_app_chat JOIN sessions_app_lease ON chat_id = id"
            " WHERE role = 'prewarmed' AND phase = 'ready' AND worktree_id = ?"
        )
        ready = partial(database.execute, query, [UUID(worktree).hex])
        [[warmed]] = wait_until(lambda: ready().fetchall(), "the agent's start")
    assert len(site.get("/chats")["chats"]) == len(listed["chats"])
    shell.composer.press("Enter")
    shell.wait_for_answer("Warm already")
    assert shell.chat_id == str(UUID(warmed))


def test_the_field_fits_its_text_again_when_a_panel_narrows_it(shell):
    shell.composer.fill("some words " * 55)
    wide = shell.composer.bounding_box()
    shell.page.keyboard.press("Control+Shift+G")
    until(shell.page, lambda: shell.composer.bounding_box()["height"] > wide["height"], "the fit")
    assert shell.composer.evaluate("field => field.scrollHeight <= field.clientHeight + 1")
