"""What the page says of a sandboxed worktree."""

from playwright.sync_api import expect

from tests.browser.test_team import orca_web
from tests.support.browser import PHONE, Shell


def test_the_composer_warns_of_leaving_the_sandbox_until_the_worktree_is_trusted(site, open_shell):
    chat = site.new_chat(permission_mode="sandbox")
    shell = open_shell(chat)
    page = shell.page
    page.locator("#chat-menu-button").click()
    shell.button("Trust this worktree…").click()
    expect(shell.dialog.get_by_role("alert")).to_contain_text("Give it another mode")
    expect(shell.dialog.get_by_role("button")).to_have_text(["Close"])
    shell.button("Close").click()

    site.product.api.patch(f"/chats/{chat}", json={"permission_mode": "ask"}).raise_for_status()
    expect(page.locator("#sandboxed")).to_have_text("Unsandboxed")
    phone = open_shell(chat, **PHONE).page
    expect(phone.locator("#sandboxed svg")).to_be_visible()
    assert phone.locator("#sandboxed").bounding_box()["width"] < 30  # the title needs the room
    in_chat, worktree = page.url, site.get(f"/chats/{chat}")["worktree"]

    page.goto(in_chat.replace(f"chats/{chat}", f"?worktree={worktree}"))
    picker, note = page.get_by_label("Permission mode"), page.locator("#mode-note")
    expect(picker.locator("option").first).to_have_text("Sandbox")
    picker.select_option("full")
    expect(note).to_contain_text("runs with all your rights")
    picker.select_option("sandbox")
    expect(note).to_be_hidden()

    page.goto(in_chat)
    page.locator("#chat-menu-button").click()
    shell.button("Trust this worktree…").click()
    shell.dialog.get_by_role("button", name="Trust this worktree").click()
    expect(page.locator("#sandboxed")).to_have_count(0)


def test_a_demand_for_the_sandbox_goes_once_it_is_met(browser, site):
    token = orca_web(site, "manage", "adduser", "guest").communicate()[0].strip()
    chat, api, repository = site.new_chat(), site.product.api, f"/repos/{site.repository_id}"
    site.post(f"{repository}/members", user="guest", role="operate")
    api.patch(repository, json={"sandbox_required": True}).raise_for_status()
    try:
        guest = Shell.open(browser, f"{site.product.url}/login?token={token}&next=/chats/{chat}")
        guest.send("Hello")
        demand = guest.page.get_by_text("Switch this chat to Sandbox first").first
        expect(demand).to_be_visible()
        guest.page.get_by_label("Permission mode").select_option("sandbox")
        expect(demand).to_be_hidden()
        expect(guest.composer).to_have_value("Hello")
        guest.page.context.close()
    finally:
        api.patch(repository, json={"sandbox_required": False})


def test_the_remedy_for_a_missing_sandbox_is_given_once(site, open_shell):
    def set_trouble(words):
        change = f"Host.objects.update(sandbox_trouble={words!r})"
        orca_web(site, "manage", "shell", "-c", change).communicate()

    set_trouble("Run `mend it`.")
    try:
        shell = open_shell()
        shell.page.get_by_label("Permission mode").select_option(label="Sandbox (unavailable)")
        shell.send("Hello")
        expect(shell.page.locator("#composer-error code")).to_have_text("mend it")
        expect(shell.page.locator("#mode-note")).to_be_hidden()
    finally:
        set_trouble("")


def test_a_long_list_of_domains_and_its_refusal_are_in_sight(open_shell):
    shell = open_shell()
    shell.button("Configure shop").click()
    shell.dialog.get_by_text("What sandboxes may reach").click()
    domains = shell.dialog.get_by_label("Allowed domains")
    domains.fill("\n".join([*(f"n{n}.test" for n in range(8)), "a..b"]))
    assert domains.evaluate("field => field.scrollHeight <= field.clientHeight")
    shell.button("Save").click()
    expect(shell.dialog.get_by_role("alert")).to_be_in_viewport(ratio=1)
