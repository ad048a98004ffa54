import django.db.models.deletion
from django.db import migrations, models

PROTECT = django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = [("review_app", "0001_initial")]

    operations = [
        migrations.RemoveConstraint("attempt", "attempts_have_one_order"),
        migrations.RemoveConstraint("attempt", "one_running_attempt"),
        migrations.RemoveConstraint("check", "checks_have_one_order"),
        migrations.RemoveConstraint("check", "one_running_check"),
        migrations.RenameModel("Job", "Review"),
        *(
            migrations.RenameField(model, "job", "review")
            for model in ("task", "attempt", "fault", "read", "outcome", "check")
        ),
        migrations.RenameField("review", "seen_revision", "seen_reviewer_revision"),
        migrations.AlterField(
            "review",
            "task",
            models.ForeignKey(
                "review_app.Task", PROTECT, null=True, blank=True, related_name="reviews"
            ),
        ),
        migrations.AddField(
            "review",
            "chat",
            models.ForeignKey("sessions_app.Chat", PROTECT, null=True, related_name="reviews"),
        ),
        migrations.AddField("review", "pause_reason", models.CharField(max_length=16, blank=True)),
        migrations.AddField(
            "review",
            "worker",
            models.ForeignKey(
                "sessions_app.Worker", PROTECT, null=True, blank=True, related_name="+"
            ),
        ),
    ]
