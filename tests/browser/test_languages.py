from playwright.sync_api import expect

from tests.languages.catalogues import said_in
from tests.support.model_api.model_script import Text, ToolUse, steps


def test_two_readers_follow_one_chat_in_two_languages_and_one_switches(site, open_shell):
    site.parts["touch"] = steps(ToolUse("Bash", {"command": "touch made.txt"}), Text("Touched."))
    chat = site.new_chat(permission_mode="ask")
    readers = {"fr": open_shell(chat, locale="fr-CA"), "ja": open_shell(chat, locale="ja-JP")}
    site.post(f"/chats/{chat}/messages", text="touch")
    for language, shell in readers.items():  # all of this came over the socket
        expect(shell.button(said_in(language, "Allow"))).to_be_visible()
        expect(shell.sidebar).to_contain_text(said_in(language, "approve"))
    site.post(f"/chats/{chat}/stop")
    for language, shell in readers.items():  # and the worker wrote this
        expect(shell.log.locator(".turn")).to_contain_text(said_in(language, "Stopped"))

    shell = readers["fr"]
    other = shell.another_tab()
    shell.page.get_by_role("textbox").first.fill("Un brouillon")
    shell.button(said_in("fr", "Settings")).click()
    shell.page.get_by_label(said_in("fr", "Language")).select_option(label="한국어")
    shell.button(said_in("fr", "Switch")).click()
    for tab in (shell, other):
        expect(tab.page.locator("html")).to_have_attribute("lang", "ko")
        expect(tab.log.locator(".turn")).to_contain_text(said_in("ko", "Stopped"))
    expect(shell.page.get_by_role("textbox").first).to_have_value("Un brouillon")
