"""Deleting in the whole product, with the real Claude Code."""

import sys
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.repositories import git, make_repository
from tests.support.reviewing import set_check_command
from tests.support.site import Site

# The index of words stores only what a word does not share with the one before it.
TAIL = "jxkvbwqzpf"
SECRET = f"zq{TAIL}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its worktrees, and so its copies of attachments, are inside the data folder."""
    folder = tmp_path_factory.mktemp("site")
    with ScriptedModel() as model:
        worktrees = {"ORCA_WORKTREES_DIR": str(folder / "data" / "worktrees")}
        with Product(folder, claude_settings(folder, model) | worktrees) as product:
            yield Site(product, model, make_repository(folder / "shop"))
            assert "Traceback" not in product.output


def files_with(word, folder):
    def has(path):
        try:
            return word in str(path) or word.encode() in path.read_bytes()
        except OSError:  # a folder, a socket, or a file that has just gone
            return False

    return {path.relative_to(folder).parts[0] for path in folder.rglob("*") if has(path)}


def name_of(process):
    with suppress(psutil.Error):
        return process.name()


def refs_and_worktrees(repository):
    return git(repository, "for-each-ref"), git(repository, "worktree", "list")


def test_a_deleted_chat_leaves_no_text_in_the_data_folder_or_the_browser(site, open_shell):
    folder, chat = site.product.folder, site.new_chat(f"About {SECRET}")
    file = {"file": (f"{SECRET}.txt", f"{SECRET}\n" * 5000)}
    upload = site.product.api.post("/attachments", files=file).json()["id"]
    site.converse(chat, f"Read {SECRET}", attachments=[upload])
    run = ToolUse("Bash", {"command": "echo" + f" {SECRET}" * 600})
    site.parts["run"] = steps(run, Text(f"It says {SECRET}."))
    site.converse(chat, "run")
    last = site.get(f"/chats/{chat}/messages")["messages"][-1]["id"]
    site.post(f"/messages/{last}/rewind", what="conversation")
    site.parts["hang"] = steps(Text(f"Still on {SECRET} ", Pause(), "Done."))
    shell = open_shell(chat)
    shell.send("hang")
    expect(shell.log).to_contain_text("Still on")
    site.post(f"/chats/{chat}/messages", text=f"Queued {SECRET}")
    other = shell.another_tab()
    other.composer.fill("Words from another tab")
    shell.composer.fill(f"Draft {SECRET}")
    assert site.get(f"/search?q={SECRET}")["hits"]
    assert files_with(TAIL, folder / "data") > {"worktrees"}
    [home] = [kept.parent for kept in folder.glob("home/**/orca-web")]
    assert "orca-web" in files_with(TAIL, home)
    pid = site.get(f"/chats/{chat}")["pid"]

    shell.run_in_palette("delete this")
    expect(shell.dialog).to_contain_text("Its agent is stopped")
    expect(shell.button("Cancel")).to_be_focused()
    shell.button("Delete").click()
    expect(shell.page).to_have_url(site.product.link.partition("/login")[0] + "/")

    assert site.product.api.get(f"/chats/{chat}").status_code == 404
    # The page moves on after a while even if the host is not done.
    wait_until(lambda: not files_with(TAIL, folder / "data"), "the data folder to be clean")
    wait_until(lambda: "orca-web" not in files_with(TAIL, home), "the kept links to go")
    assert not psutil.pid_exists(pid)
    assert "projects" in files_with(TAIL, home)
    assert TAIL not in site.product.output
    expect(shell.sidebar).not_to_contain_text(SECRET)
    assert TAIL not in shell.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    unsent = other.page.get_by_label("You had not sent this")
    expect(unsent).to_have_value("Words from another tab")
    other.button("Discard").click()
    expect(unsent).to_be_hidden()


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")
def test_a_review_is_deleted_in_the_middle_of_its_check(site):
    chat, data = site.new_chat(), site.product.folder / "data"
    (site.folder_of(chat) / "new.txt").write_text("New")
    set_check_command(site, "sleep 1000")
    site.post(f"/chats/{chat}/messages", text="/review")

    def sleepers():
        return [each for each in site.product.survivors() if name_of(each) == "sleep"]

    wait_until(sleepers, "the check to run")
    site.product.api.delete(f"/chats/{chat}").raise_for_status()
    wait_until(lambda: not (sleepers() or list(data.glob("checkouts/*/*"))), "the check to end")
    set_check_command(site, "")


def test_a_fork_outlives_its_source_and_the_files_outlive_their_repository(site, open_shell):
    source = site.new_chat("Source")
    folder = site.folder_of(source)
    site.converse(source, "one")
    site.converse(source, "two")
    fork = site.post(f"/chats/{source}/fork")["chat"]
    site.product.api.delete(f"/chats/{source}").raise_for_status()
    inherited = site.get(f"/chats/{fork}/messages")["messages"][-1]["id"]
    site.post(f"/messages/{inherited}/rewind", what="both")
    site.parts["recall"] = lambda request: Text(f"I recall {'one' in request.user_texts}")
    shell = open_shell(fork)
    shell.send("recall")
    shell.wait_for_answer("I recall True")
    (folder / "unsaved.txt").write_text("Mine")
    before = refs_and_worktrees(site.repository)

    shell.page.get_by_role("button", name="Configure").first.click()
    shell.button("Remove from Orca…").click()
    expect(shell.dialog).to_contain_text("Every worktree and branch")
    shell.button("Remove").click()
    expect(shell.page.get_by_label("Folder")).to_be_visible()

    assert site.get("/repos")["repos"] == []
    shell.add_first_repository(site.repository)
    [again] = site.get("/repos")["repos"]
    assert str(folder) in [worktree["path"] for worktree in again["worktrees"]]
    assert refs_and_worktrees(site.repository) == before
    assert (folder / "unsaved.txt").read_text() == "Mine"
