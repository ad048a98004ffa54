"""Resolving a merge in a worktree."""

import pytest

from sessions_app.git.shipping import conflicts, resolving
from tests.git.refusal import refused
from tests.git.squashing import land
from tests.support.repositories import add_worktree, commit, contents, git, make_repository

LINES = "top\r\n{}\r\n1\r\n2\r\n3\r\n4\r\n{}\r\n"


@pytest.fixture
def merging(tmp_path):
    """A worktree with a conflict of each kind."""
    before = {"text": LINES.format("a", "b"), "picture": b"\0a", "gone [1]": "a"}
    main = make_repository(tmp_path / "main", before)
    git(main, "config", "merge.conflictStyle", "diff3")
    topic = add_worktree(main)
    commit(topic, {"text": LINES.format("mine", "me"), "picture": b"\0mine", "gone [1]": "mine"})
    (main / "gone [1]").unlink()
    tip = commit(main, {"text": LINES.format("yours", "you"), "picture": b"\0yours"})
    conflicts.begin_merge(str(topic), tip, "Merge main")
    return topic


def resolve(folder, path, keep, text=""):
    [shown] = (each for each in resolving.list_conflicts(str(folder)) if each.path == path)
    resolving.resolve(str(folder), path, shown.version, keep, text)


@pytest.mark.parametrize(
    ("side", "keep", "text"),
    [
        ("ours", "ours", LINES.format("mine", "me")),
        ("theirs", "theirs", LINES.format("yours", "you")),
        ("ours", "both", LINES.format("mine\r\nyours", "me\r\nyou")),
        ("theirs", "text", "typed\r\n"),
    ],
)
def test_each_choice_gives_what_it_says(merging, side, keep, text):
    (merging / "unrelated").write_text("1")
    resolve(merging, "text", keep, "typed\n")
    with refused("conflict", "gone [1], picture"):
        conflicts.finish_merge(str(merging))
    for path in ("picture", "gone [1]"):
        resolve(merging, path, side)
    conflicts.finish_merge(str(merging))

    others = (
        {"picture": b"\0mine", "gone [1]": b"mine"} if side == "ours" else {"picture": b"\0yours"}
    )
    found = {name: content for name, (content, _executable) in contents(merging).items()}
    assert found == {"text": text.encode(), "unrelated": b"1", **others}
    assert git(merging, "status", "--short") == "?? unrelated"
    assert git(merging, "log", "-1", "--merges", "--format=%B") == "Merge main"


def test_a_file_that_changed_since_it_was_shown_is_left_alone_and_an_abort_undoes_all(merging):
    shown = resolving.list_conflicts(str(merging))[-1]
    assert shown.regions == [["mine\r\n", "yours\r\n"], ["me\r\n", "you\r\n"]]
    (merging / "text").write_text("By hand")
    with refused("file_changed"):
        resolving.resolve(str(merging), "text", shown.version, "ours")
    conflicts.abort_merge(str(merging))
    assert git(merging, "status", "--short") == ""
    with refused("no_merge"):
        conflicts.finish_merge(str(merging))


@pytest.mark.parametrize("conflicting", [False, True])
def test_a_branch_does_not_meet_its_own_squash(tmp_path, conflicting):
    main = make_repository(tmp_path / "main")
    topic = add_worktree(main)
    commit(topic, {"edited": "1", "deleted": "1"})
    land(main, git(topic, "branch", "--show-current"), "main", squash=True, message="Squash")
    (topic / "deleted").unlink()
    own = commit(topic, {"edited": "2", "ours": "1"})
    tip = commit(main, {"ours" if conflicting else "theirs": "2"})

    conflicts.begin_merge(str(topic), tip, "Merge main")
    assert conflicts.unmerged(str(topic)) == ["ours"] * conflicting
    if conflicting:
        resolve(topic, "ours", "ours")
        conflicts.finish_merge(str(topic))
    assert ((topic / "edited").read_text(), (topic / "deleted").exists()) == ("2", False)
    assert git(topic, "log", "-1", "--format=%P %s") == f"{own} {tip} Merge main"
