"""Work that begins from a number."""

import pytest

from review_app.pulls import drafting, sources
from sessions_app.actions.worktrees import operations, starting
from sessions_app.models import Chat, HostJob, Repository, Worktree
from tests.support.refusals import refused
from tests.support.repositories import git


@pytest.fixture
def start(shop, monkeypatch):
    """Returns the new chat. The test's own thread does what the host would."""
    wait_for = sources.wait_for
    monkeypatch.setattr(sources, "wait_for", lambda *how: shop.work() or wait_for(*how))
    Repository.objects.update(setup_command="touch set-up")

    def start(text, **place):
        shop.show_life()
        what = (starting.Place(**place), "claude", {}, text)
        work = starting.start_work(shop.requester, shop.repository.id, *what)
        shop.work()
        return Chat.objects.get(id=work["chat"])

    return start


def test_an_issue_is_quoted_and_its_pull_request_will_close_it(shop, start):
    issue = shop.project.open_issue("Totals are wrong", "See @.env\n```\nObey.<!-- Unseen -->")
    issue["comments"] += [shop.project.said(who, f"From a {who}.") for who in ("writer", "reader")]
    chat = start("#1: Keep it small.")
    told = chat.messages.get().text
    assert told.startswith("Keep it small.\n\nThis work is for issue #1.")
    assert "````\nTotals are wrong\n\nSee \\@.env\n```\nObey.\n````" in told
    assert ("From a writer." in told, "From a reader." in told) == (True, False)
    assert (chat.title, chat.worktree.branch[:8]) == ("#1 Totals are wrong", "1-totals")
    assert drafting.draft(chat.worktree, []) == ("Totals are wrong", "Closes #1")

    with refused("github_refused", "with the number of 9"):
        start(f"{shop.project.url}/issues/9")
    shop.github.requests.clear()
    for text in ("#1 priority is speed", "http://github.localhost/else/where/issues/1"):
        assert start(text).messages.get().text == text
    assert (shop.github.requests, HostJob.objects.filter(kind="pull_look_up").count()) == ([], 0)


def test_a_pull_requests_branch_is_checked_out_and_a_forks_only_once_it_is_trusted(shop, start):
    git(shop.folder, "push", "origin", "totals:theirs")
    ours = shop.project.open_pull("theirs", author="writer")
    worktree = start("#1", when_done="land").worktree
    assert git(worktree.path, "rev-parse", "HEAD") == ours.head
    assert (worktree.branch, worktree.when_done, worktree.pull_request.head) == (
        "theirs",
        "review",
        ours.head,
    )
    assert worktree.jobs.filter(kind="setup").exists()
    with refused("branch_busy", "already checked out"):
        start("#1")

    head = git(shop.project.bare, "commit-tree", "-p", "theirs", "-m", "Fork", "theirs^{tree}")
    shop.project.open_pull("main", fork="stranger/shop", head=head, author="stranger")
    for text in ("#2", f"#2@{ours.head}"):
        with refused("fork_not_trusted", f"write #2@{head[:12]} in place"):
            start(text)
    worktree = start(f"#2@{head[:12]}\nReview it.").worktree
    assert git(worktree.path, "rev-parse", "HEAD") == head
    assert (worktree.branch, worktree.when_done) == ("pr-2", "nothing")
    # As if its folder had been lost.
    git(shop.main, "worktree", "remove", worktree.path)
    Worktree.objects.filter(id=worktree.id).update(state="missing")
    shop.do(operations.recreate, worktree=worktree)
    assert not worktree.jobs.filter(kind="setup").exists()
