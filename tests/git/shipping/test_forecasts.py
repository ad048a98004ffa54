import pytest

from sessions_app.git.shipping.forecasts import Forecast, conflicts_between, forecast, shared_files
from sessions_app.git.shipping.squashes import remember_squash
from sessions_app.git.snapshots.store import Store
from tests.support.repositories import add_worktree, commit, contents, everything, git, write_files

LINES = "".join(f"{number}\n" for number in range(20))


class Branch:
    def __init__(self, repository, name):
        self.name, self.folder = name, add_worktree(repository, name)
        self.store, self.last = Store(self.folder, repository.parent / "stores"), Forecast()

    def look(self, *, afresh=False):
        tips = git(self.folder, "rev-parse", "HEAD", "main").split()
        self.last = forecast(self.store, self.name, *tips, Forecast() if afresh else self.last)
        return self.last


@pytest.fixture
def work(repository):
    commit(repository, {"a.txt": LINES, "b.txt": LINES})
    return Branch(repository, "work")


def squash(repository, work):
    git(repository, "merge", "--squash", work.name)
    return commit(repository, {})


@pytest.mark.parametrize("change", [commit, write_files])
def test_it_names_just_the_files_that_conflict_and_changes_nothing(repository, work, change):
    change(work.folder, {"a.txt": LINES + "ours\n", "b.txt": "top\n" + LINES, "new é": "ours"})
    commit(repository, {"a.txt": LINES + "base\n", "b.txt": LINES + "end\n", "new é": "base"})
    before = everything(work.folder), contents(repository / ".git/objects")
    found = work.look()
    assert (found.conflicts, found.behind) == (["a.txt", "new é"], 1)
    assert (found.uncommitted, found.landed_in) == (change is write_files, "")
    assert (everything(work.folder), contents(repository / ".git/objects")) == before


def test_an_uncommitted_deletion_or_rename_counts(repository, work):
    (work.folder / "a.txt").unlink()
    commit(repository, {"a.txt": LINES + "base\n", "README.md": "Changed\n"})
    assert work.look().conflicts == ["a.txt"]
    (work.folder / "moved.txt").write_text(LINES)
    assert (work.look().conflicts, set(work.last.files)) == ([], {"a.txt", "moved.txt"})


def test_it_heeds_union_merges_and_runs_no_program_that_the_repository_names(repository, tmp_path):
    attributes = "log merge=union\n*.txt merge=mine\n"
    commit(repository, {".gitattributes": attributes, "log": "", "a.txt": LINES, "b.txt": LINES})
    git(repository, "config", "merge.mine.driver", f"touch {tmp_path}/ran")
    work = Branch(repository, "work")
    commit(work.folder, {"log": "ours\n", "a.txt": "top\n" + LINES, "b.txt": "ours\n"})
    commit(repository, {"log": "base\n", "a.txt": LINES + "end\n", "b.txt": "base\n"})
    assert work.look().conflicts == ["b.txt"]
    assert not (tmp_path / "ran").exists()


def test_other_work_is_not_blamed_for_what_the_base_changed(repository, work):
    write_files(work.folder, {"a.txt": "ours\n", "b.txt": LINES + "ours\n", "docs": "a file"})
    commit(repository, {"a.txt": "base\n"})
    other = Branch(repository, "other")
    write_files(other.folder, {"b.txt": "top\n" + LINES})
    assert conflicts_between(work.store, work.look(), other.look()) == []
    write_files(other.folder, {"b.txt": LINES + "theirs\n"})
    assert conflicts_between(work.store, work.last, other.look()) == ["b.txt"]
    assert shared_files(work.last.files, ["docs/deep/page.md", "doc"]) == {"docs"}


def test_what_never_reached_the_base_has_not_landed(repository, work):
    assert not work.look().landed_in
    commit(repository, {"base.txt": "1"})
    git(work.folder, "merge", "main")
    assert not work.look().landed_in
    commit(work.folder, {"a.txt": "ours\n"})
    work.look()
    git(work.folder, "revert", "--no-edit", "HEAD")
    assert not work.look().landed_in
    git(work.folder, "reset", "--hard", "main")
    assert (work.look().landed_in, work.last.files) == ("", {})


@pytest.mark.parametrize("how", ["forward", "merge", "squash", "squash by Orca", "pick"])
def test_it_has_landed_until_it_changes_again(repository, work, how):
    commit(work.folder, {"a.txt": "first\n"})
    head = commit(work.folder, {"a.txt": "second\n", "new.txt": "1"})
    if how != "forward":
        commit(repository, {"base.txt": "1"})
    if how == "squash by Orca":
        remember_squash(str(repository), "work", head, squash(repository, work))
    elif how == "squash":
        squash(repository, work)
    else:
        git(repository, *(("cherry-pick", "..work") if how == "pick" else ("merge", "work")))
    assert work.look().landed_in

    commit(repository, {"a.txt": "built on since\n"})
    assert work.look().landed_in
    assert work.look(afresh=True).landed_in
    assert (work.last.files, work.last.conflicts) == ({}, [])

    write_files(work.folder, {"more.txt": "1"})
    assert not work.look().landed_in
    commit(work.folder, {})
    assert (work.look().landed_in, "more.txt" in work.last.files) == ("", True)
    # Git has no record of another's squash or pick, so there the merge really would conflict.
    assert work.last.conflicts == (["a.txt"] if how in ("squash", "pick") else [])


def test_a_landing_that_the_base_takes_back_opens_the_work_again(repository, work):
    commit(work.folder, {"a.txt": "ours\n"})
    squash(repository, work)
    assert work.look().landed_in
    git(repository, "reset", "--hard", "HEAD~")
    assert (work.look().landed_in, list(work.last.files)) == ("", ["a.txt"])
