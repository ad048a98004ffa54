"""A rewind takes back what the chat did, and nothing else."""

import shutil

import pytest

from sessions_app.git import changes
from sessions_app.git.shipping import merging
from sessions_app.git.snapshots import taking_back
from sessions_app.git.snapshots.taking import Snapshots
from tests.git.refusal import refused
from tests.git.squashing import land
from tests.git.turns import Chat
from tests.support.repositories import commit, contents, everything, git, write_files
from tests.support.stores import collect_garbage


@pytest.fixture
def chat(snapshots):
    return Chat(snapshots)


@pytest.fixture
def in_main(repository, snapshots):
    return Chat(Snapshots(str(repository), snapshots.stores / "main"))


def text(**changed):
    return "".join(f"{changed.get(name, name)}\n" for name in "abcdefghi")


def status(folder):
    return git(folder, "status", "--short", "--branch", "--untracked-files").split("\n")[1:]


def log(folder):
    return git(folder, "log", "--first-parent", "--format=%s").split("\n")[:-1]


def rewind_and_undo(chat, folder):
    """Rewinds, having seen that an undo brings everything back, even after the user's gc."""
    before = everything(folder)
    plan = chat.rewind()
    after = everything(folder)
    collect_garbage(folder)
    chat.undo()
    assert everything(folder) == before
    chat.undo()
    assert everything(folder) == after
    git(folder, "fsck", "--full")
    return plan


def test_what_a_turn_staged_is_unstaged_and_what_the_user_had_staged_is_staged(tree, chat):
    write_files(tree, {"README.md": "Staged\n"})
    git(tree, "add", "README.md")
    write_files(tree, {"README.md": "On disk\n", "mine": "untracked"})
    before = everything(tree)
    with chat.turn():
        write_files(tree, {"bad": "code"})
        git(tree, "add", "--all")
    collect_garbage(tree)
    rewind_and_undo(chat, tree)
    assert everything(tree) == before


def test_a_turns_work_that_the_user_staged_leaves_the_index_too(tree, chat):
    commit(tree, {"a": text()})
    with chat.turn():
        write_files(tree, {"a": text(a="chat"), "new": "chat"})
    write_files(tree, {"a": text(a="chat", i="user")})
    git(tree, "add", "--all")
    rewind_and_undo(chat, tree)
    assert (status(tree), (tree / "a").read_text()) == (["M  a"], text(i="user"))
    assert chat.rewind().files == []


def test_a_turns_work_that_is_left_only_in_the_index_goes_back(tree, chat):
    with chat.turn():
        write_files(tree, {"README.md": "chat"})
    git(tree, "add", "--all")
    write_files(tree, {"README.md": "Hello\n"})
    rewind_and_undo(chat, tree)
    assert status(tree) == []


def test_a_file_that_a_turn_meant_to_add_leaves_the_index(tree, chat):
    with chat.turn():
        write_files(tree, {"new": "chat"})
        git(tree, "add", "--intent-to-add", "new")
    chat.rewind()
    assert status(tree) == []


def test_a_turns_commits_leave_the_branch(tree, chat):
    write_files(tree, {"mine": "swept into its commit"})
    before = everything(tree)
    for name in ("one", "two"):
        with chat.turn():
            commit(tree, {name: name}, name)
    assert rewind_and_undo(chat, tree).dropped == ["one", "two"]
    assert everything(tree) == before


@pytest.mark.parametrize(
    "command", ["commit --amend -am Amended", "reset --hard HEAD~2", "reset --soft HEAD~1"]
)
def test_commits_that_a_turn_rewrote_come_back(tree, chat, command):
    commit(tree, {"a": "1"}, "First"), commit(tree, {"b": "2"}, "Second")
    before = everything(tree)
    with chat.turn():
        write_files(tree, {"a": "chat"})
        git(tree, *command.split())
    rewind_and_undo(chat, tree)
    assert everything(tree) == before


def test_the_first_commit_of_all_can_be_taken_back(repository, in_main):
    git(repository, "update-ref", "-d", "HEAD")
    with in_main.turn():
        commit(repository, {"new": "1"})
    in_main.rewind()
    assert (status(repository), git(repository, "branch", "-l", "main")) == (["A  README.md"], "")
    in_main.undo()
    assert status(repository) == []


@pytest.mark.parametrize("when", ["in the turn", "after it"])
@pytest.mark.parametrize("how", ["merge", "rebase"])
@pytest.mark.parametrize("commits", [False, True], ids=["edits", "commits"])
def test_an_update_from_main_stays(repository, tree, chat, when, how, commits):
    commit(repository, {"a": text()}, "Base")
    git(tree, "merge", "main")
    commit(tree, {"earlier": "1"}, "Earlier")
    theirs = commit(repository, {"theirs": "1", "a": text(i="theirs")}, "Theirs")

    def update():
        git(tree, how, "--autostash", *(["--no-edit"] if how == "merge" else []), "main")

    with chat.turn():
        write_files(tree, {"a": text(a="chat"), "new": "chat"})
        if commits:
            commit(tree, {}, "Chat")
        if when == "in the turn":
            update()
    if when == "after it":
        update()
    rewind_and_undo(chat, tree)
    assert (status(tree), (tree / "a").read_text()) == ([], text(i="theirs"))
    assert git(tree, "log", "--no-merges", "--format=%s", "main..") == "Earlier"
    assert git(tree, "merge-base", "HEAD", "main") == theirs


def test_an_update_with_nothing_left_to_merge_becomes_main_itself(repository, tree, chat):
    with chat.turn():
        commit(tree, {"new": "chat"})
    theirs = commit(repository, {"theirs": "1"})
    git(tree, "merge", "--no-edit", "main")
    rewind_and_undo(chat, tree)
    assert (git(tree, "rev-parse", "HEAD"), status(tree)) == (theirs, [])


@pytest.mark.parametrize("autocrlf", ["false", "true"])
@pytest.mark.parametrize("how", ["--ff-only", "--no-ff"])
def test_a_branch_that_was_merged_into_main_during_a_turn_stays(
    repository, tree, in_main, how, autocrlf
):
    git(repository, "config", "core.autocrlf", autocrlf)
    commit(tree, {"feature": "1\n", "README.md": "Theirs\n"})
    with in_main.turn():
        git(repository, "merge", "--no-edit", how, "topic")
        merged = everything(repository)[0], git(repository, "rev-parse", "HEAD")
        write_files(repository, {"new": "chat"})
    git(repository, "worktree", "remove", tree)
    git(repository, "branch", "-D", "topic")
    collect_garbage(repository)
    assert rewind_and_undo(in_main, repository).files == ["new"]
    assert (contents(repository), git(repository, "rev-parse", "HEAD")) == merged


def test_the_users_later_commit_stays_with_its_author_and_date(tree, chat):
    with chat.turn():
        commit(tree, {"new": "chat"}, "Chat")
    write_files(tree, {"mine": "1"})
    git(tree, "add", "mine")
    git(tree, "commit", "--author=Grace <g@example.com>", "--date=2001-01-01", "-m", "Mine\n\nWhy")
    about = git(tree, "log", "-1", "--format=%an %ad %cn %cd %B")
    plan = rewind_and_undo(chat, tree)
    assert (log(tree), status(tree), plan.remade) == (["Mine"], [], 1)
    assert git(tree, "log", "-1", "--format=%an %ad %cn %cd %B") == about


def test_a_commit_that_the_user_made_during_the_turn_stays(tree, chat):
    write_files(tree, {"mine": "1"})
    with chat.turn():
        chat.users_commits.append(commit(tree, {}, "Mine"))
        write_files(tree, {"new": "chat"})
    rewind_and_undo(chat, tree)
    assert (log(tree), status(tree)) == (["Mine"], [])


def test_a_commit_that_someone_else_made_here_during_the_turn_stays(tree, chat):
    with chat.turn():
        commit(tree, {"new": "chat"}, "Chat")
        write_files(tree, {"README.md": "Grace's\n"})
        git(tree, "-c", "user.email=grace@example.com", "commit", "-am", "Theirs")
    assert chat.rewind().files == ["new"]
    assert (log(tree), status(tree)) == (["Theirs"], [])


def test_the_users_work_that_a_turn_staged_and_they_committed_stays(tree, chat):
    write_files(tree, {"mine": "1"})
    with chat.turn():
        git(tree, "add", "mine")
    commit(tree, {}, "Mine")
    assert (chat.rewind().files, status(tree)) == ([], [])


@pytest.mark.parametrize("by", ["push", "merge", "tag"])
def test_published_commits_stay_and_their_files_go_back(repository, tree, chat, by):
    with chat.turn():
        first = commit(tree, {"one": "1"}, "One")
        commit(tree, {"two": "2"}, "Two")
    ref = {"push": "refs/remotes/origin/topic", "merge": "refs/heads/main", "tag": "refs/tags/v1"}
    git(repository, "update-ref", ref[by], first)
    plan = rewind_and_undo(chat, tree)
    assert (plan.published, plan.dropped) == (["One"], ["Two"])
    assert (log(tree), status(tree)) == (["One"], [" D one"])


def test_commits_that_main_took_as_a_squash_stay(tree, chat):
    with chat.turn():
        commit(tree, {"one": "1"}, "One")
    land(tree, "topic", "main", squash=True, message="Squashed")
    assert (chat.rewind().published, status(tree)) == (["One"], [" D one"])


def test_edits_between_turns_and_since_stay(tree, chat):
    commit(tree, {"a": text()})
    with chat.turn():
        write_files(tree, {"a": text(a="chat")})
    write_files(tree, {"a": text(a="chat", e="user"), "mine": "1"})
    with chat.turn():
        write_files(tree, {"a": text(a="chat", c="chat", e="user"), "mine": "chat"})
    write_files(tree, {"a": text(a="chat", c="chat", e="user", i="user")})
    rewind_and_undo(chat, tree)
    assert [(tree / name).read_text() for name in ("a", "mine")] == [text(e="user", i="user"), "1"]


def test_an_undo_keeps_what_was_done_since_the_rewind(tree, chat):
    with chat.turn():
        commit(tree, {"new": "chat"}, "Chat")
    chat.rewind()
    commit(tree, {"mine": "1"}, "Mine")
    write_files(tree, {"draft": "2"})
    chat.undo()
    assert (log(tree), status(tree)) == (["Mine", "Chat"], ["?? draft"])
    chat.rewind()
    assert (log(tree), status(tree)) == (["Mine"], ["?? draft"])


@pytest.mark.parametrize("mine", [{"new": "user"}, {"README.md/inside": "user"}])
def test_a_later_edit_in_the_way_is_overwritten_only_on_request(tree, chat, mine):
    start = contents(tree)
    with chat.turn():
        write_files(tree, {"new": "chat"})
        (tree / "README.md").unlink()
    write_files(tree, mine)
    before = everything(tree)
    with refused("changed_since", *mine):
        chat.rewind()
    assert everything(tree) == before
    chat.rewind(overwrite=True)
    assert contents(tree) == start
    chat.undo()
    assert everything(tree) == before


def test_an_ignored_file_is_neither_overwritten_nor_deleted(tree, chat):
    write_files(tree, {".gitignore": ".env\n", ".env": "KEY=1", "local.cfg": "old"})
    with chat.turn():
        write_files(tree, {".gitignore": "local.cfg\n"})
    write_files(tree, {"local.cfg": "the user's"})
    with refused("changed_since", "local.cfg"):
        chat.rewind()
    write_files(tree, {"local.cfg": "old"})
    rewind_and_undo(chat, tree)
    assert contents(tree).keys() == {"README.md", ".gitignore", ".env", "local.cfg"}


def built_on(tree):
    commit(tree, {"new": "user"}, "Mine")


def another_branch(tree):
    git(tree, "checkout", "-b", "other", "main")


def half_merged(tree):
    git(tree, "merge", "--no-commit", "--no-ff", git(tree, "commit-tree", "-p@", "-mx", "@^{tree}"))


@pytest.mark.parametrize(
    ("then", "code"),
    [
        (built_on, "commit_builds_on_it"),
        (another_branch, "branch_changed"),
        (half_merged, "operation_under_way"),
    ],
)
def test_what_cannot_be_done_cleanly_is_refused(tree, chat, then, code):
    with chat.turn():
        commit(tree, {"new": "chat"})
    then(tree)
    before = everything(tree)
    with refused(code):
        chat.rewind(overwrite=True)
    assert everything(tree) == before


def test_a_rewrite_that_was_pushed_is_refused(tree, chat):
    commit(tree, {"a": "1"})
    with chat.turn():
        git(tree, "commit", "--amend", "-m", "Other words")
        git(tree, "update-ref", "refs/remotes/origin/topic", "HEAD")
    with refused("history_rewritten"):
        chat.rewind()


def test_a_locked_index_changes_nothing(tree, chat):
    with chat.turn():
        commit(tree, {"new": "chat"})
    before = everything(tree)
    write_files(git(tree, "rev-parse", "--absolute-git-dir"), {"index.lock": ""})
    with refused("git_failed", "index.lock"):
        chat.rewind()
    assert everything(tree) == before


@pytest.mark.parametrize("rewrite", ["commit --amend -m Reworded", "rebase main"])
def test_a_rewind_outlasts_the_users_rewriting_and_gc(repository, tree, chat, rewrite):
    commit(tree, {"a": "1"}), commit(tree, {"a": "2"})
    commit(repository, {"theirs": "1"})
    with chat.turn():
        commit(tree, {"a": "chat"}, "Chat")
    git(tree, *rewrite.split())
    collect_garbage(tree)
    rewind_and_undo(chat, tree)
    assert (tree / "a").read_text() == "2"
    assert "Chat" not in log(tree)


def test_a_sparse_checkout_that_a_turn_changed_shows_no_deletion(tree, chat):
    commit(tree, {"near/a": "1", "far/b": "2", "far/c": "3"})
    git(tree, "sparse-checkout", "set", "near")
    with chat.turn():
        git(tree, "sparse-checkout", "set", "far")
        commit(tree, {"far/b": "chat"})
    rewind_and_undo(chat, tree)
    assert (status(tree), contents(tree).keys()) == ([], {"README.md", "far/b", "far/c"})


def test_a_filtered_file_that_went_back_is_no_change(tree, chat):
    for key, value in {"clean": "tr a-z A-Z", "smudge": "tr A-Z a-z"}.items():
        git(tree, "config", f"filter.x.{key}", value)
    commit(tree, {".gitattributes": "*.psd filter=x\n", "a.psd": "one"})
    with chat.turn():
        commit(tree, {"a.psd": "three"})
    chat.rewind()
    assert (changes.uncommitted(str(tree)), (tree / "a.psd").read_text()) == ([], "one")


def test_an_old_snapshot_takes_back_files_and_spares_what_was_merged(repository, tree, in_main):
    commit(tree, {"feature": "1", "README.md": "Theirs\n"})
    with in_main.turn(known_by="tree"):
        git(repository, "merge", "topic")
        commit(repository, {"committed": "chat"}, "Chat")
        write_files(repository, {"staged": "chat"})
        git(repository, "add", "staged")
    write_files(repository, {"mine": "1"})
    rewind_and_undo(in_main, repository)
    assert (log(repository)[0], status(repository)) == ("Chat", [" D committed", "?? mine"])


def test_a_pruned_snapshot_is_refused(tree, chat, snapshots):
    with chat.turn():
        write_files(tree, {"new": "chat"})
    shutil.rmtree(snapshots.stores)
    with refused("no_snapshot"):
        taking_back.plan(Snapshots(str(tree), snapshots.stores / "one"), chat.wish())


@pytest.mark.parametrize("during_turn", [False, True])
@pytest.mark.parametrize("how", [("cherry-pick", "-x"), ("merge", "--squash")])
def test_what_the_chat_copied_from_main_stays_once_main_is_merged(
    repository, tree, chat, how, during_turn
):
    commit(repository, {"a": text()})
    git(tree, "merge", "main")
    with chat.turn():
        commit(repository, {"a": text(a="fixed"), "fix": "1"}, "Fix")
        git(tree, *how, "main")
        commit(tree, {"a": text(a="fixed", i="chat")}, "Chat")
        if during_turn:
            merging.merge(str(tree), "main", "topic")
    if not during_turn:
        merging.merge(str(tree), "main", "topic")
    rewind_and_undo(chat, tree)
    assert (contents(tree), status(tree)) == (contents(repository), [])


def resolve(tree):
    git(tree, "merge", "--no-commit", "--strategy=ours", "main")
    commit(tree, {"README.md": "Botched\n"}, "Resolve")


def merge_own_branch(tree):
    git(tree, "switch", "--create", "side")
    commit(tree, {"bad": "code"})
    git(tree, "switch", "topic")
    git(tree, "merge", "--no-ff", "--message=Merge side", "side")


def amend_and_rebase(tree):
    write_files(tree, {"mine": "Chat\n"})
    git(tree, "commit", "--all", "--amend", "--no-edit")
    git(tree, "rebase", "main")


@pytest.mark.parametrize("work", [resolve, merge_own_branch, amend_and_rebase])
def test_a_turns_work_inside_a_merge_or_a_rebase_goes_back(repository, tree, chat, work):
    commit(repository, {"README.md": "Theirs\n"})
    commit(tree, {"mine": "Mine\n"}, "Mine")
    before = contents(tree), log(tree), []
    with chat.turn():
        work(tree)
    assert rewind_and_undo(chat, tree).files
    assert (contents(tree), log(tree), status(tree)) == before


def test_a_resolved_merge_that_is_published_undoes_nobodys_work(repository, tree, chat):
    commit(repository, {"theirs": "1"})
    commit(tree, {"mine": "1"})
    with chat.turn():
        git(tree, "merge", "--no-commit", "main")
        commit(tree, {}, "Resolve")
    git(tree, "tag", "released")
    assert (chat.rewind().files, status(tree)) == ([], [])


@pytest.mark.parametrize("how", [("cherry-pick", "--no-commit"), ("merge", "--no-commit")])
def test_what_the_chat_took_from_main_stays_once_the_user_rebases_on_it(
    repository, tree, chat, how
):
    commit(repository, {"theirs": "1"}, "Theirs")
    commit(tree, {"mine": "1"}, "Mine")
    with chat.turn():
        git(tree, *how, "main")
        commit(tree, {}, "Chat")
    git(tree, "rebase", "main")
    chat.rewind()
    assert (log(tree), status(tree)) == (["Mine", "Theirs"], [])
