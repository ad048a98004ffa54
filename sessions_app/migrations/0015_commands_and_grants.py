from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('sessions_app', '0014_require_hosts_and_roles'),
    ]

    operations = [
        migrations.AddField(
            model_name='repository',
            name='answered_suggestion',
            field=models.CharField(blank=True, help_text='Its digest.', max_length=16),
        ),
        migrations.AddField(
            model_name='repository',
            name='check_folders',
            field=models.JSONField(default=list, help_text='More that a check may read.'),
        ),
        migrations.AddField(
            model_name='repository',
            name='check_ports',
            field=models.JSONField(default=list, help_text='Of loopback, that a check may reach.'),
        ),
        migrations.AddField(
            model_name='repository',
            name='run_commands',
            field=models.JSONField(default=dict, help_text='What starts the project, by name.'),
        ),
        migrations.AddField(
            model_name='repository',
            name='suggested',
            field=models.JSONField(default=dict, help_text='The commands that its files call for.'),
        ),
        migrations.AddField(
            model_name='worktree',
            name='files_identity',
            field=models.TextField(blank=True, default='', help_text='Of its files now, if any were ever checked or reviewed.'),
        ),
    ]
