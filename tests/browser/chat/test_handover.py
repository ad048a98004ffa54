"""Work that comes from a terminal, or goes back to one."""

import subprocess

from playwright.sync_api import expect

from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment


def test_a_conversation_is_imported_and_shows_its_way_back(site, open_shell):
    subprocess.run(
        [CLAUDE_PROGRAM, "--print", "Begun in a terminal"],
        cwd=site.repository,
        env=claude_environment(site.product.folder / "home", site.model.url),
        stdin=subprocess.DEVNULL,
        check=True,
    )
    [found] = site.get(f"/repos/{site.repository_id}/conversations")["conversations"]
    shell = open_shell()
    shell.button("Configure shop").click()
    shell.button("Import a conversation…").click()
    expect(shell.dialog.get_by_label("Begun in a terminal")).to_be_checked()
    shell.button("Import").click()
    shell.wait_for_answer("Begun in a terminal")

    shell.button("Chat menu").click()
    shell.button("Continue in a terminal…").click()
    expect(shell.dialog.locator("code")).to_contain_text(f"--resume {found['id']}")
