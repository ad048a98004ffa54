"""A result belongs to the files that it was reached on, and says so once they have changed."""

from review_app.controller.transaction import save_review
from review_app.evidence import files
from review_app.evidence.files import Files
from review_app.models import Review
from review_app.rules.states import ReviewState, Verdict
from sessions_app.actions.transaction import announce, changing
from sessions_app.git.snapshots.taking import KeptFor
from sessions_app.models import Worktree


def look_at_files(worktree: Worktree, keep: KeptFor | None = None) -> Files:
    """Never under a chat's lock."""
    now = files.files_now(worktree, keep)
    this = Worktree.objects.filter(id=worktree.id)
    before = this.get().files_identity
    if now.identity and now.identity != before:
        this.update(files_identity=now.identity)
        passes = Review.objects.filter(
            chat__worktree=worktree,
            state=ReviewState.APPLIED,
            verdict=Verdict.PASS,
            files_identity__in={before, now.identity} - {""},
        )
        for review_id, chat_id in passes.values_list("id", "chat"):
            with changing(chat_id) as chat:
                save_review(chat.reviews.get(id=review_id))
        announce(worktree.id)
    return now
