import shutil
from uuid import uuid4

from django.template.loader import render_to_string
from django.urls import reverse

from review_app.models import PullRequest
from review_app.pulls import actions
from tests.support.refusals import refused
from tests.support.repositories import git, write_files


def test_the_dialogs_show_each_refusal_and_keep_what_was_typed(shop, client, monkeypatch):
    monkeypatch.setattr("review_app.web.pulls.outcome_of", shop.outcome_of)
    client.force_login(shop.requester.user)

    def page(name, *more, **posted):
        shop.show_life()
        url = reverse(name, args=[shop.worktree.id, *more])
        return (client.post(url, posted) if posted else client.get(url)).text

    shop.say("Add up the cart")
    shop.play_turn({"<notes>": "x"}, "It adds <up> now.")
    assert all(
        words in page("pull_request") for words in ("It adds &lt;up&gt; now.", "&lt;notes&gt;")
    )
    assert "no pull request from" in page("link_pull", text="")
    typed = {"branch": "totals", "base": "main", "title": "Totals", "message": "Why."}
    assert "Merge…" in page("pull_request", **typed)
    assert "&lt;notes&gt;" in page("push_pull")
    assert "The worktree differs from that commit" in page("merge_pull")
    assert "new commits since you looked" in page("merge_pull", head="0" * 40)

    shop.project.pulls[1].comment("writer", "Why?")
    number = shop.look().feedback.get().id
    shop.github.faults["AddComment"] = 200, {}, {"errors": [{"message": "The issue is locked."}]}
    refusal = page("reply_pull", number, text="For speed.")
    assert ("GitHub said: The issue is locked." in refusal, "For speed." in refusal) == (True, True)
    assert "no new failed check" in page("press_pull", do="send")
    assert "Stop sending automatically" in page("press_pull", do="automatic")
    assert "Dismissed" in page("press_pull", do=f"dismiss {number}")


def test_without_gh_or_a_remote_the_page_says_what_is_missing(shop, client, tmp_path, monkeypatch):
    shop.open()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "need GitHub's `gh`" in shop.look().trouble

    PullRequest.objects.all().delete()
    git(shop.main, "remote", "remove", "origin")
    write_files(shop.folder, {"notes": "x"})
    with refused("gh_missing", "gh auth login"):
        shop.do(actions.open_pull_request, "totals", "main", "Totals", "", "commit")
    assert git(shop.folder, "status", "--short") == "?? notes"
    client.force_login(shop.requester.user)
    drawn = client.get(reverse("pull_request", args=[shop.worktree.id])).text
    assert ("is not installed" in drawn, "no remote" in drawn) == (True, True)


def test_a_rows_marks_and_button_take_no_query():
    """Any would fail, since this test has no database."""

    def row(**facts):
        known = {"worktree_id": uuid4(), "seen_at": "2026-01-01"}
        context = {"pull_request": PullRequest(number=412, **known, **facts)}
        return "".join(render_to_string(f"pulls/{n}.html", context) for n in ("chips", "action"))

    passed = [{"result": "passed"}]
    assert all(
        words in row(checks=passed, new_comments=2)
        for words in ("✓ CI", "2 new comments", "Send to the agent")
    )
    assert "Merge #412" in row(checks=passed)
    assert "Merge #412" not in row(checks=[*passed, {"result": "pending"}])
    assert "See the reply" in row(unposted_answers=1)
