from playwright.sync_api import expect

from tests.support.model_api.model_script import Text


def test_a_command_is_run_from_the_composer_and_follows_a_fork_and_a_rewind(
    site, shell, monkeypatch
):
    def times_told():
        return "".join(site.model.requests[-1].user_texts).count("42nd")

    monkeypatch.setattr(site.model, "script", lambda r: Text(f"Re {r.last_user_text.split()[-1]}"))
    chat, card = shell.chat_id, shell.log.locator(".shell-command")
    shell.composer.fill("!echo $((6*7))nd; exit 2")
    shell.button("Run").click()
    expect(card).to_contain_text("exit 2 owner Goes with your next message")
    expect(card.locator(".tail")).to_have_text("42nd")
    expect(shell.log.locator(".mine")).to_have_count(0)
    shell.composer.press("ArrowUp")
    expect(shell.composer).to_have_value("!echo $((6*7))nd; exit 2")

    site.converse(chat, "!first")
    expect(card).to_contain_text("Sent to the agent")
    expect(shell.log.locator(".bubble")).to_have_text("!first")
    assert times_told() == 1

    fork = site.post(f"/chats/{chat}/fork")["chat"]
    site.converse(fork, "forked")
    assert times_told() == 1

    shell.composer.fill("")
    shell.log.locator(".mine").hover()
    shell.button("Rewind to here").click()
    shell.dialog.get_by_role("button", name="Rewind").click()
    expect(card).to_contain_text("Goes with your next message")
    expect(shell.composer).to_have_value(" !first")
    shell.button("Send").click()
    shell.wait_for_answer("Re !first")
    assert times_told() == 1
    expect(card).to_have_count(1)
