"""Work that comes from a terminal, goes back to one, or leaves as a pull request."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment
from tests.support.repositories import commit, git, make_repository, write_script
from tests.support.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handover")
    gh = write_script(folder / "bin" / "gh", f"cat > {folder}/described; echo https://x.test/1")
    with ScriptedModel() as model:
        settings = claude_settings(folder, model)
        settings["PATH"] = f"{gh.parent}{os.pathsep}{settings['PATH']}"
        with Product(folder, settings) as product:
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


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
    shell.button("Setup and import for shop").click()
    shell.button("Import a conversation…").click()
    expect(shell.dialog.get_by_label("Begun in a terminal")).to_be_checked()
    shell.button("Import").click()
    shell.wait_for_answer("Begun in a terminal")

    shell.button("Chat menu").click()
    shell.button("Continue in a terminal…").click()
    expect(shell.dialog.locator("code")).to_contain_text(f"--resume {found['id']}")


def test_a_pull_request_pushes_the_branch_and_links_to_it(site, shell, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    git(site.repository, "remote", "add", "origin", tmp_path / "remote.git")
    folder = site.folder_of(shell.chat_id)
    tip = commit(folder, {"a": "1"})
    shell.page.locator("header").get_by_role("button", name="Changes").click()
    shell.button("Worktree menu").click()
    shell.button("Open a pull request…").click()
    shell.dialog.get_by_label("Title").fill("Add a file")
    shell.dialog.get_by_label("Description").fill("It was missing.")
    shell.button("Push and open").click()
    expect(shell.dialog.get_by_role("link")).to_have_attribute("href", "https://x.test/1")
    assert git(tmp_path / "remote.git", "rev-parse", folder.name) == tip
    assert (site.product.folder / "described").read_text() == "It was missing."
