"""Approvals, questions and plans."""

import pytest
from playwright.sync_api import expect

from tests.demo import story
from tests.support.chats import Chat
from tests.support.model_api.model_script import Text, ToolUse, steps

TOUCH = ToolUse("Bash", {"command": "touch made.txt && git add -A"})


def report(request):
    return Text(f"Result: {request.tool_results[-1].text}")


def then_report(call):
    return lambda request: report(request) if request.tool_results else call


@pytest.mark.firefox
def test_an_approval_outlasts_a_reload_and_one_tab_settles_it_in_all(site, shell):
    site.parts["touch"] = steps(TOUCH, Text("Touched."))
    shell.send("touch")
    expect(shell.log.locator(".request pre")).to_have_text("touch made.txt && git add -A")
    shell.page.reload()
    other = shell.another_tab()
    other.button("Allow").click()
    shell.wait_for_answer("Touched.")
    expect(shell.button("Allow")).to_have_count(0)
    assert (site.folder_of(shell.chat_id) / "made.txt").exists()


def test_a_chat_opens_at_a_new_request_and_no_key_allows_one_out_of_sight(site, shell):
    site.parts["talk, then touch"] = steps([Text("Line\n\n" * 100), TOUCH], Text("Touched."))
    elsewhere = Chat(site, "Elsewhere")
    site.converse(chat := shell.chat_id, "\n".join(["A long start"] * 15))
    site.converse(chat, "\n\n".join(["And more"] * 40))
    shell.wait_for_answer("And more")
    shell.log.evaluate("log => log.scrollTo(0, 0)")
    elsewhere.visit(shell)
    site.post(f"/chats/{chat}/messages", text="talk, then touch")
    shell.page.locator(f"#needs-you a[href$='{chat}']").click()
    allow, jump = shell.button("Allow"), shell.page.locator("[data-jump]")
    expect(allow).to_be_in_viewport()
    shell.log.evaluate("log => log.scrollTo(0, 0)")
    expect(jump).to_be_visible()
    shell.page.keyboard.press("Control+Shift+Enter")
    expect(allow).to_be_in_viewport()
    assert len(site.get(f"/chats/{shell.chat_id}/requests")["requests"]) == 1
    shell.page.keyboard.press("Control+Shift+Enter")
    shell.wait_for_answer("Touched.")


def test_enter_in_the_note_denies_and_tells_the_agent_why(site, shell):
    site.parts["touch, and report"] = then_report(TOUCH)
    shell.send("touch, and report")
    note = shell.page.get_by_label("What to do instead")
    note.press("Enter")  # empty, so it must decide nothing
    note.fill("use the Makefile")
    note.press("Enter")
    shell.wait_for_answer("use the Makefile")
    expect(shell.log.locator(".run > .bubble")).to_have_text("use the Makefile")
    assert not (site.folder_of(shell.chat_id) / "made.txt").exists()


def test_a_note_goes_with_allow(site, shell):
    site.parts["touch"] = steps(TOUCH, Text("Touched."))
    site.parts["I approved that, with this note: only this once"] = steps(Text("Just once."))
    shell.send("touch")
    shell.page.get_by_label("A note").fill("only this once")
    shell.button("Allow").click()
    shell.wait_for_answer("Just once.")
    assert (site.folder_of(shell.chat_id) / "made.txt").exists()


def test_all_that_always_allow_grants_is_in_sight_on_a_phone(site, shell):
    name = "a_very_long_name_" * 6
    site.parts["make"] = steps(ToolUse("Bash", {"command": f"mkdir {name} && git add -A"}))
    shell.send("make")
    grants = shell.log.locator(".request .grants li")
    expect(grants).to_contain_text([f"“mkdir {name}”", "“git add *”"])
    shell.page.set_viewport_size({"width": 390, "height": 844})
    for grant in grants.all():
        expect(grant).to_be_in_viewport(ratio=1)
        assert grant.evaluate("line => line.scrollWidth <= line.clientWidth")


def test_a_question_needs_an_answer_and_passes_it_on(site, shell):
    site.parts["ask"] = then_report(ToolUse("AskUserQuestion", {"questions": [story.QUESTION]}))
    shell.send("ask")
    shell.button("Answer").click()
    expect(shell.page.get_by_role("alert")).to_contain_text("has no answer")
    shell.page.get_by_label("In memory").check()
    shell.page.get_by_label("Another answer").fill("On paper")
    expect(shell.page.get_by_label("In memory")).not_to_be_checked()
    shell.page.get_by_label("In Redis").check()
    shell.button("Answer").click()
    shell.wait_for_answer("In Redis")


def test_a_chat_that_was_opened_at_its_request_follows_what_comes_next(site, shell):
    site.parts["touch"] = steps(TOUCH, Text("A line.\n\n" * 60, "The end."))
    shell.send("touch")
    block = shell.log.locator("[data-block]:has(.request), .request[data-block]").last
    shell.page.goto(f"{shell.page.url}?at={block.get_attribute('data-block')}")
    expect(shell.page.locator(f"#chat-{shell.chat_id}")).to_have_attribute("aria-current", "page")
    shell.button("Allow").click()
    expect(shell.log.get_by_text("The end.")).to_be_in_viewport()


def test_approving_a_plan_moves_the_chat_on_to_accepting_edits(site, open_shell):
    site.parts["plan"] = story.plan
    shell = open_shell(site.new_chat(permission_mode="plan"))
    shell.send("plan")
    expect(shell.log.get_by_role("heading", name="Move to Postgres 17")).to_be_visible()
    shell.button("Approve plan").click()
    shell.wait_for_answer("Understood.")
    expect(shell.page.get_by_label("Permission mode")).to_have_value("edits")
    assert site.get(f"/chats/{shell.chat_id}")["saved_options"] == {"permission_mode": "edits"}


def test_stop_withdraws_an_open_approval(site, shell):
    site.parts["touch"] = steps(TOUCH, Text("Touched."))
    shell.send("touch")
    expect(shell.button("Allow")).to_be_visible()
    shell.button("Stop").click()
    shell.wait_for_status("idle")
    expect(shell.log).to_contain_text("Stopped")
    expect(shell.button("Allow")).to_have_count(0)
