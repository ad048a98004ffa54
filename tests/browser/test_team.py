"""Members, tokens and the Fleet page, as people work them."""

import re
import subprocess

from playwright.sync_api import expect

from tests.support.browser import Shell
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import ORCA_WEB, wait_until


def orca_web(site, *words):
    return subprocess.Popen(
        [*ORCA_WEB, *words], env=site.product.environment, stdout=subprocess.PIPE, text=True
    )


def test_a_members_page_follows_their_role(browser, site, open_shell):
    token = orca_web(site, "manage", "adduser", "guest").communicate()[0].strip()
    chat = site.new_chat("Shared")
    site.converse(chat, "Hello team")
    owner, guest = open_shell(chat), Shell.open(browser, f"{site.product.url}/login?token={token}")
    expect(guest.page.get_by_role("heading", level=1)).to_have_text("You have no repository yet")
    owner.page.get_by_role("button", name="Configure").first.click()
    owner.button("Members…").click()
    role = owner.dialog.get_by_label("Role of guest")

    role.select_option(label="May view")
    expect(guest.page.get_by_text("You may only view")).to_be_visible()
    guest.page.wait_for_load_state()
    guest.go_to_chat("Shared")
    expect(guest.log.locator(".author")).to_have_text("owner")
    expect(guest.composer).to_be_hidden()
    expect(guest.button("Rewind to here")).to_be_hidden()
    guest.page.keyboard.press("Control+k")
    for_operators = re.compile("Rename|Archive|Stop|hide the (files|preview|terminal)")
    expect(guest.page.get_by_role("option", name="Show or hide the task")).to_be_visible()
    expect(guest.page.get_by_role("option", name=for_operators)).to_have_count(0)
    guest.page.keyboard.press("Escape")
    expect(guest.button("Terminal")).to_be_hidden()
    guest.open_panel("Task")
    expect(guest.page.get_by_role("tab")).to_have_text([re.compile("Changes"), "Task"])
    guest.button("Close the panel").click()
    site.parts["Touch it"] = steps(ToolUse("Bash", {"command": "touch it"}), Text("Touched."))
    site.post(f"/chats/{chat}/messages", text="Touch it")
    for shell, words in ((owner, "Needs you"), (guest, "Waiting for an answer")):
        expect(shell.page.locator("#chat-status")).to_have_text(words, use_inner_text=True)
    site.post(f"/chats/{chat}/stop")
    guest.wait_for_status("idle")

    role.select_option(label="May operate")
    expect(guest.composer).to_be_focused()
    guest.send("From the guest")
    expect(owner.log.locator(".author").last).to_have_text("guest")

    role.select_option(label="No access")
    expect(guest.log).to_be_hidden()
    expect(guest.sidebar).not_to_contain_text("Shared")

    expect(guest.page.get_by_text("not a member there")).to_be_visible()
    guest.page.wait_for_load_state()
    guest.button("Settings").click()
    guest.button("Account").click()
    guest.dialog.get_by_label("Name of a new token").fill("Laptop")
    guest.button("Make a token").click()
    made = guest.dialog.locator("code").inner_text()
    me = site.product.api.get("/me", headers={"Authorization": f"Bearer {made}"})
    assert me.json()["user"] == "guest"
    guest.button("Revoke invitation").click()
    expect(guest.page.get_by_label("Token", exact=True)).to_be_visible()
    guest.close()


def test_a_repository_is_cloned_from_the_dialog(site, open_shell):
    shell = open_shell()
    shell.button("+ Add repository").click()
    shell.dialog.get_by_label("Clone from").fill(f"{site.repository}-typo")
    shell.dialog.get_by_label("Folder").fill("~/copy")
    shell.button("Add").click()
    expect(shell.dialog.get_by_role("alert")).to_contain_text("does not exist")
    shell.dialog.get_by_label("Clone from").fill(str(site.repository))
    shell.button("Add").click()
    expect(shell.sidebar.get_by_role("heading", name="copy")).to_be_visible()
    assert (site.product.folder / "home" / "copy" / "README.md").exists()


def test_a_drain_shows_on_the_fleet_page_and_cuts_no_turn(site, open_shell):
    chat, pause = site.new_chat("Long"), Pause()
    site.parts["Take long"] = steps(Text("Begun", pause, " and ended."))
    site.post(f"/chats/{chat}/messages", text="Take long")
    wait_until(pause.reached.is_set, "the turn to begin")
    site.post(f"/chats/{chat}/messages", text="After it")
    shell, old = open_shell(chat), site.product.pids().worker
    shell.sidebar.get_by_role("link", name="Fleet").click()
    view = shell.page.locator("#view")
    expect(view.get_by_role("row", name="Long")).to_contain_text("working")
    expect(view).to_contain_text("Installed: Claude")

    shell.button("Drain").click()
    expect(view).to_contain_text("Draining")
    command = orca_web(site, "drain")
    assert f"Draining pid {old}" in command.stdout.readline()
    pause.released.set()
    assert (command.communicate()[0], command.returncode) == ("Drained.\n", 0)
    expect(view).to_contain_text("Online")
    assert site.product.pids().worker != old
    shell.go_to_chat("Long")
    shell.wait_for_answer("After it")
    expect(shell.log).to_contain_text("Begun and ended.")
