"""Each /review had a task that only held it. The review takes over that task's pause and worker."""

from typing import Any

from django.db import migrations


def move(apps: Any, _editor: object) -> None:
    for task in apps.get_model("review_app", "Task").objects.all():
        task.reviews.update(chat=task.chat_id)
        if task.ad_hoc:
            latest = task.reviews.filter(id=task.review_id)
            latest.update(pause_reason=task.pause_reason, worker=task.worker_id)
            task.reviews.update(task=None)
            task.events.all().delete()
            task.delete()


class Migration(migrations.Migration):
    dependencies = [("review_app", "0002_reviews_without_tasks")]

    operations = [migrations.RunPython(move, migrations.RunPython.noop)]
