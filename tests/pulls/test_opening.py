import pytest

from review_app import actions as review_actions
from review_app.models import Issue, PullRequest
from review_app.pulls import actions, drafting, store
from sessions_app.models import Repository
from tests.support import records
from tests.support.refusals import refused
from tests.support.repositories import commit, git, write_files


def test_a_draft_is_committed_pushed_linked_and_made_ready(shop):
    write_files(shop.folder, {"notes": "x"})
    theirs = shop.open("draft", "commit")
    assert (theirs.title, theirs.body, theirs.draft) == ("Totals", "Why.", True)
    assert git(shop.project.bare, "show", "totals:notes") == "x"
    pull = shop.pull
    assert (pull.url, pull.head, pull.is_draft) == (f"{shop.project.url}/pull/1", theirs.head, True)
    assert pull.merge_methods == ["squash", "merge"]

    shop.do(actions.mark_ready)
    assert not theirs.draft
    assert shop.pull.is_ready_to_merge


def test_githubs_reason_is_shown_and_one_that_exists_is_linked(shop):
    git(shop.folder, "reset", "--hard", "main")
    with refused("gh_failed", "No commits between main and totals"):
        shop.open()
    assert not PullRequest.objects.exists()
    assert not shop.looks

    commit(shop.folder, {"a": "1"})
    shop.github.lost_answers.add("PullRequestCreate")
    with refused("gh_failed", "502"):
        shop.open()
    assert (shop.pull.number, shop.pull.title) == (1, "Totals")

    write_files(shop.folder, {"notes": "x"})
    with refused("already_open", "#1"):
        shop.open("commit")
    assert git(shop.folder, "status", "--short") == "?? notes"


def test_one_opened_elsewhere_is_found_but_not_a_forks_or_an_old_one_of_the_same_name(shop):
    Repository.objects.update(lands_by="pull_request")
    shop.repository.refresh_from_db()

    def search():
        store.remote_changed(shop.repository)
        shop.work()

    search()
    assert shop.github.requests == []  # nothing has been pushed

    git(shop.folder, "push", "origin", "totals")
    shop.project.open_pull("totals", state="MERGED", head=shop.project.tip("main"))
    shop.project.open_pull("totals", fork="stranger/shop", head=shop.project.tip("totals"))
    search()
    assert not PullRequest.objects.exists()
    assert not shop.looks

    shop.project.open_pull("totals", title="From a terminal")
    search()
    assert (shop.pull.number, shop.pull.title) == (3, "From a terminal")


def test_linking_takes_a_number_an_address_or_the_branchs_own(shop):
    git(shop.folder, "push", "origin", "totals", "totals:other")
    other = shop.project.open_pull("other")
    for which, code, words in [
        ("", "no_pull_request", "no pull request from “totals”"),
        ("one", "bad_number", "number, or its address"),
        ("#9", "github_refused", "Could not resolve to a PullRequest with the number of 9"),
        (str(other.number), "other_branch", "comes from “other”"),
        ("http://github.localhost/else/where/pull/1", "other_repository", "else/where"),
    ]:
        with refused(code, words):
            shop.do(actions.link_pull_request, which)
    assert not PullRequest.objects.exists()

    shop.project.open_pull("totals")
    for which in ("", f"{shop.project.url}/pull/2/files"):
        assert shop.do(actions.link_pull_request, which)["number"] == 2
    assert shop.pull.seen_at


def test_the_description_claims_only_what_was_checked_and_says_when_that_is_outdated(shop):
    Repository.objects.update(check_command="test -f cart.py", unsandboxed_checks=True)
    shop.do(review_actions.run_check)
    theirs = shop.open("proof")
    assert theirs.body.startswith("Why.\n\n")
    assert f"as of {theirs.head[:10]}:\n\n- The check passed.\n- No agent has" in theirs.body

    theirs.body += "\nA colleague's note."
    head = commit(shop.folder, {"cart.py": "total = 2\n"})
    shop.do(actions.push_to_pull_request, "")
    assert f"as of {head[:10]}:\n\n- Outdated: the check passed on other" in theirs.body
    assert theirs.body.startswith("Why.\n\n")
    assert theirs.body.endswith("\nA colleague's note.")

    shop.do(review_actions.run_check)
    shop.look()
    assert f"as of {head[:10]}:\n\n- The check passed." in theirs.body

    # What passes is not what would be published.
    write_files(shop.folder, {"cart.py": "total = 3\n"})
    shop.do(review_actions.run_check)
    assert "Outdated" in drafting.proof_of_commit(shop.pull.worktree, head)


@pytest.mark.django_db
def test_the_title_and_description_come_from_the_commits_and_the_issue():
    worktree = records.make_chat().worktree
    worktree.chats.update(title="Fix the totals")
    assert drafting.draft(worktree, ["Round"]) == ("Round", "")
    assert drafting.draft(worktree, ["Round", "Test"]) == ("Fix the totals", "- Round\n- Test")
    Issue.objects.create(worktree=worktree, number=7, title="Totals are wrong")
    assert drafting.draft(worktree, []) == ("Totals are wrong", "Closes #7")
