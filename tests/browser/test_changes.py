import json
import shlex
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.support.fresh_load import expect_same_as_fresh_load
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.races import until
from tests.support.repositories import add_hook, commit, git, write_files


def writes(path, content, *then):
    return steps(ToolUse("Write", {"file_path": path, "content": content}), Text("Written.", *then))


def open_changes(shell):
    shell.page.locator("header").get_by_role("button", name="Changes").click()
    return shell.page.locator("#changes")


def press(shell, name):
    shell.dialog.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def folder(site, shell):
    return site.folder_of(shell.chat_id)


@pytest.mark.firefox
def test_from_a_prompt_to_a_merged_branch(site, open_shell):
    shell = open_shell()
    shell.make_worktree("Limit sign-in")
    still_working = Pause()
    site.parts["Add a limit"] = writes("limit.py", "TRIES = 500\nWINDOW = 60\n", still_working)
    shell.start_chat("Add a limit", mode="Accept edits")
    folder, panel = site.folder_of(shell.chat_id), open_changes(shell)
    expect(panel.locator(".line.add code")).to_have_text(["TRIES = 500", "WINDOW = 60"])
    still_working.release()
    shell.wait_for_answer("Written.")

    panel.get_by_role("button", name="1", exact=True).click()
    shell.page.keyboard.type("Too many. Five.")
    shell.page.reload()
    expect(panel.locator(".line + .comment textarea")).to_have_value("Too many. Five.")
    comment = (
        "Please address these comments on your changes.\n\n"
        "limit.py, line 1:\n```\nTRIES = 500\n```\nToo many. Five."
    )
    edit = {"file_path": "limit.py", "old_string": "500", "new_string": "5"}
    site.parts[comment] = steps(ToolUse("Edit", edit), Text("Five it is."))
    shell.button("Send 1 comment").click()
    shell.wait_for_answer("Five it is.")
    expect(panel.locator(".line.add code").first).to_have_text("TRIES = 5")
    expect(panel.locator(".comment")).to_have_count(0)
    shell.button("Its changes").last.click()
    expect(panel.locator("mark")).to_have_text(["500", "5"])
    panel.get_by_label("Which changes").select_option("base")

    shell.button("Rewind to here").last.click()
    press(shell, "Rewind")
    expect(shell.log).not_to_contain_text("Five it is.")
    expect(shell.composer).to_have_value(comment)
    expect(panel.locator(".line.add code").first).to_have_text("TRIES = 500")
    shell.composer.clear()
    shell.button("Undo").click()
    expect(shell.dialog).to_contain_text("1 file goes back: limit.py")
    press(shell, "Undo")
    expect(shell.log).to_contain_text("Five it is.")
    expect(panel.locator(".line.add code").first).to_have_text("TRIES = 5")

    shell.button("Land…").click()
    expect(shell.dialog).to_contain_text("Land limit-sign-in on main")
    expect(shell.dialog).to_contain_text("nothing will be checked")
    expect(shell.dialog.get_by_label("Commit message")).to_have_value("Add a limit")
    shell.dialog.get_by_label("Commit message").fill("Limit sign-in")
    press(shell, "Land")
    press(shell, "Remove the worktree…")
    shell.dialog.get_by_label("Delete the branch").check()
    press(shell, "Remove")
    expect(shell.dialog).to_contain_text("Removed the worktree")
    press(shell, "Close")

    assert (site.repository / "limit.py").read_text() == "TRIES = 5\nWINDOW = 60\n"
    assert (folder.exists(), git(site.repository, "branch", "--list", "limit*")) == (False, "")
    expect(shell.sidebar.locator("[title*=limit-sign-in]")).to_have_count(0)
    expect(shell.log).to_contain_text("This worktree was removed.")
    shell.button("Close the panel").click()
    shell.page.reload()
    expect(shell.log).to_contain_text("Five it is.")


def test_a_rewound_page_equals_a_fresh_load_and_a_fork_opens_with_the_prompt(site, open_shell):
    shell = open_shell(site.new_chat("Counting"))
    for text in ("first", "second", "third"):
        shell.send(text)
        shell.wait_for_answer(f"You said: {text}")
    site.post(
        f"/messages/{site.get(f'/chats/{shell.chat_id}/messages')['messages'][2]['id']}/rewind"
    )
    expect(shell.log.locator(".answer")).to_have_count(2)
    expect_same_as_fresh_load(shell)
    shell.button("Fork from here").last.click()
    press(shell, "Fork")
    expect(shell.page.get_by_role("heading", level=1)).to_have_text("Fork of Counting")
    expect(shell.composer).to_have_value("second")
    expect(shell.log.locator(".answer")).to_have_text(["You said: first"])


def test_a_failing_hook_keeps_what_was_typed_and_a_discard_is_undone(site, shell, folder):
    write_files(folder, {"<b>one": "1\n", "two": "2\n"})
    hook, panel = (
        add_hook(site.repository, "pre-commit", "echo not today; exit 1"),
        open_changes(shell),
    )
    shell.button("Commit…").click()
    shell.dialog.get_by_label("Commit message").fill("Only one")
    shell.dialog.get_by_label("two").uncheck()
    press(shell, "Commit")
    expect(shell.dialog.get_by_role("alert")).to_contain_text("not today")
    hook.unlink()
    press(shell, "Commit")
    expect(shell.dialog).to_be_hidden()
    assert git(folder, "log", "-1", "--format=%s", "--name-only").split("\n\n") == [
        "Only one",
        "<b>one",
    ]

    panel.get_by_label("Which changes").select_option("uncommitted")
    expect(panel.locator(".file")).to_have_count(1)
    panel.get_by_role("button", name="Discard").click()
    expect(shell.dialog).to_contain_text("two is a new file, so it is deleted.")
    press(shell, "Discard")
    expect(panel).to_contain_text("No changes")
    press(shell, "Undo")
    expect(panel.locator("summary")).to_contain_text("two")


def test_the_palette_commits_and_merges_while_the_panel_is_closed(site, shell, folder):
    write_files(folder, {"by-key": "1\n"})
    shell.run_in_palette("commit the changes")
    shell.dialog.get_by_label("Commit message").fill("By key")
    press(shell, "Commit")
    expect(shell.dialog).to_be_hidden()
    shell.glance_at_dialog("push this", saying="no remote")
    shell.glance_at_dialog("pull request", saying="Pull request from")
    shell.run_in_palette("land this branch")
    press(shell, "Land")
    expect(shell.dialog).to_contain_text("Landed")
    assert git(site.repository, "log", "-1", "--format=%s", "main") == "By key"


def test_a_conflict_is_offered_to_the_agent_or_resolved_in_the_page(site, shell, folder):
    commit(site.repository, {"clash": "\ntheirs\n", "log": "<b>theirs\n"})
    commit(folder, {"clash": "\nours\n", "log": "ours\n"})
    panel = open_changes(shell)
    shell.button("Worktree menu").click()
    shell.button("Update from main…").click()
    press(shell, "Update")
    expect(shell.dialog.get_by_role("alert")).to_contain_text("conflict in clash")
    press(shell, "Hand it to the agent")
    expect(shell.composer).to_be_focused()
    assert "Merge the branch main into" in shell.composer.input_value()

    shell.button("Land…").click()
    press(shell, "Land")
    expect(shell.dialog).to_contain_text("has no agent")
    press(shell, "Resolve the conflict…")
    press(shell, "Begin the merge")
    expect(shell.dialog.locator("pre").last).to_have_text("<b>theirs")
    shell.page.once("dialog", lambda question: question.accept())
    press(shell, "Abort the merge")
    press(shell, "Close")
    assert git(folder, "status", "--short") == ""

    panel.get_by_role("button", name="Show the landing").click()
    press(shell, "Resolve the conflict…")
    press(shell, "Begin the merge")
    shell.dialog.get_by_label("Keep both").last.check()
    press(shell, "Finish the merge")
    expect(shell.dialog.get_by_role("alert")).to_contain_text("clash is not resolved")
    expect(panel).to_contain_text("A merge is under way")
    shell.dialog.get_by_label("Edit it").check()
    assert shell.dialog.get_by_label("clash").input_value().startswith("\n<<<<<<<")
    shell.dialog.get_by_label("clash").fill("by hand\n")
    assert serious_faults(shell) == []
    press(shell, "Finish the merge")
    press(shell, "Land…")
    press(shell, "Land")
    expect(shell.dialog).to_contain_text("Landed")
    landed = [(site.repository / name).read_text() for name in ("clash", "log")]
    assert landed == ["by hand\n", "ours\n<b>theirs\n"]


def test_two_thousand_files_are_listed_and_a_big_one_loads_when_opened(shell, folder):
    write_files(
        folder, {f"made/{n:04}.txt": f"{n}\n" for n in range(2000)} | {"big.py": "x = 1\n" * 3000}
    )
    write_files(folder, {"README.md": "Hello there\n"})
    panel = open_changes(shell)
    expect(panel.locator(".file")).to_have_count(2002)
    big = panel.locator(".file").nth(1)
    expect(panel.locator(".lines")).to_have_count(20)
    expect(big.locator(".line")).to_have_count(0)
    # Not by role, which takes Playwright seconds on a page this large.
    panel.locator("[data-split]").click()
    big.locator("summary").click()
    expect(big.locator(".line")).to_have_count(3000)
    expect(panel.locator(".split .line.old")).to_have_text("1Hello")
    panel.locator(".foot button").last.click()
    shell.page.locator("#dialog textarea").fill("Many")
    shell.page.locator("#dialog .primary").click()
    expect(panel.locator(".facts")).to_contain_text("1 commit to merge")
    assert git(folder, "status", "--porcelain") == ""


def test_the_shell_follows_a_changed_branch_and_a_vanished_folder(shell, folder):
    git(folder, "checkout", "-b", "behind-our-back")
    expect(shell.page.locator("header .place")).to_contain_text("behind-our-back")
    shutil.rmtree(folder)
    expect(shell.sidebar).to_contain_text("missing")
    shell.send("Anyone there?")
    expect(shell.page.locator("#composer-error")).to_contain_text("is gone")
    shell.button("Recreate").click()
    expect(shell.sidebar).not_to_contain_text("missing")
    expect(shell.page.locator("#composer-error")).to_be_hidden()
    shell.composer.press("Enter")
    shell.wait_for_answer("You said: Anyone there?")


def test_the_setup_command_is_set_in_the_shell_and_watched_in_the_chat(site, open_shell):
    shell = open_shell()
    shell.page.get_by_role("button", name="Configure").click()
    shell.dialog.get_by_label("Setup command").fill(
        "echo fetching $((6 * 7))\nuntil [ -e go ]; do sleep 0.05; done"
    )
    expect(shell.button("Review settings…")).to_be_disabled()  # which would lose that
    press(shell, "Save")
    expect(shell.dialog).to_be_hidden()
    shell.make_worktree("With setup")
    site.product.api.patch(f"/repos/{site.repository_id}", json={"setup_command": ""})
    expect(shell.page.locator("#worktree-notice")).to_contain_text("fetching 42")
    shell.start_chat("Ready?")
    expect(shell.log).to_contain_text("Waiting for the setup command.")
    expect(shell.log).to_contain_text("fetching 42")
    (site.folder_of(shell.chat_id) / "go").touch()
    shell.wait_for_answer("You said: Ready?")
    expect(shell.page.locator("#worktree-notice")).to_have_count(0)


MATCH_IS_IN_SIGHT = """(words) => {
  const [match] = CSS.highlights.get("sought") ?? [];
  if (String(match) !== words) return false;
  const { x, y } = match.getBoundingClientRect();
  return document.elementFromPoint(x + 2, y + 2) === match.startContainer.parentElement;
}"""


def test_search_jumps_to_an_item_far_up_another_chat(site, open_shell):
    chat = site.new_chat("Long one")
    command = "seq 200; echo '絶滅した<qua''gga>'; seq 200"
    answer = Text("Seen.\n\n" * 80, "An okapi too.", "\n\nSeen." * 80)
    site.parts["look"] = steps(ToolUse("Bash", {"command": command}), answer)
    site.converse(chat, "look")
    site.parts["ramble"] = steps([Text(f"Paragraph {number}") for number in range(90)])
    site.converse(chat, "ramble")
    wait_until(lambda: site.get("/search?q=quagga")["hits"], "the index")
    shell = open_shell()
    shell.page.keyboard.press("Control+k")
    shell.page.keyboard.type("絶滅 QUAG")
    expect(shell.page.get_by_role("option").locator("mark")).to_have_text("quag")
    shell.page.keyboard.press("Enter")
    shell.page.wait_for_function(MATCH_IS_IN_SIGHT, arg="quag")

    shell.page.keyboard.press("Control+k")
    shell.page.keyboard.type("paragraph")
    shell.page.get_by_role("option", name="Show earlier matches").click()
    expect(shell.page.locator("#palette .hit")).to_have_count(60)
    expect(shell.dialog.get_by_role("option", selected=True)).to_contain_text("Paragraph 59")
    shell.page.get_by_role("combobox", name="Search").fill("okapi")
    shell.page.keyboard.press("Enter")
    shell.page.wait_for_function(MATCH_IS_IN_SIGHT, arg="okapi")


def test_update_push_squash_and_a_forced_removal_from_the_panel(site, shell, folder, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    git(site.repository, "remote", "add", "origin", tmp_path / "remote.git")
    commit(site.repository, {"from-main": "1"})
    commit(folder, {"from-branch": "1"}, "Add a file")
    write_files(folder, {"unsaved": "1"})
    open_changes(shell)

    def from_menu(entry, action):
        shell.button("Worktree menu").click()
        shell.button(entry).click()
        press(shell, action)

    from_menu("Update from main…", "Update")
    press(shell, "Close")
    from_menu("Push…", "Push")
    press(shell, "Close")
    pushed = git(tmp_path / "remote.git", "ls-tree", "--name-only", folder.name).split()
    assert {"from-main", "from-branch"} <= set(pushed)

    shell.button("Land…").click()
    shell.dialog.get_by_label("First commit the").uncheck()
    shell.dialog.get_by_label("Squash into one commit").check()
    shell.dialog.get_by_label("Message of the squash").fill("Add a file")
    press(shell, "Land")
    expect(shell.dialog).to_contain_text("Landed")
    press(shell, "Close")
    assert git(site.repository, "log", "-1", "--format=%s") == "Add a file"

    from_menu("Remove the worktree…", "Remove")
    shell.dialog.get_by_label("remove it anyway").check()
    press(shell, "Remove")
    _git, *fetch = shlex.split(shell.dialog.locator("code", has_text="git fetch").inner_text())
    git(site.repository, *fetch)
    branch = fetch[-1].partition(":")[2]
    assert (folder.exists(), git(site.repository, "show", f"{branch}:unsaved")) == (False, "1")


def test_a_removed_worktree_with_no_chat_is_recreated_from_its_repository(site, open_shell):
    made = site.post(f"/repos/{site.repository_id}/worktrees", name="no-chat")
    write_files(made["path"], {"unsaved": "1"})
    site.product.api.delete(f"/worktrees/{made['id']}?force=true").raise_for_status()
    removed = site.get(f"/repos/{site.repository_id}/removed-worktrees")["worktrees"]
    assert removed[0]["id"] == made["id"]
    shell = open_shell()
    shell.page.get_by_role("button", name="Configure").click()
    shell.dialog.get_by_text("removed worktree").click()
    shell.dialog.get_by_role("button", name="Recreate…").first.click()
    press(shell, "Recreate")
    expect(shell.dialog).to_contain_text("Recreated the worktree on the branch “no-chat”")
    expect(shell.sidebar).to_contain_text("no-chat")
    assert git(made["path"], "status", "--short") == "?? unsaved"


@pytest.fixture
def slow(site, shell, folder, tmp_path):
    """A commit or a push never ends by itself."""
    git(tmp_path, "init", "--bare", "remote.git")
    git(folder, "remote", "add", "slow", tmp_path / "remote.git")
    git(folder, "config", f"branch.{git(folder, 'branch', '--show-current')}.pushRemote", "slow")
    hooks = [
        add_hook(site.repository, f"pre-{act}", "exec sleep 600") for act in ("commit", "push")
    ]
    yield
    git(folder, "remote", "remove", "slow")
    for hook in hooks:
        hook.unlink()


def test_cancel_cancels_a_push_can_be_stopped_and_undo_outlives_a_reload(shell, folder, slow):
    write_files(folder, {"mine": "1\n"})
    panel = open_changes(shell)
    shell.run_in_palette("push this")
    press(shell, "Push")
    press(shell, "Go on in the background")
    expect(shell.sidebar).to_contain_text("pushing…")
    expect(panel).to_contain_text("Running: Push")

    for leave in (lambda: press(shell, "Cancel"), lambda: shell.page.keyboard.press("Escape")):
        panel.get_by_role("button", name="Discard").click()
        press(shell, "Discard")
        expect(shell.dialog).to_contain_text("Waiting for “Push")
        expect(panel).to_contain_text("Waiting: Discard mine, after “Push")
        leave()
        expect(panel).not_to_contain_text("Waiting")
        expect(shell.dialog).to_be_hidden()

    shell.page.reload()
    panel.get_by_role("button", name="Stop").click()
    expect(shell.sidebar).not_to_contain_text("pushing…")
    assert ((folder / "mine").exists(), git(folder, "ls-remote", "slow")) == (True, "")

    panel.get_by_role("button", name="Discard").click()
    press(shell, "Discard")
    press(shell, "Close")
    shell.page.reload()
    expect(panel).to_contain_text("Discarded mine")
    panel.get_by_role("button", name="Undo").click()
    expect(panel.locator("summary")).to_contain_text("mine")
    expect(panel).not_to_contain_text("Discarded mine")


def test_cancel_reaches_a_request_that_was_still_on_its_way(shell, folder, slow):
    write_files(folder, {"mine": "1\n"})
    shell.run_in_palette("commit the changes")
    shell.dialog.get_by_label("Commit message").fill("Never")
    held = []
    shell.page.route("**/commit", lambda route: held.append(route))
    press(shell, "Commit")
    press(shell, "Cancel")
    with shell.page.expect_response("**/cancel") as answer:
        held[0].continue_()
    assert (answer.value.json()["state"], git(folder, "status", "--short")) == ("failed", "?? mine")
    expect(shell.dialog).to_be_hidden()


def numbered(**lines):
    return "".join(f"{lines.get(f'at{n}', f'step({n})')}\n" for n in range(1, 51))


def test_a_comment_stays_on_its_own_line_among_lines_that_read_the_same(shell, folder):
    commit(folder, {"a.py": numbered(at9="return None")})
    write_files(folder, {"a.py": numbered(at9="return None", at40="return None")})
    panel = open_changes(shell)
    card, above = panel.locator(".comment"), panel.locator(".line:has(+ .comment) button")
    panel.get_by_role("button", name="9", exact=True).click()
    shell.page.keyboard.type("Raise instead.")

    panel.get_by_label("Which changes").select_option("uncommitted")
    expect(card).to_contain_text("a.py · Line 9 ·")
    expect(above).to_have_count(0)

    # The other line is now the nearer to where this one was.
    moved = "import x\n" * 60 + numbered(at9="return None", at40="return None")
    write_files(folder, {"a.py": "return None\n" + moved})
    shell.page.reload()
    expect(above).to_have_text("70")
    write_files(folder, {"a.py": moved})
    shell.button("Send 1 comment").click()
    expect(shell.log).to_contain_text("a.py, line 69:")

    expect(panel.locator(".line.new[data-line='69']")).to_contain_text("return None")
    panel.get_by_role("button", name="69", exact=True).click()
    shell.page.keyboard.type("And again.")
    write_files(folder, {"a.py": numbered(at9="raise Missing", at40="return None")})
    shell.page.reload()
    expect(card).to_contain_text("Line 69, which has changed since")
    shell.button("Send 1 comment").click()
    expect(shell.log).to_contain_text("a.py, line 69 when I wrote this")


def test_comments_that_were_stored_without_a_blob_open(shell, folder):
    write_files(folder, {"a.py": numbered(at9="return None")})
    line = {"path": "a.py", "removed": False, "code": "return None"}
    comments = [line | {"line": 9, "text": "Still there"}, line | {"line": 40, "text": "Moved"}]
    stored = json.dumps({"at": 1, "value": {"opId": "earlier", "comments": comments}})
    key = f"orca:{shell.page.evaluate('document.body.dataset.user')}:comments:{shell.chat_id}"
    shell.page.evaluate("([key, value]) => localStorage.setItem(key, value)", [key, stored])
    shell.page.reload()
    panel = open_changes(shell)
    expect(panel.locator("[data-line='9'] + .comment textarea")).to_have_value("Still there")
    expect(panel.locator("[data-strays] textarea")).to_have_value("Moved")


def test_a_form_whose_answer_overtakes_its_progress_is_sent_once(site, shell, folder):
    hook = add_hook(site.repository, "pre-commit", "until [ -e ../go ]; do sleep 0.05; done")
    write_files(folder, {"mine": "1\n"})
    held, posts = [], []
    shell.page.route("**/progress", lambda route: held.append(route))
    shell.page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    shell.run_in_palette("commit the changes")
    shell.dialog.get_by_label("Commit message").fill("Once")
    press(shell, "Commit")
    until(shell.page, lambda: held, "a look at the progress")
    folder.with_name("go").touch()
    expect(shell.dialog).to_be_hidden()
    hook.unlink()
    with shell.page.expect_request_finished(lambda sent: sent.url.endswith("/progress")):
        held[0].continue_()
    expect(open_changes(shell)).to_contain_text("1 commit to merge")
    assert [url.rpartition("/")[2] for url in posts] == ["commit"]
