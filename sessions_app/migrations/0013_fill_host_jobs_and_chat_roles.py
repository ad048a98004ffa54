"""Apart from the changes of the schema, which PostgreSQL refuses after rows have been written."""

from typing import Any

from django.db import migrations


def fill(apps: Any, _editor: object) -> None:
    chats, clones, jobs, worktrees = (
        apps.get_model("sessions_app", name).objects
        for name in ("Chat", "Clone", "HostJob", "Worktree")
    )
    chats.filter(spare=True).update(role="prewarmed")
    chats.exclude(parent=None).update(role="reviewer")
    for worktree in worktrees.select_related("repository"):
        place = {"host_id": worktree.repository.host_id, "key": f"worktree {worktree.id}"}
        jobs.filter(worktree=worktree).update(**place)
        if worktree.state == "creating":
            jobs.create(**place, worktree=worktree, kind="checkout", created_at=worktree.created_at)
    for clone in clones.all():
        jobs.create(
            id=clone.id,
            host_id=clone.host_id,
            kind="clone",
            key=f"folder {clone.path}",
            arguments={"url": clone.url, "path": clone.path},
            state="done" if clone.repository_id else "failed" if clone.ended_at else "waiting",
            result={"repository": str(clone.repository_id)} if clone.repository_id else {},
            error=clone.error,
            created_at=clone.created_at,
            ended_at=clone.ended_at,
        )


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0012_host_jobs_and_chat_roles")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
