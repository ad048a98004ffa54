"""A check now has a worktree and a purpose, and a result knows the files that it is about."""

from typing import Any

from django.db import migrations


def move(apps: Any, _editor: object) -> None:
    Review, Worktree = apps.get_model("review_app", "Review"), apps.get_model("sessions_app", "Worktree")
    for review in Review.objects.exclude(snapshot={}).select_related("chat").order_by("created_at"):
        pinned, worktree = review.snapshot, review.chat.worktree_id
        identity = f"{pinned['tree']} {pinned['unheld_stamp']}"
        Review.objects.filter(id=review.id).update(files_identity=identity)
        Worktree.objects.filter(id=worktree).update(files_identity=identity)
        # These ran under laxer rules, so they are to match no files, and never be reused.
        review.checks.update(worktree=worktree, files=pinned, files_identity="unknown")
        review.checks.filter(of_repository=True).update(purpose="check")


class Migration(migrations.Migration):
    dependencies = [("review_app", "0005_proof")]

    operations = [migrations.RunPython(move, migrations.RunPython.noop)]
