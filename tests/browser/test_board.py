"""The board as a person works it, while it changes."""

from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import PHONE, serious_faults
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.repositories import commit, git

# A row leaves during a press. Does the next stay put, and what would a second click then hit?
CLICK_AFTER_A_MOVE = """async (title) => {
  const board = await import("/static/js/board/board.js");
  const groups = document.getElementById("board-groups");
  const [html, fresh] = [groups.innerHTML, groups.cloneNode(true)];
  const row = (within) => within.querySelector(`.work:has([aria-label$="${title}"])`);
  const { x, y, width, height } = row(groups).querySelector("input").getBoundingClientRect();
  const hit = () => document.elementFromPoint(x + width / 2, y + height / 2).closest(".work")?.id;
  const next = row(groups).nextElementSibling;
  const wasThere = next.getBoundingClientRect().top;
  row(fresh).remove();
  groups.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
  board.show(fresh.innerHTML);
  const stayedDuringThePress = next.getBoundingClientRect().top === wasThere;
  const { promise: moved, resolve } = Promise.withResolvers();
  new MutationObserver(resolve).observe(groups, { childList: true, subtree: true });
  dispatchEvent(new PointerEvent("pointerup"));
  await moved;
  const seen = [stayedDuringThePress, hit() ?? null];
  board.show(html);
  return seen;
}"""


def row_of(shell, title):
    return shell.page.locator(".work", has=shell.page.get_by_role("link", name=title, exact=True))


def group(shell, name):
    return shell.page.locator("#board").get_by_role("region", name=name)


def test_from_an_approval_to_landed_and_removed(site, open_shell):
    site.parts["touch"] = steps(ToolUse("Bash", {"command": "touch made.txt"}), Text("Done."))
    chats = {title: site.new_chat(title) for title in ("Asks", "Cards", "Export", "Search")}
    folders = {title: site.folder_of(chat) for title, chat in chats.items()}
    commit(folders["Cards"], {"CHANGES.md": "Cards\n"})
    commit(folders["Export"], {"CHANGES.md": "Export\n"})
    commit(folders["Search"], {"search.py": "pass\n"})
    shell = open_shell()
    page, cards = shell.page, row_of(shell, "Cards")
    expect(shell.composer).to_be_focused()
    expect(cards).to_contain_text("Would conflict with “Export” in CHANGES.md")
    expect(group(shell, "Ready").locator(".work")).to_have_count(3)

    # A tick and the focus stay while other work arrives above them, and after a look at a chat.
    tick = cards.get_by_role("checkbox")
    tick.focus()
    page.keyboard.press("Space")
    site.post(f"/chats/{chats['Asks']}/messages", text="touch")
    expect(group(shell, "Needs you")).to_contain_text("Wants to run touch made.txt")
    expect(shell.sidebar.get_by_role("link", name="Board")).to_contain_text("1")
    expect(tick).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Space")
    shell.go_to_chat("Export")
    shell.sidebar.get_by_role("link", name="Board").click()
    expect(shell.button("Land 2 on main")).to_be_visible()
    expect(tick).to_be_checked()

    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        assert not serious_faults(shell)
    phone = open_shell(**PHONE)
    expect(phone.button("Allow")).to_be_in_viewport(ratio=1)
    assert phone.page.evaluate(
        "(e = document.querySelector('.centre')).scrollWidth <= e.clientWidth"
    )

    shell.button("Allow").focus()
    page.keyboard.press("Enter")
    expect(group(shell, "Ready").get_by_role("link", name="Asks")).to_be_focused()
    expect(page.locator("#board-news")).to_have_text("Asks: Ready")
    expect(group(phone, "Ready")).to_contain_text("Asks")

    shell.button("Land 2 on main").click()
    shell.dialog.locator("button.primary").click()
    expect(group(shell, "Landed").locator(".work")).to_have_count(2)
    expect(row_of(shell, "Export")).to_contain_text("Conflicts with main in CHANGES.md")
    assert git(site.repository, "show", "main:CHANGES.md") == "Cards"
    expect(page.locator("#board-selection")).to_be_hidden()

    shell.button("Remove all that has landed").click()
    shell.button("Remove").click()
    expect(shell.dialog).to_contain_text("Removed 2 worktrees.")
    shell.button("Close").click()
    assert [title for title, folder in folders.items() if folder.exists()] == ["Asks", "Export"]

    page.get_by_label("Select all: Ready").check()
    shell.button("Archive…").click()
    shell.button("Archive").click()
    expect(group(shell, "Archived")).to_contain_text("Archived · 2")
    expect(row_of(shell, "Asks")).to_have_count(0)
    shell.button("Show").click()
    page.get_by_label("Select all: Archived").check()
    shell.button("Restore…").click()
    shell.button("Restore").click()
    expect(group(shell, "Ready").locator(".work")).to_have_count(2)

    # With no socket, only the test redraws it.
    still = open_shell(
        prepare=lambda page: page.route_web_socket("**/socket?language=*", lambda socket: None)
    )
    assert still.page.evaluate(CLICK_AFTER_A_MOVE, "Asks") == [True, None]
    row_of(still, "Export").get_by_role("checkbox").check()
