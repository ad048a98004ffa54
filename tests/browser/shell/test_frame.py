"""The sidebar, the palette and keys, and being told of chats that are out of view."""

import re

from playwright.sync_api import expect

from tests.support.model_api.model_script import HttpError, Pause, Text, ToolUse, steps

ASKS = steps(ToolUse("Bash", {"command": "git init inner"}), Text("Over."))
RECORD_NOTIFICATIONS = """
window.notified = [];
window.Notification = class {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title, { body }) { notified.push([title, body]); }
};"""


def test_a_chat_out_of_view_is_marked_counted_and_announced_once(site, open_shell):
    watched, other = site.new_chat("Watched"), site.new_chat("Out of view")
    shell = open_shell(watched, lambda page: page.add_init_script(RECORD_NOTIFICATIONS))
    shell.button("Settings").click()
    shell.page.get_by_label("Notify me").check()
    shell.page.keyboard.press("Escape")

    site.converse(watched, "in view")
    site.converse(other, "out of view")
    row = shell.sidebar.locator(f"#chat-{other}")
    expect(row.get_by_role("img", name="unread")).to_be_visible()
    expect(shell.page).to_have_title("(1) Watched · Orca")
    expect(shell.page.locator("link[rel=icon]")).to_have_attribute("href", re.compile("^data:"))
    site.converse(watched, "another update of the sidebar")
    shell.wait_for_answer("another update")
    assert shell.page.evaluate("notified") == [["Out of view", "Finished"]]

    row.click()
    expect(shell.page).to_have_title("Out of view · Orca")
    expect(shell.sidebar.locator("a.unread")).to_have_count(0)


def test_keys_work_through_every_chat_that_needs_you(site, open_shell):
    site.parts |= {"ask": ASKS, "fail": steps(HttpError(503, "Down"))}
    failed, denied, allowed = (site.new_chat(title) for title in ("Failed", "Denied", "Allowed"))
    for chat, text in [(failed, "fail"), (denied, "ask"), (allowed, "ask")]:
        site.converse(chat, text)
    shell = open_shell()
    needs_you = shell.sidebar.locator("#needs-you a")
    expect(needs_you).to_have_text(
        [re.compile(p) for p in (r"Allowed\s+approve", r"Denied\s+approve", r"Failed\s+failed")]
    )

    for title, keys in [("Allowed", "Control+Shift+Enter"), ("Denied", "Control+Shift+Backspace")]:
        shell.page.keyboard.press("Control+j")
        expect(shell.page.get_by_role("heading", level=1)).to_have_text(title)
        shell.composer.fill("a draft, which the key must not send")
        shell.page.keyboard.press(keys)
        shell.wait_for_answer("Over.")
        expect(needs_you.filter(has_text=title)).to_have_count(0)
    assert (site.folder_of(allowed) / "inner").exists()
    assert not (site.folder_of(denied) / "inner").exists()
    assert site.texts(allowed) == site.texts(denied) == ["ask"]

    shell.page.keyboard.press("Control+j")
    shell.button("Clear error").click()
    expect(needs_you).to_have_count(0)


def test_keys_stop_a_turn_begin_a_chat_and_list_themselves(site, shell):
    site.parts["endless"] = steps(Text("Begun", Pause()))
    shell.send("endless")
    expect(shell.log).to_contain_text("Begun")
    shell.page.keyboard.press("Control+.")
    expect(shell.log).to_contain_text("Stopped")

    shell.page.keyboard.press("Control+Shift+O")
    expect(shell.page.get_by_role("heading", level=1)).to_have_text("Board")
    shell.page.keyboard.press("?")
    expect(shell.composer).to_have_value("?")
    shell.composer.blur()
    shell.page.keyboard.press("?")
    expect(shell.dialog).to_contain_text(re.compile(r"Stop the agent\s*Ctrl \."))


def test_the_palette_finds_chats_worktrees_and_commands(site, open_shell):
    chat = site.new_chat("Überweisung prüfen")
    shell = open_shell(site.new_chat())

    shell.run_in_palette("PRÜFEN über")
    expect(shell.page).to_have_url(re.compile(chat))
    expect(shell.composer).to_be_focused()
    shell.run_in_palette("rename")
    shell.dialog.get_by_label("Title").fill("Check the transfer")
    shell.page.keyboard.press("Enter")
    expect(shell.page).to_have_title(re.compile("Check the transfer"))

    with shell.page.expect_download() as download:
        shell.run_in_palette("export this")
    assert download.value.suggested_filename.endswith(".md")
    shell.glance_at_dialog("fork this", saying="Fork this chat")
    shell.glance_at_dialog("chat in a terminal", saying="no conversation to")

    shell.run_in_palette("archive")
    row = shell.sidebar.locator(f"#chat-{chat}")
    expect(row).to_have_count(0)
    shell.run_in_palette("shop main")
    expect(shell.page.get_by_label("Worktree", exact=True).locator(":checked")).to_have_text(
        "shop / main"
    )
    shell.run_in_palette("the transfer")
    shell.page.locator("#archived").get_by_role("button", name="Restore").click()
    expect(row).to_be_visible()


def test_a_new_chat_makes_its_own_worktree_and_its_title_in_one_step(site, open_shell):
    site.converse(site.new_chat(), "so that the agent has reported its models")
    shell = open_shell()
    shell.page.get_by_label("Model", exact=True).select_option(label="Haiku")
    expect(shell.page.get_by_text("Claude is installed and signed in.")).to_be_visible()
    shell.start_chat("Fix the cart's total, which is off\nby a cent")
    shell.wait_for_answer("You said")
    expect(shell.page.get_by_role("heading", level=1)).to_have_text(
        "Fix the cart's total, which is off"
    )
    assert "haiku" in site.model.requests[-1].model
    assert site.folder_of(shell.chat_id).name == "fix-cart-total-off"
    expect(shell.sidebar.locator("a.chat[aria-current]")).to_contain_text("Fix the cart")


def test_a_refused_worktree_keeps_what_was_typed(open_shell):
    shell = open_shell()
    shell.page.get_by_role("button", name="New worktree in").click()
    shell.dialog.get_by_label("Name").fill("My topic")
    shell.dialog.get_by_label("Start from").fill("no-such-branch")
    shell.button("Create").click()
    expect(shell.dialog.get_by_role("alert")).to_contain_text("no-such-branch")
    expect(shell.dialog.get_by_label("Name")).to_have_value("My topic")
