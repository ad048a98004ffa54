"""What a new user does first, on a product of its own with the real Claude Code."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Shell
from tests.support.installs import install_from_git, install_from_wheel
from tests.support.model_api.model_script import Pause, Text, ToolUse, echo, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings
from tests.support.repositories import git, make_repository


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "my shop", {"greeting.txt": "Hello\n"})


@pytest.mark.parametrize("install", [install_from_wheel, install_from_git], ids=["wheel", "git"])
def test_from_the_printed_link_to_landed_work(install, browser, model, repository, tmp_path):
    midway = Pause()
    model.script = steps(
        ToolUse("Read", {"file_path": "greeting.txt"}),
        ToolUse("Edit", {"file_path": "greeting.txt", "old_string": "Hello", "new_string": "Ahoy"}),
        Text("The greeting ", midway, "is changed."),
    )
    (tmp_path / "install").mkdir()
    command = install(tmp_path / "install")
    with Product(tmp_path, claude_settings(tmp_path, model), command, first_start=True) as product:
        shell = Shell.open(browser, product.link)
        assert "token" not in shell.page.url
        shell.add_first_repository(repository)
        shell.make_worktree("Greet sailors")
        shell.start_chat("Change the greeting")

        expect(shell.log.locator(".request .diff .add")).to_have_text("Ahoy")
        [worktree] = (tmp_path / "worktrees").glob("*/*")
        assert (worktree / "greeting.txt").read_text() == "Hello\n"
        shell.button("Allow").click()

        expect(shell.log.locator(".answer")).to_have_text("The greeting")
        shell.wait_for_status("working")
        midway.release()
        shell.wait_for_answer("The greeting is changed.")
        assert (worktree / "greeting.txt").read_text() == "Ahoy\n"
        assert git(worktree, "branch", "--show-current") == "greet-sailors"
        assert (repository / "greeting.txt").read_text() == "Hello\n"

        shell.button("Land").click()
        shell.dialog.get_by_role("button", name="Land", exact=True).click()
        expect(shell.dialog).to_contain_text("Remove the worktree…")
        assert git(repository, "show", "main:greeting.txt") == "Ahoy"
        shell.close()

        french = Shell.open(browser, product.link, locale="fr-FR")
        expect(french.button("Paramètres")).to_be_visible()
        french.close()


def test_a_reload_and_a_restart_lose_nothing(browser, model, repository, tmp_path):
    midway = Pause()
    words = [f"word{number} " for number in range(60)]
    model.script = steps(Text(*words[:30], midway, *words[30:], delay=0.01))
    arguments = ["--no-browser", str(repository)]
    with Product(tmp_path, claude_settings(tmp_path, model), arguments=arguments) as product:
        shell = Shell.open(browser, product.link)
        answers = shell.log.locator(".answer")
        shell.start_chat("Remember the number 42")
        expect(answers).to_contain_text("word5 ")
        shell.page.reload()
        expect(answers).to_have_text(["".join(words[:30])])
        midway.release()
        shell.page.reload()
        shell.wait_for_answer("word59")
        expect(answers).to_have_text(["".join(words)])

        shell.composer.fill("Which number?")
        product.stop()
        expect(shell.page.get_by_text("The connection to Orca is lost")).to_be_visible()
        model.script = echo
        product.start()
        shell.page.reload()
        expect(answers).to_have_text(["".join(words)])
        shell.composer.press("Enter")
        shell.wait_for_answer("You said: Which number?")
        assert model.requests[-1].user_texts == ["Remember the number 42", "Which number?"]
        expect(shell.log.locator(".bubble")).to_have_text(model.requests[-1].user_texts)
        shell.close()


def test_signed_out_says_how_to_mend_it_and_retry_then_works(browser, model, repository, tmp_path):
    settings = claude_settings(tmp_path, model, signed_in=False) | {"BROWSER": "true"}
    with Product(tmp_path, settings, arguments=["--no-browser", str(repository)]) as product:
        shell = Shell.open(browser, product.link)
        shell.button("Sign Claude in").click()
        shell.button("Start the sign-in").click()
        frame = shell.dialog.frame_locator("iframe")
        screen = frame.locator(".xterm-rows")
        expect(screen).to_contain_text("Paste code here")
        shell.page.reload()
        shell.start_chat("Anyone there?")
        expect(shell.log).to_contain_text("Claude is not signed in")
        expect(shell.log).to_contain_text("orca-web login claude")
        expect(shell.sidebar.locator("#needs-you")).to_contain_text("sign in")

        shell.log.get_by_role("button", name="Sign Claude in").click()
        expect(screen).to_contain_text("Paste code here")  # it is the same one still
        # In place of the steps that need an account.
        claude_settings_file = tmp_path / "home" / ".claude" / "settings.json"
        claude_settings_file.write_text('{"env": {"ANTHROPIC_API_KEY": "dummy"}}')
        frame.get_by_label("Terminal input").press("Control+c")
        expect(shell.dialog).to_contain_text("Claude is installed and signed in.")
        shell.button("Done").click()
        expect(shell.dialog).to_be_hidden()
        shell.button("Retry").click()
        shell.wait_for_answer("You said:")
        assert "\n".join(model.requests[-1].user_texts).count("Anyone there?") == 1
        shell.close()


def test_a_wrong_folder_and_a_missing_agent_are_named_and_nothing_typed_is_lost(
    browser, repository, tmp_path
):
    with Product(tmp_path) as product:
        shell = Shell.open(browser, product.link)
        folder = shell.page.get_by_label("Folder")
        folder.fill(str(tmp_path / "my"))
        expect(shell.page.locator("datalist option")).to_have_attribute("value", f"{repository}/")
        shell.button("Add").click()
        expect(shell.page.get_by_role("alert")).to_contain_text(str(tmp_path / "my"))
        expect(folder).to_have_value(str(tmp_path / "my"))

        shell.add_first_repository(f'"{repository}/"')
        shell.start_chat("A long, careful prompt")
        expect(shell.log.locator(".mine.rejected")).to_contain_text("A long, careful prompt")
        expect(shell.log.locator(".problem")).to_contain_text("ORCA_CLAUDE_PATH")
        shell.log.locator(".problem").get_by_role("button", name="Retry").click()
        expect(shell.log.locator(".problem")).to_have_count(2)
        assert "Traceback" not in product.output
        shell.close()
