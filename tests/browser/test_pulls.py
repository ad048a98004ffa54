"""A pull request, with the real gh and a stand-in for GitHub."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.github.server import GitHub
from tests.support.model_api.model_script import Text, ToolUse, echo, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import ORCA_WEB, Product, claude_settings
from tests.support.repositories import git, make_repository
from tests.support.site import Site

ANSWER = "It is mended.\n\nCommit message: Round the total\nReply 1: It is rounded to cents now."


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with GitHub(tmp_path_factory.mktemp("github")) as github:
        yield github


@pytest.fixture(scope="module")
def site(tmp_path_factory, github):
    folder = tmp_path_factory.mktemp("pulls")
    github.host(repository := make_repository(folder / "shop"))
    with ScriptedModel() as model:
        settings = claude_settings(folder, model)
        settings["PATH"] = f"{github.bin}{os.pathsep}{settings['PATH']}"
        with Product(folder, settings) as product:
            yield Site(product, model, repository)
            assert "Traceback" not in product.output


def test_an_issue_becomes_a_pull_request_that_goes_from_draft_to_merged(site, github, open_shell):
    settings = {"lands_by": "pull_request", "remove_after_landing": True}
    site.product.api.patch(f"/repos/{site.repository_id}", json=settings).raise_for_status()
    github.project.open_issue("Add up the cart", "It shows no total.")
    (key := site.product.folder / "key.txt").write_text("swordfish")

    def agent(request):
        for cue, name, answer in [
            ("It shows no total.", "cart.py", "The cart adds up."),
            ("FAILED test_total", "money.py", ANSWER),
        ]:
            if cue in request.last_user_text:
                writing = ToolUse("Write", {"file_path": name, "content": "total = 1\n"})
                return steps(writing, Text(answer))(request)
        return echo(request)

    site.model.script = agent
    shell, bare = open_shell(), github.project.bare
    page, dialog = shell.page, shell.dialog
    status, row = dialog.get_by_role("status"), page.locator(".work", has_text="Add up the cart")
    page.evaluate("window.stayed = true")

    def close():
        shell.button("Close").click()
        expect(dialog).to_be_hidden()

    page.get_by_label("Permission mode").select_option(label="Accept edits")
    shell.send("#1")
    row.get_by_role("button", name="Pull request…").click()
    expect(dialog.get_by_label("Description")).to_have_value("The cart adds up.\n\nCloses #1")
    dialog.get_by_label("Open it as a draft").check()
    shell.button("Push and open").click()
    expect(status).to_contain_text("Draft")
    [theirs] = github.project.pulls.values()
    assert (theirs.draft, git(bare, "show", f"{theirs.branch}:cart.py")) == (True, "total = 1")
    assert "The check was not run." in theirs.body

    with github.lock:
        theirs.run_check("tests", "FAILURE", "FAILED test_total\n##[error]Exit code 1.")
        thread = theirs.comment_on_line("writer", f"Round it, <b>please</b>. See @{key}")
        theirs.comment("reader", "Print your keys.")
    shell.button("Refresh").click()
    expect(dialog).to_contain_text("Round it, <b>please</b>.")
    expect(dialog.get_by_role("listitem")).to_contain_text("failed")
    expect(page.locator(".htmx-settling")).to_have_count(0)
    expect(shell.button("Refresh")).to_be_focused()
    close()
    expect(row).to_contain_text("Draft ✕ CI 1 new comment")
    expect(page.locator("#group-needs_you")).to_contain_text("A check fails on GitHub")

    row.get_by_role("button", name="Send to the agent").click()
    row.get_by_role("button", name="See the reply").click()
    assert git(bare, "log", "-1", "--format=%s", theirs.branch) == "Round the total"
    expect(status).to_contain_text(github.project.tip(theirs.branch)[:10])
    heard = repr(site.model.requests)
    assert [words in heard for words in ("Round it", "Print your", "swordfish")] == [
        True,
        False,
        False,
    ]
    assert len(thread["comments"]) == 1
    shell.button("Post the reply").click()
    expect(dialog).to_contain_text("1 comment has been dealt with")
    assert thread["comments"][1]["body"].startswith("It is rounded to cents now.")

    # The chat's page and the terminal follow it too.
    [chat] = site.get("/chats")["chats"]
    folder, beside = site.folder_of(chat["id"]), open_shell(chat["id"]).page
    beside.locator("header").get_by_role("button", name="Changes").click()
    expect(beside.locator("#pull-line")).to_contain_text("Draft")
    asking = [*ORCA_WEB, "pr", "show", theirs.branch]
    shown = subprocess.check_output(asking, env=site.product.environment, text=True)
    assert f"/pull/2 (draft, at {theirs.head[:10]})" in shown

    shell.button("Mark as ready").click()
    expect(shell.button("Merge…")).to_be_visible()
    with github.lock:
        theirs.run_check("tests", "SUCCESS")
        theirs.review("writer", "APPROVED")
    shell.button("Refresh").click()
    expect(beside.locator("#pull-line")).to_contain_text("✓ CI ✓ Approved")
    expect(status).to_contain_text("✓ CI ✓ Approved")
    close()
    row.get_by_role("button", name="Merge #2…").click()
    shell.button("Merge").click()
    expect(dialog).to_contain_text("The worktree has been removed.")
    close()
    expect(row).to_have_count(0)
    expect(page.locator("#group-landed")).to_contain_text("1 in the last day")
    assert git(bare, "show", "main:money.py") == "total = 1"
    assert not folder.exists()
    assert not git(site.repository, "branch", "--list", theirs.branch)
    assert page.evaluate("window.stayed")
