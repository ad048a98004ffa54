"""The composer on the board."""

from playwright.sync_api import expect

from tests.support.races import Held, lose_answer, refuse
from tests.support.remotes import Remote
from tests.support.repositories import git, make_repository

WORK = r"/api/v1/repos/[^/]+/work$"


def chosen(shell, label):
    return shell.page.get_by_role("combobox", name=label, exact=True).locator(":checked")


def test_pieces_of_work_are_typed_in_a_row_and_each_starts_once(site, open_shell, tmp_path):
    remote = Remote(site.repository)
    theirs = remote.receive({"theirs.txt": "1"})
    site.post(f"/repos/{site.repository_id}/fetch")
    site.post("/repos", path=str(make_repository(tmp_path / "blog")))
    shell, texts = open_shell(), ["Add gift cards", "Reword the emails", "Export orders"]
    page, starts = shell.page, Held(shell.page, WORK)
    page.get_by_label("Permission mode").select_option(label="Accept edits")
    page.get_by_label("When it finishes").select_option(label="Do nothing more")
    shell.composer.focus()
    for text in texts:
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(shell.composer).to_have_value("")
    page.keyboard.type("The next")
    starts.next().continue_()
    lose_answer(starts.next())
    refuse(starts.last(), "Not now.")
    progress = page.locator("[data-progress]")
    expect(progress).to_contain_text("Not now.")
    progress.get_by_role("button", name="Try again").click()
    expect(progress.get_by_role("link", name="Open the chat")).to_have_count(3)
    expect(shell.composer).to_have_value("The next")
    expect(shell.composer).to_be_focused()
    chats = site.get("/chats")["chats"]
    assert sorted(site.texts(chat["id"]) for chat in chats) == [[text] for text in sorted(texts)]
    progress.get_by_role("link").first.click()
    shell.wait_for_answer("You said: Add gift cards")
    assert git(site.folder_of(shell.chat_id), "rev-parse", "HEAD") == theirs

    elsewhere = open_shell()
    expect(chosen(elsewhere, "Worktree")).to_have_text("shop, from main")
    for place, mode, ending in [
        ("blog", "Ask first", "Run the check"),
        ("shop", "Accept edits", "Do nothing more"),
    ]:
        elsewhere.page.get_by_label("Worktree", exact=True).select_option(f"{place}, from main")
        expect(chosen(elsewhere, "Permission mode")).to_have_text(mode)
        expect(chosen(elsewhere, "When it finishes")).to_have_text(ending)
    base = elsewhere.page.locator("[data-base-status]")
    expect(base).to_contain_text("main is 1 behind origin/main")
    elsewhere.button("Pull…").click()
    elsewhere.button("Pull").click()
    expect(base).to_contain_text("main is level with origin/main")
    assert git(site.repository, "rev-parse", "HEAD") == theirs
