"""What the user sees, and can do, when the agent hangs, dies or forgets."""

import json
import os
import shutil
import signal

from playwright.sync_api import expect

from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.product import wait_until


def provider_pid(site, chat):
    return wait_until(lambda: site.get(f"/chats/{chat}")["pid"], "a provider")


def make_start_hang(site, chat):
    settings = site.folder_of(chat) / ".claude" / "settings.json"
    settings.parent.mkdir()
    hook = {"hooks": [{"type": "command", "command": "sleep 300"}]}
    settings.write_text(json.dumps({"hooks": {"SessionStart": [hook]}}))
    return settings


def test_a_slow_start_says_so_and_stop_gives_the_held_messages_back(site, open_shell):
    chat = site.new_chat()
    make_start_hang(site, chat)
    shell = open_shell(chat)
    shell.send("one")
    shell.send("two")
    expect(shell.log).to_contain_text("Claude is starting. Messages will wait until it is ready.")
    expect(shell.log.get_by_text("Still starting after")).to_be_visible()
    shell.button("Stop").click()
    expect(shell.composer).to_have_value("one\n\ntwo")
    expect(shell.log.locator(".mine.withdrawn")).to_have_count(2)
    expect(shell.log).not_to_contain_text("is starting")


def test_a_failed_start_marks_the_message_not_sent_with_the_cause_beside_retry(site, open_shell):
    chat = site.new_chat("Doomed")
    hanging = make_start_hang(site, chat)
    shell = open_shell(chat)
    shell.send("hello")
    expect(shell.button("Withdraw")).to_be_visible()
    os.kill(provider_pid(site, chat), signal.SIGKILL)
    expect(shell.log.locator(".mine")).to_contain_text("Not sent")
    expect(shell.log.locator(".problem")).to_contain_text("could not start: killed by SIGKILL")
    expect(shell.sidebar.locator(f"#needs-{chat}")).to_contain_text("not sent")

    hanging.unlink()
    shell.button("Retry").dblclick()
    shell.wait_for_answer("You said: hello")
    assert site.texts(chat) == ["hello", "hello"]


def test_a_killed_turn_keeps_its_partial_answer_and_can_be_continued(site, shell):
    site.parts["essay"] = steps(Text("The first half", Pause()))
    shell.send("essay")
    expect(shell.log.locator(".answer")).to_have_text("The first half")
    os.kill(provider_pid(site, shell.chat_id), signal.SIGKILL)
    expect(shell.log.locator(".problem")).to_contain_text("Claude exited unexpectedly")
    expect(shell.page.locator("#chat-status")).to_have_text("Interrupted")
    shell.page.reload()
    expect(shell.log.locator(".answer")).to_have_text("The first half")
    expect(shell.log).to_contain_text("The agent may not remember your last message")
    expect(shell.button("Send again")).to_be_visible()
    shell.button("Continue").click()
    shell.wait_for_answer("You said: You were interrupted.")


def test_a_message_that_a_killed_worker_had_written_is_unconfirmed_until_the_user_decides(
    site, shell
):
    shell.send("warm up")
    shell.wait_for_answer("You said: warm up")
    os.kill(provider_pid(site, shell.chat_id), signal.SIGSTOP)
    shell.send("in doubt")
    expect(shell.log.locator(".mine.sending")).to_contain_text("in doubt")
    os.kill(site.product.pids().worker, signal.SIGKILL)
    expect(shell.log.locator(".mine.unconfirmed")).to_contain_text("may or may not have this")
    expect(shell.button("Dismiss")).to_be_visible()
    assert site.model.requests[-1].last_user_text == "warm up"
    shell.button("Send again").click()
    shell.wait_for_answer("You said: in doubt")


def test_a_conversation_that_the_agent_has_lost_offers_a_new_chat(site, open_shell):
    chat = site.new_chat()
    site.converse(chat, "remember this")
    os.kill(provider_pid(site, chat), signal.SIGKILL)
    wait_until(lambda: not site.get(f"/chats/{chat}")["pid"], "the lease's release")
    for folder in ("projects", "orca-web"):  # Claude's transcript, and our link to it
        shutil.rmtree(site.product.folder / "home" / ".claude" / folder)
    shell = open_shell(chat)
    shell.composer.fill("Do you")
    expect(shell.log).to_contain_text("Claude no longer has this conversation")
    shell.log.get_by_role("link", name="Start a new chat").click()
    chosen = shell.page.get_by_label("Worktree", exact=True).locator(":checked")
    expect(chosen).to_contain_text(site.folder_of(chat).name)
