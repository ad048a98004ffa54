import os

import pytest

from sessions_app.git import changes
from sessions_app.git.shipping import committing, merging, publishing
from sessions_app.git.snapshots import discarding
from sessions_app.git.trees import shown_name
from tests.git.odd_files import ODD_FILES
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


@pytest.fixture
def remote(repository, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    git(repository, "remote", "add", "upstream", tmp_path / "remote.git")
    return tmp_path / "remote.git"


def test_only_the_chosen_files_are_committed_as_the_user(tree):
    commit(tree, {"old": "a\nb\nc\n", "gone": "x"})
    (tree / "old").rename(tree / "new")
    (tree / "gone").unlink()
    write_files(tree, ODD_FILES | {"staged": "1", "starry.txt": "2"})
    git(tree, "add", "staged")
    git(tree, "config", "commit.cleanup", "strip")
    chosen = [*map(shown_name, ODD_FILES), "new", "gone"]
    made = committing.commit(str(tree), "topic", "#12 is fixed: naïvely", chosen)
    assert git(tree, "log", "-1", "--format=%H %an %B") == f"{made} Test #12 is fixed: naïvely"
    assert git(tree, "status", "--porcelain").splitlines() == ["A  staged", "?? starry.txt"]


def test_a_file_that_was_taken_out_of_git_is_committed_as_deleted_and_stays_on_disk(tree):
    commit(tree, {".env": "KEY=\n"})
    git(tree, "rm", "--cached", ".env")
    write_files(tree, {".env": "KEY=secret\n", ".gitignore": ".env\n", "staged": "1"})
    git(tree, "add", "staged")
    committing.commit(str(tree), "topic", "Keep it out", [".env", ".gitignore"])
    assert git(tree, "show", "--format=", "--name-status") == "D\t.env\nA\t.gitignore"
    assert git(tree, "status", "--porcelain") == "A  staged"
    assert (tree / ".env").read_text() == "KEY=secret\n"


def test_a_failing_hook_gives_its_reason_and_changes_nothing(repository, tree):
    add_hook(repository, "pre-commit", "echo line 3 is too long; exit 1")
    write_files(tree, {"README.md": "Changed\n", "new": "1"})
    before = everything(tree)
    with refused("git_failed", "line 3 is too long"):
        committing.commit(str(tree), "topic", "Change", None)
    assert everything(tree) == before


@pytest.mark.parametrize(
    "act",
    [
        lambda snapshots: committing.commit(snapshots.worktree, "topic", "Change", None),
        lambda snapshots: discarding.discard(snapshots, "topic", ["new"]),
        lambda snapshots: publishing.push(snapshots.worktree, "topic"),
    ],
    ids=["commit", "discard", "push"],
)
@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("checkout -b other", "branch_changed"),
        ("checkout --detach", "detached_head"),
        ("bisect start", "operation_under_way"),
    ],
)
def test_an_action_refuses_once_the_branch_is_not_the_one_shown(
    tree, snapshots, act, command, code
):
    write_files(tree, {"new": "1"})
    git(tree, *command.split())
    before = everything(tree)
    with refused(code):
        act(snapshots)
    assert everything(tree) == before


@pytest.mark.parametrize(
    ("moved", "squash", "parents"), [(0, False, 1), (1, False, 2), (1, True, 1)]
)
def test_a_merge_moves_the_base_and_keeps_its_checkouts_edits(
    repository, tree, moved, squash, parents
):
    git(repository, "branch", "-m", "main", "release/β")
    git(repository, "config", "merge.ff", "false")
    commit(tree, {"ours": "1"})
    if moved:
        commit(repository, {"theirs": "1"})
    write_files(repository, {"README.md": "Unsaved\n"})
    land(tree, "topic", "release/β", squash=squash, message="Ship it")
    assert len(git(repository, "log", "-1", "--format=%P").split()) == parents
    assert (repository / "ours").exists()
    assert git(repository, "status", "--porcelain") == "M README.md"
    with refused("nothing_to_merge"):
        land(tree, "topic", "release/β", squash=squash, message="Again")


def test_a_base_that_is_checked_out_nowhere_is_moved_too(repository, tree):
    git(repository, "checkout", "-b", "elsewhere")
    tip = commit(tree, {"ours": "1"})
    merging.merge(str(tree), "topic", "main")
    assert (git(tree, "rev-parse", "main"), (repository / "ours").exists()) == (tip, False)


@pytest.mark.parametrize(("source", "into"), [("topic", "main"), ("main", "topic")])
def test_a_conflict_names_its_files_and_leaves_both_sides(repository, tree, source, into):
    commit(repository, {"README.md": "Theirs\n"})
    commit(tree, {"README.md": "Ours\n"})
    before = everything(repository), everything(tree)
    with refused("conflict", "conflict in README.md"):
        merging.merge(str(tree), source, into)
    assert (everything(repository), everything(tree)) == before


@pytest.mark.parametrize("name", ["README.md", "untracked", "ignored"])
def test_a_merge_overwrites_nothing_that_is_not_committed(repository, tree, name):
    commit(tree, {name: "Theirs\n"})
    git(repository, "config", "merge.autoStash", "true")
    write_files(repository, {name: "Mine\n", ".git/info/exclude": "ignored\n"})
    before = everything(repository)
    with refused("git_failed", name):
        merging.merge(str(tree), "topic", "main")
    assert everything(repository) == before


def test_a_merge_whose_filter_fails_half_way_leaves_the_checkout_as_it_was(repository, tree):
    commit(repository, {"gone": "1", "mine": "2"})
    git(tree, "merge", "main")
    (tree / "gone").unlink()
    commit(tree, {".gitattributes": "*.psd filter=x\n", "README.md": "New\n", "z.psd": "1"})
    for key, value in {"clean": "cat", "smudge": "false", "required": "true"}.items():
        git(tree, "config", f"filter.x.{key}", value)
    write_files(repository, {"mine": "Unsaved\n"})
    before = everything(repository)
    with refused("git_failed", "smudge"):
        merging.merge(str(tree), "topic", "main")
    assert everything(repository) == before


def test_an_update_after_a_squash_lets_the_branch_go_on(repository, tree):
    commit(tree, {"a": "1"})
    land(tree, "topic", "main", squash=True, message="Squashed")
    merging.merge(str(tree), "main", into="topic")
    commit(tree, {"a": "2"})
    merging.merge(str(tree), "topic", "main")
    assert (repository / "a").read_text() == "2"


def test_a_base_that_is_being_rebased_is_left_alone(repository, tree):
    commit(tree, {"ours": "1"})
    commit(repository, {"theirs": "1"})
    git(repository, "-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD~")
    with refused("operation_under_way", "rebase"):
        merging.merge(str(tree), "topic", "main")


def test_a_push_sets_the_upstream_and_is_never_forced(repository, remote):
    tree = add_worktree(repository, "+odd/ü")
    tip = commit(tree, {"a": "1"})
    assert publishing.push(str(tree), "+odd/ü") == "upstream"
    assert git(tree, "rev-parse", "@{upstream}") == tip
    git(tree, "commit", "--amend", "--message=Rewritten")
    with refused("push_rejected", "never pushes by force"):
        publishing.push(str(tree), "+odd/ü")
    assert (
        git(remote, "for-each-ref", "--format=%(refname) %(objectname)")
        == f"refs/heads/+odd/ü {tip}"
    )


def test_a_push_behind_someone_elses_says_to_pull_and_a_hooks_words_are_kept(tree, remote):
    commit(tree, {"a": "1"})
    publishing.push(str(tree), "topic")
    someone = ("-c", "user.name=Other", "-c", "user.email=other@example.com")
    theirs = git(remote, *someone, "commit-tree", "-p", "topic", "-m", "Theirs", "topic^{tree}")
    git(remote, "update-ref", "refs/heads/topic", theirs)
    commit(tree, {"a": "2"})
    with refused("push_rejected", "Pull them in first"):
        publishing.push(str(tree), "topic")
    git(remote, "update-ref", "-d", "refs/heads/topic")
    write_script(remote / "hooks" / "pre-receive", "echo Sign your commits; exit 1")
    with refused("git_failed", "Sign your commits"):
        publishing.push(str(tree), "topic")


def test_a_pull_request_that_fails_says_that_the_push_did_not(tree, remote, tmp_path, monkeypatch):
    write_script(tmp_path / "bin" / "gh", '[ "$1" = --version ] || { echo Sign in >&2; exit 4; }')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    tip = commit(tree, {"a": "1"})
    with refused("gh_failed", "pushed to upstream, but “gh” failed: Sign in"):
        publishing.open_pull_request(str(tree), "topic", "main", "Title", "")
    assert git(remote, "rev-parse", "topic") == tip


def test_a_push_with_no_remote_says_how_to_add_one(tree):
    with refused("no_remote", "git remote add"):
        publishing.push(str(tree), "topic")


def test_a_pull_request_pushes_and_hands_gh_the_words_as_they_are(
    tree, remote, tmp_path, monkeypatch
):
    script = (
        f"printf '%s\\n' \"$@\" > {tmp_path}/asked; cat >> {tmp_path}/asked; echo https://x.test/1"
    )
    write_script(tmp_path / "bin" / "gh", script)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    tip = commit(tree, {"a": "1"})
    assert (
        publishing.open_pull_request(str(tree), "topic", "main", "--web $(x)", "Why")
        == "https://x.test/1"
    )
    asked = ["pr", "create", "--base=main", "--title=--web $(x)", "--body-file=-", "Why"]
    assert ((tmp_path / "asked").read_text().splitlines(), git(remote, "rev-parse", "topic")) == (
        asked,
        tip,
    )


@pytest.mark.parametrize("obstacle", ["hook", "lock"])
def test_a_merge_that_cannot_move_its_branch_leaves_the_checkout_as_it_was(
    repository, tree, obstacle
):
    commit(repository, {"gone": "1", "mine": "1"})
    git(tree, "merge", "main")
    (tree / "gone").unlink()
    (tree / "link").symlink_to("README.md")
    commit(tree, {"README.md": "New\n", "new/file": "1"})
    write_files(repository, {"mine": "Staged"})
    git(repository, "add", "mine")
    if obstacle == "hook":
        add_hook(repository, "reference-transaction", "! grep -q refs/heads/main")
    else:
        (repository / ".git/refs/heads/main.lock").touch()
    before = everything(repository)
    with refused("git_failed"):
        merging.merge(str(tree), "topic", "main")
    assert everything(repository) == before


def test_a_merge_takes_in_a_commit_that_reached_the_base_meanwhile(repository, tree):
    commit(tree, {"ours": "1"})
    others = [{"theirs": "1"}]

    def someone_commits():
        if others:
            commit(repository, others.pop())

    merging.merge(str(tree), "topic", "main", stop=someone_commits)
    assert git(repository, "ls-files").split() == ["README.md", "ours", "theirs"]
    assert git(repository, "status", "--porcelain") == ""


@pytest.mark.parametrize("then", ["merge", "squash", "update"])
def test_a_branch_goes_on_after_a_squash(repository, tree, then):
    commit(tree, {"edited": "1", "dropped": "1"})
    commit(repository, {"theirs": "1"})
    land(tree, "topic", "main", squash=True, message="Squashed")
    with refused("nothing_to_merge"):
        merging.merge(str(tree), "topic", "main")
    stands = changes.position(str(tree), str(repository), "main")
    assert (stands.ahead, changes.changes_since(str(tree), stands.fork_point).files) == (0, [])
    (tree / "dropped").unlink()
    commit(tree, {"edited": "2"}, "Go on")
    if then == "update":
        merging.merge(str(tree), "main", into="topic")
    stands = changes.position(str(tree), str(repository), "main")
    assert merging.subjects_since(str(tree), stands.fork_point) == ["Go on"]
    land(tree, "topic", "main", squash=then == "squash", message="More")
    assert git(repository, "ls-files").split() == ["README.md", "edited", "theirs"]
    assert (repository / "edited").read_text() == "2"


def test_a_squash_that_was_taken_off_the_base_can_be_made_again(repository, tree):
    commit(tree, {"a": "1"})
    land(tree, "topic", "main", squash=True, message="Squashed")
    git(repository, "reset", "--hard", "HEAD~")
    land(tree, "topic", "main", squash=True, message="Again")
    assert (repository / "a").exists()


def test_a_change_that_is_only_in_the_index_is_committed_as_it_is_shown(tree):
    write_files(tree, {"README.md": "Staged\n", "new": "1", "other": "2"})
    git(tree, "add", "README.md", "new")
    write_files(tree, {"README.md": "Hello\n"})
    (tree / "new").unlink()
    committing.commit(str(tree), "topic", "Change", None)
    committed = [git(tree, "show", f"HEAD:{name}") for name in ("README.md", "new", "other")]
    assert (committed, git(tree, "diff", "--cached")) == (["Staged", "1", "2"], "")
