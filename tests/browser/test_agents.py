from playwright.sync_api import expect

from tests.support.model_api.model_script import Pause, Text, steps
from tests.support.providers.agents import CODEX, DUMMY_KEY, OPENCODE
from tests.support.races import stop_clock


def test_three_agents_stream_side_by_side(site, open_shell, tmp_path):
    for agent in (CODEX, OPENCODE):
        profile = agent.profile(tmp_path / agent.name, site.model.url)
        site.product.api.patch(f"/agents/{agent.name}", json=profile).raise_for_status()
    first = open_shell()
    tabs = {"Claude": first, "Codex": first.another_tab(), "OpenCode": first.another_tab()}
    pause = Pause()
    for label, tab in tabs.items():
        site.parts[f"Hello, {label}"] = steps(Text(f"This is {label}", pause, ", at work."))
        tab.page.get_by_label("Agent", exact=True).select_option(label=label)
        tab.start_chat(f"Hello, {label}")

    for label, tab in tabs.items():
        expect(tab.log.locator(".answer")).to_have_text(f"This is {label}", timeout=90_000)
        expect(tab.page.locator("header .place")).to_contain_text(label)
    expect(first.sidebar.locator("a.chat[data-mark=working]")).to_have_count(3)
    for label, tab in tabs.items():
        tab.send("And then?")
        expect(tab.page.locator(".queue")).to_contain_text("Queued")
        expect(tab.button("Send now")).to_have_count(0 if label == "OpenCode" else 1)
        tab.button("Withdraw").click()
        expect(tab.composer).to_have_value("And then?")
    pause.release()
    for label, tab in tabs.items():
        tab.wait_for_answer(f"This is {label}, at work.")

    first.page.get_by_role("link", name="New chat").click()
    models = first.page.get_by_role("combobox", name="Model")
    for label, model in [("OpenCode", "scripted/two"), ("Claude", "Haiku")]:
        first.page.get_by_label("Agent", exact=True).select_option(label=label)
        expect(models).to_contain_text(model)


def test_a_profile_is_added_signed_in_used_and_removed(site, open_shell, tmp_path):
    def lines(**how):
        environment = CODEX.environment(tmp_path, site.model.url, **how)
        return "\n".join(f"export {name}='{value}'" for name, value in environment.items())

    shell = open_shell()
    shell.composer.fill("Who are you?")
    shell.button("Settings").click()
    shell.dialog.get_by_role("button", name="Agents").click()
    rows = shell.dialog.get_by_role("listitem")
    expect(rows.first).to_contain_text("Claude is installed and signed in.")
    expect(rows.filter(has_text="Gemini CLI")).to_contain_text("npm install -g @google/gemini-cli")

    shell.button("+ Add agent").click()
    shell.dialog.get_by_label("Name").fill("Codex at work")
    shell.dialog.get_by_label("Protocol").select_option("codex")
    shell.dialog.get_by_label("Command").fill(str(CODEX.program))
    variables = shell.dialog.get_by_label("Environment")
    variables.fill(DUMMY_KEY)
    shell.button("Save").click()
    expect(shell.dialog.get_by_role("alert")).to_contain_text("Line 1 of the environment")
    expect(variables).to_have_value(DUMMY_KEY)
    variables.fill(lines(signed_in=False))
    shell.button("Save").click()
    expect(rows.last).to_contain_text("not signed in. Sign Codex at work in")

    shell.button("Edit Codex at work").click()
    variables.fill(lines())
    shell.button("Save").click()
    expect(rows.last).to_contain_text("Codex at work is installed and signed in.")
    shell.button("Close").click()
    shell.settled()
    shell.page.get_by_label("Agent", exact=True).select_option(label="Codex at work")
    expect(shell.page.locator(".chosen-agent")).to_contain_text("Codex at work is installed")
    shell.submit_and_open()
    shell.wait_for_answer("You said: Who are you?")

    shell.page.keyboard.press("Control+k")
    shell.page.get_by_role("option", name="Agents").click()
    shell.button("Edit Codex at work").click()
    expect(variables).to_contain_text("SCRIPTED_KEY=••••••")
    assert DUMMY_KEY not in shell.page.content() + site.product.output
    shell.page.once("dialog", lambda question: question.accept())
    shell.button("Remove").click()
    expect(rows).to_have_count(5)


def test_a_form_has_its_focus_at_once_and_so_cannot_take_it_later(open_shell):
    shell = open_shell(None, stop_clock)
    shell.button("Agents").click()
    shell.button("Edit Codex").click()
    arguments = shell.dialog.get_by_label("Arguments")
    arguments.focus()
    shell.page.clock.run_for(100)
    expect(arguments).to_be_focused()


def test_the_form_can_be_saved_on_a_short_screen(open_shell):
    shell = open_shell(viewport={"width": 1280, "height": 560})
    shell.button("Agents").click()
    shell.button("+ Add agent").click()
    shell.dialog.get_by_label("Name").fill("Codex")
    shell.page.keyboard.press("Enter")
    expect(shell.dialog.get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    shell.button("Save").focus()
    expect(shell.button("Save")).to_be_in_viewport(ratio=0.9)
