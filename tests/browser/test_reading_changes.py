"""Finding one's way in the Changes panel, and commenting there."""

import hashlib

import pytest
from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.browser.test_changes import numbered, open_changes
from tests.support.browser import PHONE
from tests.support.images import png
from tests.support.repositories import commit, write_files

SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20">'
    "<script>document.title = 'ran'</script></svg>\n"
)


@pytest.fixture
def chat(site):
    return site.new_chat()


@pytest.fixture
def folder(site, chat):
    return site.folder_of(chat)


def open_uncommitted(shell):
    panel = open_changes(shell)
    panel.get_by_label("Which changes").select_option("uncommitted")
    expect(panel.locator("[data-discard]").first).to_be_attached()
    return panel


def number(panel, line, side="new"):
    return panel.locator(f".line.{side}[data-line='{line}'] button")


def test_files_are_filtered_listed_and_stay_viewed_until_they_change(open_shell, chat, folder):
    write_files(folder, {"src/Cart.py": "1\n", "src/pay.py": "2\n", "tests/cart.py": "3\n"})
    shell = open_shell(chat)
    panel = open_changes(shell)
    shown, cart = panel.locator(".file:visible"), panel.locator("[data-path='src/Cart.py']")
    expect(panel.locator(".line")).to_have_count(3)
    cart.get_by_label("Viewed").check()
    expect(cart.locator(".line")).to_be_hidden()

    panel.get_by_label("Filter the changed files").fill("cart SRC")
    expect(shown).to_have_count(1)
    expect(panel.get_by_role("status")).to_have_text("Files that match: 1 of 3")
    panel.get_by_label("Filter the changed files").clear()
    shell.button("List the files").click()
    expect(panel.locator(".line:visible")).to_have_count(0)
    assert serious_faults(shell) == []
    shown.last.locator("summary").click()
    expect(panel.locator(".line:visible code")).to_have_text(["2", "3"])

    write_files(folder, {"src/pay.py": "another file changes\n"})
    shell.page.reload()
    expect(cart.get_by_label("Viewed")).to_be_checked()
    expect(panel).to_contain_text("1 of 3 viewed")
    write_files(folder, {"src/Cart.py": "4\n"})
    shell.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(cart.locator(".line:visible code")).to_have_text("4")
    expect(cart.get_by_label("Viewed")).not_to_be_checked()


def test_more_lines_are_shown_and_ranges_of_them_reach_the_agent(open_shell, chat, folder):
    commit(folder, {"a.py": numbered()})
    changed = numbered(at8="eight()", at42="forty_two()")
    write_files(folder, {"a.py": changed})
    shell = open_shell(chat)
    page, panel = shell.page, open_uncommitted(shell)
    expect(panel.locator(".gap .whole")).to_have_text([f"Show {n} lines" for n in (4, 27, 5)])
    shell.button("Show 20 more lines above").click()
    for rest in (7, 4, 5):
        shell.button(f"Show {rest} lines").click()
    expect(panel.locator(".line.new code")).to_have_text(changed.splitlines())
    expect(panel.locator(".gap")).to_have_count(0)

    number(panel, 9).drag_to(number(panel, 7))
    page.keyboard.type("Dragged.")
    number(panel, 20).focus()
    for key in ("Shift+ArrowDown", "Shift+ArrowDown", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("By keys.")
    number(panel, 43).click()
    page.keyboard.type("Extended.")
    number(panel, 45).click(modifiers=["Shift"])
    expect(panel.locator(".comment")).to_have_count(3)
    expect(panel.locator(".commented")).to_have_count(4 + 2 + 3)
    assert serious_faults(shell) == []

    page.evaluate("document.addEventListener('open-file', (e) => window.opened = e.detail)")
    number(panel, 42, "del").hover()
    panel.locator("[data-open-line]").click()
    expect(page.locator("#files")).to_be_visible()
    assert page.evaluate("opened") == {"path": "a.py", "line": 42}

    shell.open_panel("Changes")
    write_files(folder, {"a.py": "moved()\n" + changed.replace("step(44)", "other()")})
    page.reload()
    expect(panel.locator("[data-line='10'] + .comment")).to_contain_text("Lines 8 to 10 ·")
    with page.expect_response("**/comments") as sent:
        shell.button("Send 3 comments").click()
    assert sent.value.json()["text"].split("\n\n")[1:] == [
        "a.py, lines 8 to 10:\n```\n step(7)\n-step(8)\n+eight()\n step(9)\n```\nDragged.",
        "a.py, lines 21 to 22:\n```\nstep(20)\nstep(21)\n```\nBy keys.",
        "a.py, lines 43 to 45 when I wrote this (they may have changed since):\n"
        "```\nstep(43)\nstep(44)\nstep(45)\n```\nExtended.",
    ]
    shell.wait_for_answer("Extended.")


def test_two_taps_choose_a_range_on_a_phone(open_shell, chat, folder):
    commit(folder, {"a.py": "one\ntwo\nthree\nfour\n"})
    write_files(folder, {"a.py": "four\n"})
    shell = open_shell(chat, **PHONE)
    panel = open_uncommitted(shell)
    number(panel, 1, "del").tap()
    number(panel, 3, "del").tap()
    shell.page.keyboard.type("Keep these.")
    shell.button("Send 1 comment").tap()
    expect(panel.locator(".comment")).to_have_count(0)
    shell.button("Back to the chat").tap()
    shell.wait_for_answer("a.py, removed lines 1 to 3:")


def test_images_are_shown_before_and_after_and_never_run(site, open_shell, chat, folder):
    digest = hashlib.sha256(png(5, 5)).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 1\n"
    stored = f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}"
    write_files(site.repository, {stored: png(5, 5)})
    commit(folder, {"a.png": png(8, 8), "b.png": pointer})
    write_files(folder, {"a.png": png(16, 4), "b.png": b"<html>\0", "c.svg": SVG})
    shell = open_shell(chat)
    panel = open_uncommitted(shell)
    expect(panel.locator("figure")).to_have_text(
        [
            *("Before · 8 \u00d7 8", "After · 16 \u00d7 4", "Before · 5 \u00d7 5"),
            *("After This is not an image that a browser can show.", "After · 30 \u00d7 20"),
        ]
    )
    expect(panel.locator("[data-path='c.svg'] .line")).to_contain_text("<script>")

    address = site.product.url + panel.locator("img").last.get_attribute("src")
    headers = shell.page.request.get(address).headers
    assert headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert headers["content-disposition"] == "attachment"
    for bad in ("", "HEAD:a.png", "0" * 40):
        assert shell.page.request.get(f"{address.partition('?')[0]}?blob={bad}").status == 422
    lines = address.replace("/image?blob=", "/lines?first=1&last=9&shift=0&new=")
    for bad in ("", "&start=0&end=1", "&start=2&end=1", "&start=1&end=1001", "&start=x&end=1"):
        assert "between 1 and 1000 lines" in shell.page.request.get(lines + bad).text()
