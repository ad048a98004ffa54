import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('review_app', '0004_require_chats'),
        ('sessions_app', '0015_commands_and_grants'),
    ]

    operations = [
        migrations.AddField(
            model_name='check',
            name='files',
            field=models.JSONField(default=dict, help_text='The snapshot, once it has been taken.'),
        ),
        migrations.AddField(
            model_name='check',
            name='files_identity',
            field=models.TextField(blank=True, db_index=True),
        ),
        migrations.AddField(
            model_name='check',
            name='purpose',
            field=models.CharField(choices=[('check', 'check'), ('named', 'named'), ('reviewer', 'reviewer'), ('base', 'base'), ('old_tests', 'old tests'), ('new_tests', 'new tests')], default='reviewer', max_length=10),
        ),
        migrations.AddField(
            model_name='check',
            name='reused',
            field=models.BooleanField(default=False, help_text="The result is an earlier run's."),
        ),
        migrations.AddField(
            model_name='check',
            name='worktree',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='checks', to='sessions_app.worktree'),
        ),
        migrations.AddField(
            model_name='review',
            name='can_run',
            field=models.BooleanField(default=False, help_text='Commands, on the snapshot.'),
        ),
        migrations.AddField(
            model_name='review',
            name='check_waived',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='review',
            name='files_changed_at',
            field=models.DateTimeField(blank=True, help_text='The last time.', null=True),
        ),
        migrations.AddField(
            model_name='review',
            name='files_identity',
            field=models.TextField(blank=True, help_text='Of the files that it judges.'),
        ),
        migrations.AddField(
            model_name='review',
            name='files_in_doubt',
            field=models.BooleanField(default=False, help_text='It has lain still since then.'),
        ),
        migrations.AddField(
            model_name='review',
            name='survey',
            field=models.JSONField(default=dict, help_text='How the snapshot differs from earlier ones.'),
        ),
        migrations.AddField(
            model_name='task',
            name='approved_tests',
            field=models.JSONField(default=dict, help_text='By path, the blob that a user approved, or nothing for any.'),
        ),
        migrations.AddField(
            model_name='task',
            name='blocker',
            field=models.TextField(blank=True, help_text='What the agent says is in its way.'),
        ),
        migrations.AddField(
            model_name='task',
            name='changes_tests',
            field=models.JSONField(default=list, help_text='The files that the plan names.'),
        ),
        migrations.AddField(
            model_name='task',
            name='named_commands',
            field=models.JSONField(default=list, help_text='That prove its runtime criteria.'),
        ),
        migrations.AddField(
            model_name='task',
            name='waived_check',
            field=models.TextField(blank=True, help_text='The command that may fail.'),
        ),
        migrations.AlterField(
            model_name='check',
            name='number',
            field=models.IntegerField(help_text='Within its review, or else within its worktree.'),
        ),
        migrations.AlterField(
            model_name='check',
            name='review',
            field=models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='checks', to='review_app.review'),
        ),
        migrations.AlterField(
            model_name='review',
            name='format',
            field=models.IntegerField(default=2),
        ),
        migrations.AlterField(
            model_name='review',
            name='pause_reason',
            field=models.CharField(blank=True, choices=[('user', 'user'), ('off', 'off'), ('stopped', 'stopped'), ('rewound', 'rewound'), ('restart', 'restart'), ('fault', 'fault'), ('recovered', 'recovered'), ('stale', 'stale'), ('no_snapshot', 'no snapshot'), ('needs_user', 'needs user'), ('revisions', 'revisions'), ('no_progress', 'no progress'), ('no_report', 'no report'), ('long_run', 'long run'), ('held_message', 'held message'), ('output_limit', 'output limit'), ('agent_failed', 'agent failed'), ('no_tools', 'no tools'), ('tests_changed', 'tests changed'), ('blocker', 'blocker')], max_length=16),
        ),
        migrations.AlterField(
            model_name='task',
            name='pause_reason',
            field=models.CharField(blank=True, choices=[('user', 'user'), ('off', 'off'), ('stopped', 'stopped'), ('rewound', 'rewound'), ('restart', 'restart'), ('fault', 'fault'), ('recovered', 'recovered'), ('stale', 'stale'), ('no_snapshot', 'no snapshot'), ('needs_user', 'needs user'), ('revisions', 'revisions'), ('no_progress', 'no progress'), ('no_report', 'no report'), ('long_run', 'long run'), ('held_message', 'held message'), ('output_limit', 'output limit'), ('agent_failed', 'agent failed'), ('no_tools', 'no tools'), ('tests_changed', 'tests changed'), ('blocker', 'blocker')], max_length=16),
        ),
        migrations.AddConstraint(
            model_name='check',
            constraint=models.UniqueConstraint(condition=models.Q(('review', None)), fields=('worktree', 'number', 'purpose'), name='users_checks_have_one_order'),
        ),
    ]
