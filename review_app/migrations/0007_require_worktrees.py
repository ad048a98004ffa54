import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('review_app', '0006_move_checks_to_their_worktrees'),
        ('sessions_app', '0015_commands_and_grants'),
    ]

    operations = [
        migrations.RemoveField(
            model_name='check',
            name='of_repository',
        ),
        migrations.AlterField(
            model_name='check',
            name='worktree',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='checks', to='sessions_app.worktree'),
        ),
    ]
