"""What the user typed or chose outlasts leaving, reloading and a slow network."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.demo import story
from tests.support.chats import Chat
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.races import CHAT_PAGE, Held, record_writes

FILE = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"}
STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}])"


@pytest.fixture
def a(site):
    return Chat(site, "Apple")


@pytest.fixture
def b(site):
    return Chat(site, "Birch")


@pytest.fixture
def shell(a, b, open_shell):
    return open_shell(a.id)


def leave_and_reload(shell, here, there):
    """Yields after each way of coming back."""
    there.visit(shell)
    here.visit(shell)
    yield
    shell.page.reload()
    yield


def test_a_question_keeps_its_ticks_and_words_and_the_reader_their_place(site, a, b, shell):
    questions = [story.QUESTION | {"multiSelect": True}]
    ask = ToolUse("AskUserQuestion", {"questions": questions})
    site.parts["ask"] = steps([Text("Line\n\n" * 100), ask], Text("Noted."))
    shell.send("ask")
    shell.page.get_by_label("In Redis").check()
    shell.page.get_by_label("Another answer").fill("On paper")
    shell.log.evaluate("log => log.scrollTo(0, 600)")
    for _ in leave_and_reload(shell, a, b):
        expect(shell.page.get_by_label("In Redis")).to_be_checked()
        expect(shell.page.get_by_label("In memory")).not_to_be_checked()
        expect(shell.page.get_by_label("Another answer")).to_have_value("On paper")
        assert shell.log.evaluate("log => log.scrollTop") == pytest.approx(600, abs=2)
    shell.button("Answer").click()
    shell.wait_for_answer("Noted.")
    assert "On paper" in site.model.requests[-1].tool_results[-1].text
    assert "On paper" not in shell.page.evaluate(STORED)


@pytest.mark.parametrize("mode", ["ask", "plan"])
def test_a_note_is_kept_and_goes_to_the_composer_if_its_card_is_withdrawn(
    site, b, open_shell, mode
):
    chat = Chat(site, f"In {mode}")
    site.product.api.patch(chat.path, json={"permission_mode": mode})
    site.parts |= {"ask": steps(ToolUse("Bash", {"command": "git init x"})), "plan": story.plan}
    shell = open_shell(chat.id)
    shell.send(mode)
    note = shell.log.locator("[name=note]")
    note.fill("but skip step 3")
    for _ in leave_and_reload(shell, chat, b):
        expect(note).to_have_value("but skip step 3")
    shell.button("Stop").click()
    shell.wait_for_status("idle")
    shell.page.reload()
    expect(shell.composer).to_have_value("but skip step 3")


@pytest.mark.firefox
def test_a_dialog_keeps_its_fields_until_they_are_submitted(site, a, shell):
    for name in ("one.txt", "two.txt"):
        (site.folder_of(a.id) / name).write_text(name)
    message, two = shell.dialog.get_by_label("Commit message"), shell.dialog.get_by_label("two.txt")
    shell.run_in_palette("commit")
    message.fill("A careful message")
    two.uncheck()
    for leave in (lambda: shell.page.keyboard.press("Escape"), shell.page.reload):
        leave()
        shell.run_in_palette("commit")
        expect(message).to_have_value("A careful message")
        expect(two).not_to_be_checked()
    shell.button("Commit").click()
    expect(message).to_be_hidden()
    assert "A careful message" not in shell.page.evaluate(STORED)


def test_no_secret_is_stored(shell):
    shell.button("Settings").click()
    shell.button("Agents").click()
    shell.dialog.get_by_role("button", name=re.compile("Add")).click()
    shell.dialog.get_by_label("Environment").fill("KEY=hunter2")
    shell.page.keyboard.press("Escape")
    shell.button("Settings").click()
    shell.button("Account").click()
    shell.dialog.get_by_role("button", name=re.compile("password")).click()
    shell.dialog.locator("[type=password]").first.fill("hunter2")
    assert "hunter2" not in shell.page.evaluate(STORED)


def test_a_new_chat_draft_keeps_its_worktree_model_and_mode(site, a, b, open_shell):
    site.converse(a.id, "so that the models are known")
    shell = open_shell()
    pickers = [
        shell.page.locator(f"#composer select[name={name}]:visible")
        for name in ("place", "model", "permission_mode")
    ]
    shell.composer.fill("for the worktree that was chosen")
    pickers[0].select_option(f"worktree:{site.get(a.path)['worktree']}")
    pickers[1].select_option(label="Sonnet")
    pickers[2].select_option("plan")
    chosen = [picker.input_value() for picker in pickers]
    b.visit(shell)
    site.converse(b.id, "which makes this the latest worktree")
    for come_back in (shell.page.go_back, shell.page.reload):
        come_back()
        for picker, value in zip(pickers, chosen, strict=True):
            expect(picker).to_have_value(value)
    shell.submit_and_open()
    begun = site.get(f"/chats/{shell.chat_id}")
    assert begun["worktree"] == site.get(a.path)["worktree"]
    assert begun["saved_options"] == {"model": chosen[1], "permission_mode": "plan"}
    shell.page.keyboard.press("Control+Shift+O")
    expect(shell.page.locator(".home")).to_be_visible()
    expect(pickers[0].locator(":checked")).to_have_text("shop, from main")
    expect(pickers[2]).to_have_value("plan")


def test_a_draft_whose_worktree_is_gone_is_sent_to_no_other(b, open_shell):
    shell = open_shell()
    shell.composer.fill("for a worktree that will go")
    place = shell.page.get_by_label("Worktree", exact=True)
    chosen = place.input_value()
    shell.page.route(
        re.compile(r"^http://[^/]+/$"),
        lambda route: route.fulfill(
            response=(page := route.fetch()), body=page.text().replace(chosen, "repository:other")
        ),
    )
    b.visit(shell)
    shell.page.go_back()
    expect(place).to_have_value("")
    writes = record_writes(shell.page)
    shell.composer.press("Enter")
    expect(place).to_be_focused()
    assert writes == []


@pytest.mark.parametrize("way", ["a click", "a reload"])
def test_leaving_while_work_is_started_starts_it_once(site, b, open_shell, way):
    def counts():
        worktrees = site.get(f"/repos/{site.repository_id}")["worktrees"]
        return len(worktrees), len(site.get("/chats")["chats"])

    shell, before = open_shell(), counts()
    starts = Held(shell.page, r"/api/v1/repos/[^/]+/work$")
    shell.send(f"left by {way}")
    request = starts.last()
    made = request.fetch()
    if way == "a click":
        b.visit(shell)
        request.fulfill(response=made)
        shell.page.go_back()
    else:
        shell.page.reload()
    opener = shell.page.get_by_role("link", name="Open the chat")
    expect(opener).to_have_attribute("href", f"/chats/{made.json()['chat']}")
    expect(shell.composer).to_have_value("")
    assert site.texts(made.json()["chat"]) == [f"left by {way}"]
    assert counts() == (before[0] + 1, before[1] + 1)


@pytest.mark.parametrize("arrives", [True, False])
def test_keys_typed_while_a_chat_loads_go_to_its_draft(a, b, shell, arrives):
    shell.composer.fill("for Apple")
    loads = Held(shell.page, CHAT_PAGE)
    b.click(shell)
    load = loads.last()
    shell.page.keyboard.type("for Bi")
    expect(shell.page.get_by_label("Your draft in “Birch”")).to_have_value("for Bi")
    load.continue_() if arrives else load.abort()
    shell.settled()
    shell.page.keyboard.type("rch")
    b.visit(shell)
    expect(shell.composer).to_have_value("for Birch")
    a.visit(shell)
    a.click(shell)  # already on screen
    shell.page.keyboard.type("!")
    expect(shell.composer).to_have_value("for Apple!")


@pytest.mark.parametrize("can_store", [True, False])
def test_an_upload_goes_on_after_a_reload_or_says_that_it_cannot(a, open_shell, can_store):
    block = "" if can_store else "Object.defineProperty(window, 'indexedDB', {value: null})"
    shell = open_shell(a.id, lambda page: page.add_init_script(block))
    uploads = Held(shell.page, "/api/v1/attachments")
    shell.page.locator("[type=file]").set_input_files(FILE)
    uploads.last()
    shell.page.reload()
    if can_store:
        expect(shell.page.locator(".chip .clip")).to_have_text("notes.txt")
    else:
        expect(shell.page.locator("#toast")).to_contain_text("notes.txt: its upload was cut short")


def test_a_queued_message_waits_for_its_dialog_even_across_a_reload(site, a, shell):
    turn = a.begin_turn("a long job")
    for text in ("first", "second"):
        shell.send(text)
    queue = shell.page.locator(".queue > div")
    expect(queue).to_have_count(2)
    queue.first.get_by_role("button", name="Edit").click()
    shell.dialog.get_by_label("Text").fill("first, reworded")
    turn.release()
    shell.wait_for_status("idle")
    shell.page.reload()
    expect(queue).to_contain_text(["Being edited", "Queued"])
    expect(shell.dialog.get_by_label("Text")).to_have_value("first, reworded")
    shell.button("Save").click()
    shell.wait_for_answer("You said: second")
    assert site.model.requests[-1].user_texts[-2:] == ["first, reworded", "second"]


def test_a_push_moves_neither_a_picker_nor_the_caret(site, a, shell):
    changes = Held(shell.page, r"/api/v1/chats/[^/]+$")
    mode = shell.page.get_by_label("Permission mode")
    mode.select_option("plan")
    change = changes.last()
    turn = a.begin_turn("a long job")
    expect(shell.button("Stop")).to_be_visible()
    assert mode.input_value() == "plan"
    change.abort()
    expect(mode).to_have_value("ask")

    shell.send("queued")
    withdrawals = Held(shell.page, r"/api/v1/messages/[^/]+/withdraw")
    shell.page.locator(".queue").get_by_role("button", name="Withdraw").click()
    shell.composer.fill("ac")
    shell.composer.press("ArrowLeft")
    withdrawals.last().continue_()
    expect(shell.composer).to_have_value("queued\n\nac")
    shell.page.keyboard.type("b")
    expect(shell.composer).to_have_value("queued\n\nabc")
    turn.release()


def test_undoing_a_rewind_takes_its_message_out_of_the_composer(site, open_shell):
    site.converse(chat := site.new_chat(), "go back to me")
    shell = open_shell(chat)
    shell.composer.fill("my draft")
    for button, confirm, left in [
        ("Rewind to here", "Rewind", "go back to me\n\nmy draft"),
        ("Undo", "Undo", "my draft"),
        ("Rewind again", "Rewind", "go back to me\n\nmy draft"),
    ]:
        shell.button(button).click()
        shell.dialog.get_by_role("button", name=confirm, exact=True).click()
        expect(shell.composer).to_have_value(left)


def test_editing_the_objective_leaves_the_draft_alone(site, open_shell, monkeypatch):
    monkeypatch.setattr(site.model, "script", steps(Text("Planning", Pause())))
    shell = open_shell(chat := site.new_chat())
    shell.send("/task Count the herons")
    expect(shell.page.locator("#task-dock")).to_be_visible()
    shell.composer.fill("my draft")
    shell.open_panel("Task")
    shell.button("Edit objective").click()
    objective = shell.dialog.get_by_role("textbox")
    expect(objective).to_have_value("Count the herons")
    objective.fill("Count the cranes")
    shell.button("Save").click()
    expect(shell.dialog).to_be_hidden()
    assert site.get(f"/chats/{chat}/task")["objective"] == "Count the cranes"
    expect(shell.composer).to_have_value("my draft")
    site.post(f"/chats/{chat}/stop")


def test_what_the_first_release_left_in_local_storage_still_opens(site, open_shell):
    read = ToolUse("Read", {"file_path": "README.md"})
    site.parts["work"] = steps(read, Text("Line\n\n" * 100))
    site.converse(chat := site.new_chat(), "work")
    shell = open_shell()
    user = shell.page.locator("body").get_attribute("data-user")
    returned = {"text": "came back", "attachments": [], "opId": "op-1"}
    left = {
        "draft:new": {"text": "unsent", "attachments": [], "returned": []},
        f"draft:{chat}": {"text": "came back", "attachments": [], "returned": [returned]},
        "outbox:op-2": {"opId": "op-2", "chat": chat, "text": "on its way", "attachments": []}
        | {"order": 1, "tab": "closed", "heldAt": 1},
        f"fold:{chat}:2": {"open": True, "activity": "2"},
        f"place:{chat}": {"block": 3, "top": -300},
    }
    stored = {f"orca:{user}:{key}": json.dumps({"at": 1, "value": left[key]}) for key in left}
    shell.page.evaluate("stored => Object.assign(localStorage, stored)", stored)
    shell.page.reload()
    expect(shell.composer).to_have_value("unsent")
    shell.page.locator(f"#chat-{chat}[data-unsent]").click()
    expect(shell.composer).to_have_value("on its way\n\ncame back")
    expect(shell.log.locator(".fold")).to_have_js_property("open", True)
    top = shell.page.locator("#b3").bounding_box()["y"] - shell.log.bounding_box()["y"]
    assert top == pytest.approx(-300, abs=2)
