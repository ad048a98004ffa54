import time

import pytest

from review_app.models import PullRequest, Watch
from review_app.pulls import actions, store
from review_app.rules.pulls import pause_between_looks
from sessions_app.models import Repository
from tests.support.refusals import refused
from tests.support.repositories import commit, git, write_files


def test_one_query_serves_a_repository_until_nothing_is_open(shop):
    first = shop.open()
    worktree, _folder = shop.new_worktree("tax")
    second = shop.open(worktree=worktree)
    first.run_check("tests", "FAILURE")
    first.run_check("tests", "SUCCESS")  # it was run again
    first.run_check("docs", "SKIPPED")
    first.set_status("deploy", "PENDING", targetUrl="javascript:alert(1)")
    first.review("writer", "APPROVED", "Good.")
    first.review("reader", "CHANGES_REQUESTED")
    second.merge_state = "DIRTY"
    shop.github.requests.clear()
    pull = shop.look()

    assert shop.github.requests == ["Look"]
    assert [(c["name"], c["result"], bool(c["url"])) for c in pull.checks] == [
        ("CI / docs", "skipped", True),
        ("CI / tests", "passed", True),
        ("deploy", "pending", False),
    ]
    assert (pull.result, pull.decision, pull.has_news) == ("pending", "approved", False)
    assert PullRequest.objects.get(worktree=worktree).obstacle == "It conflicts with main."

    for number in range(100):
        first.run_check(f"shard {number}", "FAILURE" if number == 99 else "SUCCESS")
    del shop.project.pulls[second.number]
    assert shop.look().result == "failed"
    assert "Could not resolve" in PullRequest.objects.get(worktree=worktree).trouble

    shop.project.pulls[second.number] = second
    first.state = second.state = "CLOSED"
    shop.look()
    assert not shop.looks


def test_it_backs_off_at_the_rate_limit_and_says_why(shop):
    shop.open()
    github = shop.github

    def held_for():
        seconds = Watch.objects.get().held_until.timestamp() - time.time()
        Watch.objects.update(held_until=None)
        return seconds

    github.remaining = 0
    assert "API rate limit exceeded" in shop.look().trouble
    github.requests.clear()
    store.remote_changed(shop.repository)
    assert shop.looks.get().run_after.timestamp() == github.reset
    shop.look()
    with refused("rate_limited", "asks again in"):
        shop.do(actions.refresh_pull_request)
    assert github.requests == []
    held_for()

    github.remaining = 4000
    github.faults["Look"] = 403, {"Retry-After": 3000}, {"message": "A secondary rate limit."}
    assert "secondary" in shop.look().trouble
    assert 2000 < held_for() <= 3000

    github.faults["Look"] = 401, {}, {"message": "Bad credentials"}
    assert "Bad credentials. Run `gh auth login`" in shop.look().trouble
    assert Watch.objects.get().failures == 3

    github.faults.clear()
    github.remaining = 400  # which is left for the user's other tools
    assert shop.look().trouble == ""
    assert Watch.objects.get().held_until.timestamp() == github.reset


def test_looks_grow_rarer_with_quiet_and_with_failures():
    assert [pause_between_looks(quiet, 0) for quiet in (0, 600, 7200)] == [15, 60, 300]
    assert [pause_between_looks(0, n) for n in (1, 2, 3, 5000)] == [60, 120, 240, 1800]


def test_only_the_commit_that_the_user_saw_is_merged_and_no_rule_is_passed_over(shop):
    theirs = shop.open()
    seen = theirs.head
    head = commit(shop.folder, {"a": "1"})
    git(shop.folder, "push")
    with refused("head_changed", "new commits since you looked"):
        shop.do(actions.merge_pull_request, seen, "", False)
    with refused("bad_method", "only by: squash, merge"):
        shop.do(actions.merge_pull_request, head, "rebase", False)
    theirs.merge_state = "BLOCKED"
    with refused("not_mergeable", "rules for main"):
        shop.do(actions.merge_pull_request, head, "", True)
    theirs.merge_state = "UNSTABLE"
    theirs.run_check("tests", "FAILURE")
    with refused("checks_not_passed", "not all passed"):
        shop.do(actions.merge_pull_request, head, "", False)

    merge = theirs.merge

    def merge_after_a_push(*how):
        git(shop.project.bare, "update-ref", "refs/heads/totals", seen)
        merge(*how)

    theirs.merge = merge_after_a_push
    with refused("github_refused", "Head branch was modified"):
        shop.do(actions.merge_pull_request, head, "", True)
    assert theirs.state == "OPEN"

    theirs.merge = merge
    shop.github.lost_answers.add("MergePullRequest")
    shop.do(actions.merge_pull_request, seen, "merge", False)
    assert shop.pull.is_merged
    assert git(shop.main, "rev-parse", "origin/main^2") == seen
    assert shop.folder.exists()


@pytest.mark.parametrize("more", ["", "edit", "commit", "turn"])
def test_a_merged_worktree_is_removed_unless_it_holds_more(shop, more):
    Repository.objects.update(remove_after_landing=True)
    theirs, bare = shop.open(), shop.project.bare
    suggestion = git(bare, "commit-tree", "-p", "totals", "-m", "Theirs", "totals^{tree}")
    git(bare, "update-ref", "refs/heads/totals", suggestion)
    theirs.merge()
    git(bare, "branch", "-D", "totals")
    if more == "turn":
        shop.say("One more thing")
    elif more:
        (commit if more == "commit" else write_files)(shop.folder, {"later": "x"})

    assert shop.look().is_merged
    assert shop.folder.exists() == bool(git(shop.main, "branch", "--list", "totals")) == bool(more)
    assert not shop.looks
