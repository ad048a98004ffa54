"""Five pieces of work on a real project, from the composer to main."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.repositories import commit, git
from tests.support.reviewing import set_check_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

CHECK = "python3 -m unittest discover --start-directory automat/_test --top-level-directory ."
NEED_OTHER_PACKAGES = ("test_discover.py", "test_visualize.py")
LOG, NAMING = "CHANGES.md", "automat/_naming.py"
HEADING, CARDS, EXPORT = "# Changes\n", "- Name the states\n", "- Export the graph\n"
TEST = """import unittest
from automat._naming import namedLike

class NamingTests(unittest.TestCase):
    def test_name(self):
        self.assertEqual(namedLike(len)(lambda: 0).__name__, "len")
"""
DONE = Text("Done.")


def automat():
    """The state machine library that Twisted installs, with its own tests."""
    folder = Path(str(files("automat")))
    found = (each for each in folder.rglob("*.py") if each.name not in NEED_OTHER_PACKAGES)
    return {str(each.relative_to(folder.parent)): each.read_bytes() for each in found}


def write(path, content):
    return [ToolUse("Write", {"file_path": path, "content": content})]


def rewrite(path, content):
    return [ToolUse("Read", {"file_path": path}), *write(path, content)]


def rename_in(path):
    edit = {"old_string": "preserveName", "new_string": "keepName", "replace_all": True}
    return [ToolUse("Read", {"file_path": path}), ToolUse("Edit", {"file_path": path, **edit})]


WORK = {
    "Name the states": rewrite(LOG, HEADING + CARDS),
    "Export the graph": rewrite(LOG, HEADING + EXPORT),
    "Rename preserveName": [
        *rename_in("automat/_introspection.py"),
        *rename_in("automat/_methodical.py"),
    ],
    "Add namedLike": [
        *write(NAMING, "from ._introspection import preserveName\n\nnamedLike = preserveName\n"),
        *write("automat/_test/test_naming.py", TEST),
    ],
    "Write a README": write("README.md", "# Automat\n"),
}


def agent(request):
    prompt = request.last_user_text
    if "cannot import name 'preserveName'" in prompt:
        return steps(*rename_in(NAMING), DONE)(request)
    if f"- {LOG}" in prompt:
        return steps(*rewrite(LOG, HEADING + CARDS + EXPORT), DONE)(request)
    return steps(*WORK.get(prompt, []), DONE)(request)


def test_five_pieces_of_work_land_with_one_press_and_main_is_never_broken(
    site, open_shell, tmp_path
):
    main, site.model.script = site.repository, agent
    first = commit(main, automat() | {LOG: HEADING, ".gitignore": "__pycache__\n"})
    set_check_command(site, CHECK)
    shell = open_shell()
    page, board = shell.page, shell.page.locator("#board")
    page.get_by_label("Permission mode").select_option(label="Accept edits")
    for text in WORK:
        shell.send(text)
        expect(shell.composer).to_have_value("")

    ready = board.locator("#group-ready")
    expect(ready.locator(".work .pill.ok")).to_have_count(5, timeout=150_000)
    expect(ready).to_contain_text(f"in {LOG}")
    ready.get_by_label("Select all").check()
    shell.button("Land 5 on main").click()
    expect(shell.dialog.get_by_label("First commit the")).to_have_count(5)
    assert serious_faults(shell) == []
    shell.dialog.get_by_role("button", name="Land", exact=True).click()
    expect(board.locator("#group-landed .work")).to_have_count(5, timeout=150_000)

    worktrees = site.get(f"/repos/{site.repository_id}")["worktrees"]
    landings = [
        e for w in worktrees for e in site.get(f"/worktrees/{w['id']}/landings")["landings"]
    ]
    assert sorted(each["rounds"] for each in landings) == [0, 0, 0, 1, 1]
    assert (main / LOG).read_text() == HEADING + CARDS + EXPORT
    assert "keepName" in (main / NAMING).read_text()
    assert git(main, "status", "--porcelain") == ""
    tips = git(main, "reflog", "--format=%H", "main").split()
    git(tmp_path, "clone", "--quiet", main, "copy")
    for tip in tips[: tips.index(first) + 1]:
        git(tmp_path / "copy", "checkout", "--quiet", tip)
        subprocess.run(CHECK, shell=True, cwd=tmp_path / "copy", check=True, capture_output=True)
