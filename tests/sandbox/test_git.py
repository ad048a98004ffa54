"""Git in a worktree's sandbox, and what crosses between it and the real repository."""

from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from sessions_app.git.checkout import git_folder, operation_under_way
from sessions_app.git.errors import GitError
from sessions_app.git.sandboxed import exchange as exchanging
from sessions_app.git.sandboxed import index, sandbox_git
from sessions_app.git.sandboxed.objects import Intake
from sessions_app.git.sandboxed.private import PrivateFolder
from sessions_app.git.sandboxed.record import Record
from sessions_app.git.shipping import committing, conflicts
from sessions_app.git.snapshots.moments import commits_made_here
from sessions_app.git.untrusted import note_trusted, note_untrusted
from tests.sandbox.git_support import assert_in_step, repository, sandbox_of, work
from tests.support.repositories import add_hook, commit, contents, git, make_repository, write_files

__all__ = ["repository", "sandbox_of", "work"]


@pytest.mark.parametrize("kind", ["linked", "main", "bare", "detached", "unborn"])
def test_commits_and_the_index_cross_both_ways(kind, repository, work, sandbox_of):
    if kind == "main":
        work = repository
    elif kind == "bare":
        git(repository.parent, "clone", "--bare", "shop", "bare.git")
        work = repository.parent / "of-bare"
        git(repository.parent / "bare.git", "worktree", "add", str(work), "main")
        git(work, "config", "user.name", "Test")
        git(work, "config", "user.email", "test@example.com")
    elif kind == "detached":
        git(work, "checkout", "--detach")
    elif kind == "unborn":
        work = make_repository(repository.parent / "new", {})
    inside = sandbox_of(work)

    made = inside.commit("c")
    inside("echo staged > d; git add d; echo more >> d")
    assert_in_step(inside)
    assert git(work, "log", "-1", "--format=%H %an") == f"{made} Test"
    assert git(work, "show", ":d") == "staged"

    theirs = commit(work, {"e": "e\n"})
    assert_in_step(inside)
    assert inside("git rev-parse HEAD") == theirs

    inside("git commit -q --amend -m Amended; echo x > c; git stash -q; git stash pop -q")
    assert_in_step(inside)
    assert git(work, "log", "-1", "--format=%s") == "Amended"
    inside("git reset -q --hard HEAD~")
    assert_in_step(inside)
    assert git(work, "rev-parse", "HEAD") == made
    git(work, "fsck", "--strict")
    assert inside.told == []


def real_state(repository, work):
    """All that is not the agent's to change."""
    common = repository / ".git"
    files = [work / ".git", common / "config", common / "HEAD", *(common / "hooks").iterdir()]
    files += [common / "worktrees/work" / name for name in ("HEAD", "commondir", "gitdir")]
    refs = git(repository, "for-each-ref").splitlines()
    return [each.read_bytes() for each in files], [r for r in refs if "heads/work" not in r]


def test_only_its_own_branch_moves(repository, work, sandbox_of):
    add_hook(repository, "pre-commit", "echo ran >> hook.log")
    git(repository, "tag", "v1")
    before, inside = real_state(repository, work), sandbox_of(work)
    made = inside.commit("c")
    assert (work / "hook.log").read_text() == "ran\n"

    inside(
        'common=$(git rev-parse --git-common-dir); echo "exit 1" > $common/hooks/post-commit; '
        "git update-ref refs/heads/main HEAD; git tag -f v1; git tag v2; git branch other; "
        "git config core.fsmonitor ./mine; git gc -q --prune=now"
    )
    for change in ("echo x > .git", "rm .git", "mv .git moved", "rm -r /run/orca-git/objects/*"):
        assert inside.tries(change)[0], change
    assert inside.exchange(at_rest=True)
    assert git(work, "rev-parse", "HEAD") == made

    inside("git config --unset core.fsmonitor; git symbolic-ref HEAD refs/heads/main")
    on_main = inside.commit("d")
    assert inside.exchange()
    assert git(work, "rev-parse", "HEAD") == made
    assert inside.exchange(at_rest=True)
    assert git(work, "rev-parse", "HEAD") == on_main
    assert ["committed on “main”" in each for each in inside.told] == [True]
    assert real_state(repository, work) == before
    assert_in_step(inside)
    git(repository, "fsck", "--strict")


def test_it_gets_harmless_settings_and_nothing_of_other_worktrees(
    repository, work, sandbox_of, tmp_path, monkeypatch
):
    write_files(tmp_path, {"users/git/ignore": "*.mine\n", "users/config": "[pull]\nrebase\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "users"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "users/config"))
    for setting in (
        ("remote.origin.url", "https://ada:SECRET@example.com/shop.git?t=SECRET"),
        ("http.extraheader", "Authorization: SECRET"),
        ("credential.helper", "!echo SECRET"),
        ("url.https://SECRET@example.com/.insteadOf", "https://example.com/"),
        ("filter.old.clean", "openssl enc -k SECRET"),
        ("user.name", 'Ada "A" \\ L'),
    ):
        git(repository, "config", *setting)
    git(repository, "worktree", "add", "../SECRET", "-b", "sibling")
    write_files(repository, {"a": "stashed", ".git/info/exclude": "*.ours\n"})
    git(repository, "stash")
    git(repository, "config", "commit.gpgsign", "true")
    inside = sandbox_of(work)

    inside.commit("c")
    assert inside("git log -1 --format=%an; git config pull.rebase") == 'Ada "A" \\ L\ntrue'
    assert inside("touch x.mine x.ours; git status --short; git stash list; rm x.*") == ""
    assert inside("git remote get-url origin") == "https://example.com/shop.git"
    assert inside.tries(f"grep -rs SECRET {repository} /run/orca-git")[1] == ""
    assert "SECRET" not in inside("git worktree list")

    inside("git config alias.mine status")
    git(repository, "config", "user.name", "Changed")
    assert_in_step(inside)
    assert inside("git config user.name; git config alias.mine") == "Changed\nstatus"


def test_it_follows_its_base_and_resolves_conflicts(repository, work, sandbox_of):
    inside = sandbox_of(work)
    inside.commit("c")
    base = commit(repository, {"d": "d\n"})
    assert_in_step(inside)
    inside("git rebase -q main")
    inside.commit("a", "ours")
    assert_in_step(inside)
    assert git(work, "rev-parse", "HEAD~2") == base

    theirs = commit(repository, {"a": "theirs\n"})
    begin = partial(conflicts.begin_merge, str(work), theirs, "Merge the base")
    begin()
    assert_in_step(inside)
    inside("git merge --abort")
    assert_in_step(inside)
    assert not operation_under_way(work)

    assert inside.tries("git merge main")[0]
    assert_in_step(inside)
    assert (operation_under_way(work), conflicts.unmerged(str(work))) == ("merge", ["a"])
    conflicts.abort_merge(str(work))
    assert_in_step(inside)
    assert inside.tries("git rev-parse -q --verify MERGE_HEAD")[0]

    begin()
    assert_in_step(inside)
    inside("echo both > a; git add a; git commit -q --no-edit")
    assert_in_step(inside)
    assert not operation_under_way(work)
    assert git(work, "log", "-1", "--format=%s") == "Merge the base"
    assert git(work, "rev-parse", "HEAD^2") == theirs
    assert inside.told == []

    before = git(work, "rev-parse", "HEAD")
    conflicts.begin_merge(str(work), commit(repository, {"e": "e\n"}), "Update")
    assert_in_step(inside)
    assert inside("git rev-parse ORIG_HEAD HEAD@{1} work@{1}").split() == [before] * 3


@pytest.fixture
def at_odds(repository, work, sandbox_of):
    """Its branch and the base have each changed the file `a`."""
    commit(repository, {"a": "theirs\n"})
    commit(work, {"a": "ours\n"})
    return sandbox_of(work)


def test_what_is_unfinished_inside_is_not_committed_outside(at_odds, work):
    note_untrusted(work)
    for operation, begin, end in [
        ("rebase", "rebase main", "rebase --abort"),
        ("cherry-pick", "cherry-pick main", "cherry-pick --abort"),
        ("change of branch", "checkout HEAD~", "checkout work"),
    ]:
        at_odds.tries(f"git {begin}")
        assert at_odds.exchange(at_rest=True)
        with pytest.raises(GitError, match=f"A {operation} in the sandbox is under way"):
            committing.commit(str(work), "work", "Half done", None)
        at_odds(f"git {end}")
        assert at_odds.exchange()
        assert not operation_under_way(work)

    at_odds.tries("git rebase main")
    assert at_odds.exchange()
    note_trusted(work)
    assert not operation_under_way(work)


def test_a_conflict_that_was_resolved_before_it_came_out_counts_as_resolved(at_odds, work):
    at_odds(
        "git merge main || until [ a -nt $(git rev-parse --git-path MERGE_HEAD) ]; do :>a; done"
    )
    assert at_odds.exchange()
    assert (conflicts.unmerged(str(work)), conflicts.unresolved(str(work))) == (["a"], [])


def test_the_commits_that_it_made_are_told_as_they_are_outside(at_odds, repository, work):
    before = commits_made_here(str(work))
    merge = at_odds("git merge main || echo both > a; git commit -qam Both; git rev-parse HEAD")
    own = at_odds.commit("c")
    at_odds("git -c user.email=other@example.com commit -q --allow-empty -m Other")
    commit(repository, {"d": "d\n"})
    assert at_odds.exchange()
    at_odds("git merge main")  # with no conflict, so it only brings the work of others
    assert at_odds.exchange()
    assert commits_made_here(str(work)) == [own, merge.split()[-1], *before]


def test_what_it_has_stashed_is_kept_outside(at_odds, work):
    at_odds("for n in first second; do echo $n > b; git stash -q; done; echo third > b")
    assert at_odds.tries("git merge --autostash main")[0]
    for _twice in range(2):
        assert at_odds.exchange(at_rest=True)
    conflicts.abort_merge(str(work))
    for words, text in zip(at_odds.told, ["third", "second", "first"], strict=True):
        git(work, *words.split("`")[1].split()[1:])
        assert (work / "b").read_text() == f"{text}\n"
        git(work, "checkout", "b")


def test_a_rename_and_a_gc_outside_lose_nothing(repository, work, sandbox_of):
    git(repository, "branch", "spent")
    inside = sandbox_of(work)
    made = inside.commit("c")
    inside("git branch mine; git pack-refs --all; echo d > d; git add d; touch e; git add -N e")
    git(work, "branch", "--move", "work/renamed")
    git(work, "branch", "--delete", "spent")
    git(repository, "gc", "--prune=now")
    write_files(work, {"b": "staged outside\n"})
    git(work, "add", "b")

    assert_in_step(inside)
    assert git(work, "rev-parse", "work/renamed") == made
    assert git(work, "status", "--short").splitlines() == ["M  b", "A  d", "?? e"]
    assert inside("git branch --format='%(refname:short)'").split() == [
        *("main", "mine", "work/renamed")
    ]
    git(repository, "gc", "--prune=now")
    inside("git log -p; git commit -qm More")
    assert_in_step(inside)
    assert inside.told == []


@pytest.mark.parametrize(
    "outside", ["commit --allow-empty -m Theirs", "reset --hard HEAD~", "checkout -b another"]
)
def test_if_both_sides_moved_both_are_kept(outside, work, sandbox_of):
    commit(work, {"c": "c\n"})
    inside = sandbox_of(work)
    ours = inside.commit("d")
    git(work, *outside.split())
    theirs = git(work, "rev-parse", "HEAD")

    assert_in_step(inside)
    kept = f"refs/orca/kept/{ours[:12]}"
    assert git(work, "rev-parse", "HEAD", kept).split() == [theirs, ours]
    assert git(work, "status", "--short") == "A  d"
    assert [kept in each for each in inside.told] == [True]


def test_work_that_is_not_on_its_branch_is_kept_and_told_once(work, sandbox_of):
    tip = commit(work, {"c": "c\n"})
    inside = sandbox_of(work)
    inside("git checkout -qb aside")
    aside = inside.commit("d")
    inside("git checkout -qb older work~")
    older = inside.commit("c", "other")
    for _twice in range(2):
        assert inside.exchange(at_rest=True)
    assert git(work, "rev-parse", "HEAD") == tip
    kept = git(work, "for-each-ref", "--format=%(objectname)", "refs/orca/kept").split()
    assert sorted(kept) == sorted([aside, older])
    assert [("“older”" in each, "“aside”" in each) for each in inside.told] == [(1, 0), (0, 1)]

    inside("git checkout -q work")
    assert inside.tries("git rebase older")[0]
    assert inside.exchange()
    inside("echo both > c; git add c; git rebase --continue")
    assert_in_step(inside)
    assert git(work, "rev-parse", "HEAD~") == older

    assert inside.tries("git rebase aside")[0]
    commit(work, {"c": "from outside\n"})
    assert_in_step(inside)
    assert "rebase" not in inside("git status")


def test_it_waits_for_a_git_that_is_at_work_inside(work, sandbox_of, monkeypatch):
    monkeypatch.setattr(sandbox_git, "PAUSES", ())
    inside = sandbox_of(work)
    old = inside("touch $(git rev-parse --git-path index.lock); git rev-parse HEAD")
    commit(work, {"c": "c\n"})
    assert not inside.exchange()
    assert inside("git rev-parse HEAD") == old
    inside("touch -d '5 minutes ago' $(git rev-parse --git-path index.lock)")
    assert_in_step(inside)

    made = inside.commit("d")
    (lock := git_folder(work) / "index.lock").touch()
    assert not inside.exchange()
    lock.unlink()
    assert_in_step(inside)
    assert (git(work, "rev-parse", "HEAD"), inside.told) == (made, [])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_a_kill_at_any_step_loses_nothing(side, work, sandbox_of, monkeypatch):
    inside, steps_left = sandbox_of(work), [-1]

    def mortal(step):
        def call(*arguments, **options):
            result = step(*arguments, **options)
            steps_left[0] -= 1
            if not steps_left[0]:
                raise Killed
            return result

        return call

    for owner, name in [
        *((exchanging, "run_git"), (Record, "write"), (Intake, "take"), (index, "stage")),
        *((PrivateFolder, "write"), (PrivateFolder, "copy")),
    ]:
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))
    for number in count(1):
        made = inside.commit("c", number) if side == "inside" else commit(work, {"c": f"{number}"})
        steps_left[0] = number
        with suppress(Killed):
            inside.exchange()
        was_killed, steps_left[0] = not steps_left[0], -1
        if side == "inside":
            made = inside(f"echo again{number} > c; git commit -qa --amend -mX; git rev-parse @")
        assert_in_step(inside)
        assert (git(work, "rev-parse", "HEAD"), git(work, "status", "--short")) == (made, "")
        if not was_killed:
            break
    assert number > 3
    assert inside.told == []


def test_what_it_leaves_in_its_git_folder_harms_nothing_outside(
    repository, work, sandbox_of, tmp_path
):
    write_files(tmp_path, {"canary/work": "alive", "canary/index": "alive"})
    canary, inside = contents(tmp_path / "canary"), sandbox_of(work)
    for number, damage in enumerate(
        [
            f"rm -r refs/heads; ln -s {tmp_path}/canary refs/heads",
            f"ln -sf {tmp_path}/canary/index worktrees/work/index",
            f"rm -r worktrees/work; ln -s {tmp_path}/canary worktrees/work",
            "rm packed-refs refs/heads/work; mkfifo packed-refs refs/heads/work",
            "echo nonsense > worktrees/work/index",
            "echo 'ref: refs/../../../canary/work' > worktrees/work/HEAD",
            "rm -r *",
        ]
    ):
        inside(f"cd {repository}/.git; {damage}")
        theirs = commit(work, {"c": f"{number}"})
        inside.exchange(at_rest=True)
        assert_in_step(inside)
        assert (git(work, "rev-parse", "HEAD"), git(work, "status", "--short")) == (theirs, "")
    assert contents(tmp_path / "canary") == canary


def test_what_git_outside_must_not_meet_stays_inside(repository, work, sandbox_of):
    inside = sandbox_of(work)
    tip = git(work, "rev-parse", "HEAD")
    inside("git update-index --skip-worktree a; git update-index --assume-unchanged b")
    inside("echo hidden > a; echo hidden > b")
    assert inside.exchange()
    assert git(work, "diff", "--name-only").split() == ["a", "b"]

    inside(
        "for n in $(seq 120); do echo $n > $n; done; git add [0-9]*; "
        "tree=$(printf '040000 tree %s\\t.git\\n' $(git write-tree) | git mktree); "
        "git update-ref HEAD $(git commit-tree -p HEAD -m Bad $tree)"
    )
    assert not inside.exchange()
    assert not inside.exchange()
    assert not list((repository / ".git/objects/pack").iterdir())
    inside("git rm -qf [0-9]*")
    inside(f"git update-ref HEAD {tip}; git update-index --add --cacheinfo 160000,{tip},nested")
    assert inside.exchange()
    inside("git commit -qm Nested")
    assert not inside.exchange()
    assert (git(work, "rev-parse", "HEAD"), git(work, "ls-files").split()) == (tip, ["a", "b"])
    assert ["nested" in each for each in inside.told] == [False, True, True]

    inside("git rm -q --cached nested; for n in $(seq 120); do echo $n > $n; done")
    inside("git add -A; git commit -q --amend -m Mended")
    assert inside.exchange()
    assert git(work, "log", "-1", "--format=%s") == "Mended"


def test_git_can_stash_and_clean_around_the_stand_ins(work, sandbox_of):
    commit(work, {".claude/settings.json": "{}"}, "Add settings")
    inside = sandbox_of(work)
    inside("touch new; git stash -u; git stash pop; git clean -fd; test ! -e new; git add -A")
    assert inside("git status --short") == ""

    git(work, "rm", "-r", ".claude")
    inside.start()("git clean -fd")
