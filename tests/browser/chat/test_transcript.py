"""How an agent's work reads, and that nothing moves under the reader."""

import re

from playwright.sync_api import expect

from tests.benchmarks.seeding import add_answers
from tests.support.images import png
from tests.support.model_api.model_script import HttpError, Pause, Text, Thinking, ToolUse, steps

READ = ToolUse("Read", {"file_path": "README.md"})
PARAGRAPHS = [f"Paragraph {number}.\n\n" for number in range(80)]


def top_of(locator):
    return locator.bounding_box()["y"]


def test_each_kind_of_step_has_its_own_form_in_one_fold(site, open_shell):
    chat = site.new_chat(permission_mode="edits")
    (site.folder_of(chat) / "logo.png").write_bytes(png())
    todos = [
        {"content": "Look", "status": "completed", "activeForm": "Looking"},
        {"content": "Mend", "status": "in_progress", "activeForm": "Mending"},
    ]
    site.parts["scout"] = steps(READ, Text("Scout's report."))
    site.parts["work"] = steps(
        ToolUse("TodoWrite", {"todos": todos}),
        ToolUse("Read", {"file_path": "logo.png"}),
        ToolUse("Agent", {"description": "Scout", "prompt": "scout", "run_in_background": False}),
        ToolUse("Bash", {"command": r"printf '\033[31mbroken\033[0m\n'; ls missing"}),
        ToolUse("Write", {"file_path": "new.txt", "content": "one\ntwo\n"}),
        Text("All done."),
    )
    shell = open_shell(chat)
    shell.send("work")
    shell.wait_for_answer("All done.")

    fold = shell.log.locator(".fold")
    expect(fold).not_to_have_attribute("open", "")
    summary = fold.locator("> summary")
    expect(summary).to_contain_text("read 1 file, used 1 subagent, ran 1 command, edited 1 file")
    expect(summary.get_by_text("1 failed")).to_be_visible()
    summary.click()
    expect(fold.get_by_role("checkbox", name="Look")).to_be_checked()
    expect(fold.get_by_role("checkbox", name="Mend")).not_to_be_checked()
    expect(fold.get_by_role("img", name="logo.png")).to_have_js_property("naturalWidth", 8)
    expect(fold.locator(".tool .steps")).to_contain_text(re.compile("README.md.*report", re.S))
    expect(fold.get_by_text(re.compile(r"^exit \d$"))).to_be_visible()
    expect(fold.locator(".ansi-red")).to_have_text("broken")
    expect(fold.locator(".diff .add")).to_have_text(["one", "two"])
    expect(shell.log.locator(".turn")).to_contain_text(re.compile(r"\d s\s+\d+ tokens in"))
    expect(shell.page.locator("#view > header")).to_contain_text("+2")


def test_a_fold_follows_the_work_until_the_user_chooses(site, shell):
    first, second = Pause(), Pause()
    site.parts["think"] = steps([Thinking("Hm. ", first, "So. ", second), READ], Text("Thought."))
    fold = shell.log.locator(".fold")
    shell.send("think")
    expect(fold.get_by_text("Hm.")).to_be_visible()

    fold.locator("> summary").click()
    first.release()
    expect(fold).to_contain_text("So.")
    shell.page.reload()
    expect(fold).to_contain_text("So.")
    expect(fold).to_have_js_property("open", False)

    second.release()
    shell.wait_for_answer("Thought.")
    fold.locator("> summary").click()
    shell.page.reload()
    expect(fold).to_have_js_property("open", True)


def test_a_fold_that_the_user_closed_stays_closed_at_the_next_step(site, shell):
    thinking = Pause()
    asks = ToolUse("Bash", {"command": "git init other"})
    site.parts["think, then ask"] = steps([Thinking("Hm. ", thinking), asks], Text("Done."))
    shell.send("think, then ask")
    fold = shell.log.locator(".fold")
    fold.locator("> summary").click()
    thinking.release()
    expect(shell.button("Allow")).to_be_visible()
    expect(fold).to_have_js_property("open", False)


def test_a_closed_fold_stays_closed_where_it_outgrows_its_block(site, shell):
    thinking, last = Pause(), Pause()
    many = [Thinking("Hm. ", thinking), *[READ] * 41]
    site.parts["read on"] = steps(many, Thinking("Nearly. ", last))
    shell.send("read on")
    folds = shell.log.locator(".fold")
    folds.locator("> summary").click()
    thinking.release()
    expect(folds.nth(1)).to_contain_text("Nearly.")
    expect(shell.log.locator(".fold[open]")).to_have_count(0)
    last.release()


def test_a_setting_hides_reasoning(site, shell):
    site.parts["muse"] = steps([Thinking("Private musing."), Text("Public answer.")])
    shell.send("muse")
    shell.wait_for_answer("Public answer.")
    expect(shell.log.get_by_text("Reasoning")).to_be_visible()
    shell.button("Settings").click()
    shell.page.get_by_label("Hide the agents' reasoning").check()
    shell.page.reload()
    expect(shell.log.get_by_text("Public answer.")).to_be_visible()
    expect(shell.log.get_by_text("Reasoning")).to_be_hidden()


def test_streaming_keeps_a_selection_and_code_can_be_copied(site, open_shell):
    midway = Pause()
    site.parts["code"] = steps(Text("Select me", midway, " and on.\n\n```py\nreturn 1\n```\n"))
    shell = open_shell(site.new_chat(), permissions=["clipboard-read", "clipboard-write"])
    shell.send("code")
    shell.log.get_by_text("Select me").dblclick(position={"x": 10, "y": 10})
    midway.release()
    shell.wait_for_answer("return 1")
    assert shell.page.evaluate("getSelection().toString()") == "Select"
    expect(shell.log.locator(".code .k")).to_have_text("return")
    shell.button("Copy").click()
    expect(shell.button("Copied")).to_be_visible()
    assert shell.page.evaluate("navigator.clipboard.readText()") == "return 1\n"


def test_the_view_follows_only_from_the_bottom_and_each_chat_keeps_its_place(site, open_shell):
    midway = Pause()
    site.parts["essay"] = steps(Text(*PARAGRAPHS[:50], midway, *PARAGRAPHS[50:], delay=0.005))
    site.new_chat("Elsewhere")
    shell = open_shell(site.new_chat("Essay"))
    shell.send("essay")
    expect(shell.log.get_by_text("Paragraph 49.")).to_be_in_viewport()
    jump = shell.page.get_by_role("button", name="Jump to latest")
    expect(jump).to_be_hidden()

    reading = shell.log.get_by_text("Paragraph 10.")
    reading.evaluate("paragraph => paragraph.scrollIntoView()")
    expect(jump).to_be_visible()
    place = top_of(reading)
    midway.release()
    shell.wait_for_answer("Paragraph 79.")
    assert top_of(reading) == place
    shell.go_to_chat("Elsewhere")
    shell.go_to_chat("Essay")
    assert abs(top_of(reading) - place) <= 1
    shell.page.reload()
    expect(reading).to_be_in_viewport()

    jump.click()
    expect(shell.log.get_by_text("Paragraph 79.")).to_be_in_viewport()


def test_long_answers_load_as_the_reader_comes_to_them_and_keep_the_place(site, open_shell):
    answers = [[f"Answer {n}, {paragraph * 20}" for paragraph in PARAGRAPHS] for n in range(4)]
    site.new_chat("Aside")
    chat = site.new_chat("Long")
    texts = ["\n\n".join(each.replace("\n", "") for each in answer) for answer in answers]
    add_answers(site.product, chat, texts, indexed=True)
    shell = open_shell(chat)
    expect(shell.log.get_by_text("Answer 3, Paragraph 79.")).to_be_in_viewport()
    reading = shell.log.get_by_text("Answer 1, Paragraph 75.")
    expect(shell.log.locator(".answer")).to_have_count(1)

    shell.log.evaluate("log => log.scrollTo(0, 0)")
    reading.evaluate("paragraph => paragraph.scrollIntoView()")
    expect(shell.page.get_by_role("button", name="Jump to latest")).to_be_visible()
    expect(reading).to_be_in_viewport()
    place = top_of(reading)
    shell.go_to_chat("Aside")
    shell.go_to_chat("Long")
    expect(reading).to_be_in_viewport()
    assert abs(top_of(reading) - place) <= 1


def test_earlier_items_load_on_scroll_and_neither_they_nor_a_fold_move_the_reader(site, open_shell):
    tall = ([Text(f"Step {n}.\n\nOne.\n\nTwo."), READ] for n in range(30))
    site.parts["many"] = steps(*tall, Text("The end."))
    chat = site.new_chat()
    site.converse(chat, "many")
    held = []
    shell = open_shell(
        chat, lambda page: page.route("**/earlier/*", lambda route: held.append(route))
    )
    expect(shell.log.get_by_text("The end.")).to_be_in_viewport()
    expect(shell.log.get_by_text("Step 5.")).to_have_count(0)

    last_fold = shell.log.locator(".fold > summary").last
    place = top_of(last_fold)
    last_fold.click()
    expect(shell.log.locator(".tool").last).to_be_visible()
    assert top_of(last_fold) == place

    with shell.page.expect_request("**/earlier/*"):
        shell.log.evaluate("log => log.scrollTo(0, 0)")
    reading = shell.log.get_by_text("Step 25.")
    place = top_of(reading)
    held[0].continue_()
    expect(shell.log.get_by_text("Step 5.")).to_have_count(1)
    assert abs(top_of(reading) - place) <= 1


def test_a_message_can_open_its_delivery_history(site, open_shell):
    chat = site.new_chat()
    site.converse(chat, "hello")  # before the page is open, which would start the agent early
    shell = open_shell(chat)
    shell.log.get_by_text("Delivered").click()
    history = shell.log.locator(".history")
    expect(history.locator("dt")).to_have_text(
        ["Accepted", "Waiting for a start", "Written", "Acknowledged"]
    )
    expect(history.locator("dd").last).to_have_text(re.compile(r"\d:\d\d:\d\d"))


def test_a_providers_retries_show_as_they_happen(site, open_shell):
    chat = site.new_chat()
    settings = site.folder_of(chat) / ".claude" / "settings.json"
    settings.parent.mkdir()
    settings.write_text('{"env": {"CLAUDE_CODE_MAX_RETRIES": "2"}}')
    recovered = Pause()
    replies = iter([HttpError(429, "Slow down"), Text(recovered, "Back.")])
    site.parts["busy"] = lambda request: next(replies)
    shell = open_shell(chat)
    shell.send("busy")
    expect(shell.log).to_contain_text("The API answered 429. Retry 1 of 2")
    recovered.release()
    shell.wait_for_answer("Back.")
