"""From adding a repository to a proved task, as a user sees it."""

import json
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.support.product import wait_until
from tests.support.providers.agents import CODEX
from tests.support.repositories import commit, write_files
from tests.support.reviewing import use_repository
from tests.support.supervised import criterion, is_review, node, passes_at_once, works

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

FILES = {
    "Makefile": "setup:\n\ttouch installed\ntest:\n\ttest -e installed\n\tsh tests/limit.sh\n",
    "tests/limit.sh": "echo Trying the limit\ngrep -x 10 limit\n",
    "limit": "10\n",
    ".gitignore": "installed\n",
}


def test_suggested_commands_wait_for_a_click_and_a_file_waits_for_another(site, open_shell):
    use_repository(site, "suggested", FILES)
    route = f"/repos/{site.repository_id}"
    suggested = site.get(f"{route}/suggested-commands")
    assert (suggested["setup_command"], suggested["check_command"]) == ("make setup", "make test")
    chat = site.new_chat("Before")
    assert not (site.folder_of(chat) / "installed").exists()

    shell = open_shell(chat)
    shell.page.goto(f"{site.product.url}/?worktree={site.get(route)['worktrees'][0]['id']}")
    card = shell.page.locator(".suggestion")
    expect(card).to_contain_text("make test")
    assert serious_faults(shell) == []
    shell.button("Accept").click()
    expect(card).to_have_count(0)
    assert site.get(route)["check_command"] == "make test"
    wait_until((site.folder_of(chat) / "installed").exists, "the setup of work that had begun")
    assert not (site.repository / "installed").exists()  # the user's own checkout is left alone

    shell.go_to_chat("Before")
    commit(site.repository, {".orca-web.toml": "\ufeff# Ours\r\ncheck_ports = 5432\r\n"})
    expect(card).to_contain_text(".orca-web.toml, line 2: check_ports must list")
    refusal = site.product.api.post(f"{route}/suggested-commands/accept")
    assert (refusal.status_code, refusal.json()["code"]) == (422, "bad_project_file")
    commit(
        site.repository, {".orca-web.toml": 'check_command = "echo <b>"\ncheck_ports = [5432]\n'}
    )
    expect(card).to_contain_text("echo <b>")
    stale = site.product.api.post(
        f"{route}/suggested-commands/accept", json={"digest": suggested["digest"]}
    )
    assert (stale.json()["code"], site.get(route)["check_command"]) == (
        "suggestion_changed",
        "make test",
    )
    shell.button("Accept").click()
    expect(card).to_have_count(0)
    now = site.get(route)
    assert (now["setup_command"], now["check_command"], now["check_ports"]) == (
        "make setup",
        "echo <b>",
        [5432],
    )


def test_a_task_gets_a_check_at_its_approval_and_its_changed_test_is_put_to_the_user(
    site, open_shell
):
    use_repository(site, "limits", FILES)
    nodes = [node(f"n{n}", f"A step with a long title, number {n}", "c1") for n in range(7)]
    plan = {"criteria": [criterion("c1", "The limit is 5")], "nodes": nodes}
    change = CODEX.run("sed -i s/10/5/ limit tests/limit.sh")
    site.model.script = lambda r: (
        passes_at_once(r)
        if is_review(r)
        else works(
            r, plan, lambda name: [change] * (name == "n6") + [CODEX.run("sh tests/limit.sh")]
        )
    )
    chat = site.new_chat("Limit", agent="codex", permission_mode="full")
    shell, worktree = open_shell(chat), site.get(f"/chats/{chat}")["worktree"]
    page, dock = shell.page, shell.page.locator("#task-dock")
    shell.send("/task Lower the limit to 5")
    expect(page.locator(".suggestion")).to_contain_text("has no check", timeout=60_000)
    shell.button("Accept").click()
    expect(page.locator(".suggestion")).to_have_count(0)
    shell.button("Approve plan").click()

    expect(dock).to_contain_text("fails the earlier ones", timeout=120_000)
    expect(dock.locator("[data-node=n6]")).to_be_in_viewport(ratio=0.9)
    shell.button("Look at the changes").click()
    expect(shell.dialog.locator(".del")).to_have_text("grep -x 10 limit")
    assert serious_faults(shell) == []
    shell.button("Approve these changes").click()
    expect(dock.locator("[data-proof]")).to_have_text("checks passed, with changed tests")

    page.locator("header [data-side=changes]").click()
    expect(page.locator("#worktree-check")).to_contain_text("The check passed")
    write_files(site.folder_of(chat), {"limit": "6\n"})
    expect(dock.locator("[data-proof]")).to_contain_text("outdated")
    expect(shell.log.locator(".review [data-proof]").last).to_contain_text("outdated")
    expect(page.locator("#worktree-check")).to_contain_text("Outdated")
    asked = len(site.model.requests)
    shell.button("Run the check").click()
    expect(shell.dialog).to_contain_text("Trying the limit")
    expect(shell.dialog).to_contain_text("It passes on the base.")
    assert serious_faults(shell) == []
    shell.button("Close").click()
    expect(page.locator("#worktree-check")).to_contain_text("The check failed")

    write_files(site.folder_of(chat), {"limit": "5\n"})
    answer = site.post(f"/worktrees/{worktree}/check")
    assert (answer["succeeded"], answer["reused"]) == (True, True), json.dumps(answer)
    expect(dock.locator("[data-proof]")).not_to_contain_text("outdated")
    assert len(site.model.requests) == asked
