import django.db.models.deletion
from django.db import migrations, models

PROTECT = django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0011_message_unprompted_turns")]

    operations = [
        migrations.RemoveConstraint("worktreejob", "one_running_job"),
        migrations.RenameModel("WorktreeJob", "HostJob"),
        migrations.AddField(
            "hostjob",
            "host",
            models.ForeignKey("sessions_app.Host", PROTECT, null=True, related_name="jobs"),
        ),
        migrations.AddField("hostjob", "key", models.TextField(default=""), preserve_default=False),
        migrations.AlterField(
            "hostjob",
            "worktree",
            models.ForeignKey(
                "sessions_app.Worktree", PROTECT, null=True, blank=True, related_name="jobs"
            ),
        ),
        migrations.RemoveIndex("chat", "owed_chats"),
        migrations.RenameField("chat", "owed", "needs_worker"),
        migrations.AddField("chat", "role", models.CharField(max_length=12, default="user")),
        migrations.RenameField("lease", "last_exchange", "last_sync"),
    ]
