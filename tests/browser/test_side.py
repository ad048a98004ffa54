from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.support.browser import PHONE


def size_of(shell, selector, which):
    return round(shell.page.locator(selector).bounding_box()[which])


def test_what_is_open_and_its_size_stay_between_chats_and_over_a_reload(site, open_shell):
    site.new_chat("The other")
    asked = []
    shell = open_shell(
        site.new_chat(), lambda page: page.on("request", lambda r: asked.append(r.url))
    )
    page, dock = shell.page, shell.page.locator("#terminals")
    selected = page.locator(".side-bar").get_by_role("tab", selected=True)
    expect(shell.composer).to_be_focused()
    assert [url for url in asked if "workbench" in url or "side.js" in url] == []

    shell.button("Terminal").click()
    expect(dock.locator("iframe")).to_be_focused()
    expect(selected).to_have_count(0)
    page.get_by_role("tab", name="Changes").click()
    expect(page.locator("#changes")).to_contain_text("No changes")
    page.keyboard.press("ArrowLeft")
    expect(selected).to_have_text("Task")
    expect(selected).to_be_focused()
    assert serious_faults(shell) == []

    width, height = size_of(shell, "#side", "width"), size_of(shell, "#terminals", "height")
    edge = size_of(shell, "#side", "x")
    page.mouse.move(edge, 300)
    page.mouse.down()
    page.mouse.move(edge + 100, 300)
    page.mouse.up()
    page.get_by_role("separator", name="Height of the terminal").press("ArrowUp")
    for come_back in (lambda: shell.go_to_chat("The other"), page.reload):
        come_back()
        expect(selected).to_have_text("Task")
        assert size_of(shell, "#side", "width") == width - 100
        assert size_of(shell, "#terminals", "height") == height + 24

    shell.composer.press("Control+`")
    expect(dock).to_be_hidden()
    shell.composer.press("Control+Shift+B")
    expect(selected).to_have_text("Preview")
    shell.run_in_palette("hide the files")
    expect(selected).to_have_text("Files")
    shell.button("Close the panel").click()
    expect(page.locator("#side")).to_be_hidden()
    expect(shell.composer).to_be_focused()


def test_a_worktrees_own_page_has_the_side_and_a_plain_folder_no_changes(
    site, open_shell, tmp_path
):
    [plain] = site.post("/repos", path=str(tmp_path))["worktrees"]
    shell = open_shell(site.new_chat())
    shell.open_panel("Changes")
    shell.page.goto(f"{site.product.url}/?worktree={plain['id']}")
    shell.button("Files").click()
    expect(shell.page.locator(".side-bar").get_by_role("tab")).to_have_text(["Files", "Preview"])
    expect(shell.page.locator("#files")).to_be_visible()


def test_on_a_phone_one_thing_fills_the_screen_and_there_is_a_way_back(site, open_shell):
    shell = open_shell(site.new_chat(), **PHONE)
    panel, dock = shell.open_panel("Changes"), shell.page.locator("#terminals")
    expect(shell.composer).to_be_hidden()
    assert size_of(shell, "#changes", "width") == 390
    shell.button("Terminal").tap()
    expect(dock.locator("iframe")).to_be_visible()
    expect(panel).to_be_hidden()
    shell.page.reload()
    expect(dock).to_be_visible()
    assert serious_faults(shell) == []
    shell.button("Back to the chat").tap()
    expect(shell.composer).to_be_visible()
    expect(dock).to_be_hidden()
