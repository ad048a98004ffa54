"""No key or click acts on what the user cannot see, or on what has just taken another's place."""

import pytest
from playwright.sync_api import expect

from tests.support.chats import Chat
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.races import record_writes, stop_clock

ALLOW = "Control+Shift+Enter"
PHONE = {"width": 390, "height": 800}
# Safari's, after the composition has ended. Gives whether the browser may still act on it.
IME_KEY = """(field, key) => field.dispatchEvent(new KeyboardEvent("keydown", {
  key, keyCode: 229, ctrlKey: field.matches("textarea"), bubbles: true, cancelable: true,
}))"""


def command(line):
    return ToolUse("Bash", {"command": line})


@pytest.fixture
def chat(site):
    return Chat(site, "Apple")


def test_no_key_answers_or_stops_from_behind_anything(site, chat, open_shell):
    site.parts["ask"] = steps(command("git init hidden"), Text("Done."))
    shell = open_shell(chat.id, viewport=PHONE)
    page, press = shell.page, shell.page.keyboard.press
    shell.send("ask")
    expect(shell.button("Allow")).to_be_visible()
    writes = record_writes(page)

    def escape():
        press("Escape")

    for cover, shown, uncover in [
        (lambda: shell.run_in_palette("settings"), "#settings", escape),
        (lambda: press("Control+k"), "#palette", escape),
        (lambda: press("Control+/"), "#keys", escape),
        (lambda: shell.run_in_palette("rename"), "#dialog", escape),
        (shell.button("Chat menu").click, "#chat-menu", escape),
        (page.locator(".drawer-button").click, "#sidebar", escape),
        (lambda: press("Control+Shift+G"), "#changes", lambda: press("Control+Shift+G")),
    ]:
        cover()
        expect(page.locator(shown)).to_be_visible()
        for keys in (ALLOW, "Control+Shift+Backspace", "Control+."):
            press(keys)
        uncover()
        expect(page.locator(shown)).to_be_hidden()
        assert writes == [], shown

    shell.log.locator("[name=note]").fill("go ahead")
    with page.expect_request("**/answer") as answer:
        press(ALLOW)
    site.post(f"{chat.path}/stop")
    shell.wait_for_status("idle")
    assert (answer.value.post_data_json["decision"], writes) == ("allow", ["answer"])


def test_a_card_that_has_just_replaced_another_takes_no_key_or_click(site, chat, open_shell):
    site.parts["twice"] = steps(command("git init one"), command("git init two"), Text("Done."))
    shell = open_shell(chat.id, stop_clock)
    shell.send("twice")
    expect(shell.button("Allow")).to_be_visible()
    shell.page.keyboard.press(ALLOW)
    expect(shell.log.locator(".request.open")).to_contain_text("git init two")
    writes = record_writes(shell.page)
    shell.page.keyboard.press(ALLOW)
    shell.button("Allow").click(force=True)
    shell.page.clock.run_for(1000)
    assert writes == []
    shell.page.keyboard.press(ALLOW)
    shell.wait_for_answer("Done.")


@pytest.mark.parametrize("told_by", ["the browser's count", "the time"])
def test_a_double_click_on_withdraw_takes_one_message(chat, open_shell, told_by):
    turn = chat.begin_turn("a long job")
    shell = open_shell(chat.id, stop_clock)
    rows, mouse = shell.page.locator(".queue > div"), shell.page.mouse
    for count, text in enumerate(("first", "second"), 1):
        shell.send(text)
        expect(rows).to_have_count(count)
    rows.last.get_by_role("button", name="Withdraw").click()
    expect(rows).to_have_count(1)
    expect(shell.composer).to_have_value("second")
    if told_by == "the browser's count":
        shell.page.clock.run_for(1000)
    writes = record_writes(shell.page)
    rows.get_by_role("button", name="Withdraw").hover(force=True)
    mouse.down(click_count=1 if told_by == "the time" else 2)
    mouse.up(click_count=1 if told_by == "the time" else 2)
    turn.release()
    shell.wait_for_answer("You said: first")
    assert writes == []


@pytest.mark.firefox
def test_the_keys_that_end_ime_input_in_safari_do_nothing_else(site, chat, open_shell):
    site.parts["ask"] = steps(command("git init other"), Text("Done."))
    (site.folder_of(chat.id) / "new.txt").write_text("A line\n")
    shell = open_shell(chat.id)
    page = shell.page
    shell.send("ask")
    shell.log.locator("[name=note]").fill("にほん")
    writes = record_writes(page)

    def expect_no_effect_in(field):
        for key in ("Enter", "Escape"):
            assert not field.evaluate(IME_KEY, key)
        expect(field).to_be_visible()

    expect_no_effect_in(shell.log.locator("[name=note]"))
    page.keyboard.press("Control+k")
    expect_no_effect_in(page.locator("#palette input"))
    shell.run_in_palette("commit")
    shell.dialog.get_by_label("Commit message").fill("にほん")
    expect_no_effect_in(shell.dialog.get_by_label("Commit message"))
    page.keyboard.press("Escape")
    page.keyboard.press("Control+Shift+G")
    page.locator("#changes .line button").first.click()
    expect_no_effect_in(page.locator(".comment textarea"))
    assert writes == []


def test_a_second_enter_in_a_dialog_does_not_send_the_draft_behind_it(chat, open_shell):
    shell = open_shell(chat.id, stop_clock)
    shell.composer.fill("not ready")
    shell.run_in_palette("rename")
    shell.dialog.get_by_label("Title").fill(chat.title)
    shell.page.keyboard.press("Enter")
    expect(shell.composer).to_be_focused()
    shell.page.keyboard.press("Enter")
    expect(shell.composer).to_have_value("not ready")
