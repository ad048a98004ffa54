import shutil
from pathlib import Path

import pytest

from sessions_app.git.shipping import committing, publishing
from sessions_app.git.worktrees.creating import create_worktree
from tests.git.refusal import refused
from tests.git.squashing import land
from tests.support.repositories import (
    add_hook,
    add_worktree,
    commit,
    everything,
    git,
    write_files,
    write_script,
)

TRIM = """for f in $(git diff --cached --name-only); do
  tr -d ' ' <$f >$f.new; mv $f.new $f; git add $f
done"""


@pytest.mark.parametrize("was", ["new", "edited", "staged"])
@pytest.mark.parametrize("first_try", ["passes", "fails", "fails in commit-msg"])
def test_a_hook_that_reformats_and_stages_leaves_nothing_behind(repository, tree, was, first_try):
    if was != "new":
        commit(tree, {"a.txt": "old\n"})
    write_files(tree, {"a.txt": "a b\n", "other": "1 2\n"})
    git(tree, "add", "other", *(["a.txt"] if was == "staged" else []))
    add_hook(repository, "pre-commit", TRIM + ("; exit 1" if first_try == "fails" else ""))
    if first_try != "passes":
        refusing = add_hook(repository, "commit-msg", "exit 1")
        with refused("git_failed"):
            committing.commit(str(tree), "topic", "Change", ["a.txt"])
        left = {"new": "?? a.txt", "edited": "M a.txt", "staged": "M  a.txt"}[was]
        assert git(tree, "status", "--porcelain", "a.txt") == left
        refusing.unlink()
        add_hook(repository, "pre-commit", TRIM)
    committing.commit(str(tree), "topic", "Change", ["a.txt"])
    assert (git(tree, "show", "HEAD:a.txt"), git(tree, "status", "--porcelain")) == (
        "ab",
        "A  other",
    )


def test_a_hook_that_reformats_a_change_away_leaves_nothing_behind(repository, tree):
    add_hook(repository, "pre-commit", TRIM)
    write_files(tree, {"README.md": "Hello \n"})
    committing.commit(str(tree), "topic", "Change", None)
    assert git(tree, "status", "--porcelain") == ""


def test_other_files_that_a_hook_stages_are_committed_and_clean(repository, tree):
    commit(tree, {"version": "1", "stale": "0"})
    add_hook(
        repository, "pre-commit", "echo 2 | tee version >made; rm stale; git add version made stale"
    )
    write_files(tree, {"a": "1"})
    committing.commit(str(tree), "topic", "Change", ["a"])
    assert git(tree, "show", "--format=", "--name-only").split() == [
        "a",
        "made",
        "stale",
        "version",
    ]
    assert git(tree, "status", "--porcelain") == ""


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit"])
def test_a_stopped_commit_says_whether_it_was_made(repository, tree, tmp_path, hook):
    add_hook(repository, hook, f"touch {tmp_path}/began; exec sleep 600")
    write_files(tree, {"a": "1"})
    before, stop = everything(tree), (tmp_path / "began").exists
    if hook == "pre-commit":
        with refused("cancelled"):
            committing.commit(str(tree), "topic", "Change", None, stop)
        assert everything(tree) == before
    else:
        made = committing.commit(str(tree), "topic", "Change", None, stop)
        assert (git(tree, "show", f"{made}:a"), git(tree, "status", "--porcelain")) == ("1", "")


@pytest.fixture
def husky(repository):
    """Its layout: tracked scripts, run by stubs in a folder that ignores itself."""
    commit(repository, {".husky/pre-commit": "echo lint failed; exit 1\n"})
    stubs = repository / ".husky/_"
    run = 's="$(dirname "$(dirname "$0")")/$(basename "$0")"; [ ! -f "$s" ] || sh -e "$s" "$@"'
    write_files(stubs, {".gitignore": "*", "h": run})
    for hook in ("pre-commit", "pre-merge-commit", "pre-push"):
        write_script(stubs / hook, '. "$(dirname "$0")/h"')
    git(repository, "config", "core.hooksPath", ".husky/_")
    return stubs


def test_huskys_hooks_run_for_an_agents_own_commit_in_a_new_worktree(repository, husky, plan):
    planned = plan()
    create_worktree(str(repository), planned)
    assert git(planned.path, "status", "--porcelain") == ""
    with pytest.raises(AssertionError, match="lint failed"):
        commit(Path(planned.path), {"a": "1"})


def test_huskys_hooks_run_in_a_worktree_that_was_made_without_them(repository, husky):
    tree = add_worktree(repository)
    write_files(tree, {"a": "1"})
    with refused("git_failed", "lint failed"):
        committing.commit(str(tree), "topic", "Change", None)


def test_hooks_that_are_not_installed_refuse_a_commit_and_a_push(repository, husky, tmp_path):
    shutil.rmtree(husky)
    git(repository, "remote", "add", "origin", tmp_path / "nowhere")
    tree = add_worktree(repository)
    write_files(tree, {"a": "1"})
    with refused("hooks_missing", ".husky/_"):
        committing.commit(str(tree), "topic", "Change", None)
    with refused("hooks_missing", ".husky/_"):
        publishing.push(str(tree), "topic")


def test_a_path_into_the_main_git_folder_refuses_a_commit_only_if_it_has_hooks(repository, tree):
    git(repository, "config", "core.hooksPath", ".git/hooks")
    write_files(tree, {"a": "1", "b": "2"})
    committing.commit(str(tree), "topic", "Change", ["a"])
    add_hook(repository, "pre-commit", "exit 1")
    with refused("hooks_missing", ".git/hooks"):
        committing.commit(str(tree), "topic", "Change", ["b"])


def test_hooks_that_only_another_branch_tracks_are_not_missed(repository, tree):
    write_script(repository / ".githooks/pre-commit", "exit 1")
    commit(repository, {})
    git(repository, "config", "core.hooksPath", ".githooks")
    write_files(tree, {"a": "1"})
    assert committing.commit(str(tree), "topic", "Change", None) == git(tree, "rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("hook", "squash"),
    [
        ("pre-merge-commit", False),
        ("pre-commit", True),
        ("commit-msg", False),
        ("commit-msg", True),
    ],
)
def test_a_hook_can_refuse_a_merge_and_both_sides_stay(repository, tree, hook, squash):
    commit(repository, {"theirs": "1"})
    commit(tree, {"ours": "1"})
    add_hook(repository, hook, "echo Not today; exit 1")
    before = everything(repository), everything(tree), git(tree, "worktree", "list")
    with refused("hook_failed", f"The {hook} hook refused this: Not today"):
        land(tree, "topic", "main", squash=squash, message="Ship it")
    assert (everything(repository), everything(tree), git(tree, "worktree", "list")) == before


def test_a_squash_has_what_its_hooks_made_of_it_with_the_worktrees_tools(repository, tree):
    commit(repository, {"theirs": "1 2"})
    commit(tree, {"ours": "a b", ".gitignore": "node_modules/\n"})
    write_script(tree / "node_modules/trim", TRIM)
    add_hook(repository, "pre-commit", "node_modules/trim && test -f theirs && git add --all")
    add_hook(repository, "commit-msg", 'printf "\\nChange-Id: 7\\n" >> "$1"')
    land(tree, "topic", "main", squash=True, message="Ship it")
    assert git(repository, "show", "--format=%B", "--name-only").split("\n") == [
        *("Ship it", "", "Change-Id: 7", "", "", ".gitignore", "ours")
    ]
    assert ((repository / "ours").read_text(), (tree / "node_modules/trim").exists()) == (
        "ab",
        True,
    )
