from typing import Any

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

PART_BYTES = 2**20


def _old_model(apps: Apps) -> Any:
    return apps.get_model("sessions_app", "Attachment")


def split(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Attachment = _old_model(apps)
    for id_ in list(Attachment.objects.values_list("id", flat=True)):
        attachment = Attachment.objects.get(id=id_)
        content = bytes(attachment.content)
        for start in range(0, len(content), PART_BYTES):
            attachment.parts.create(content=content[start : start + PART_BYTES])
        # At once, so that SQLite uses the room for the next one.
        Attachment.objects.filter(id=id_).update(content=b"")
    if schema_editor.connection.vendor == "postgresql":
        # It alters no table while checks of its foreign keys are pending.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


def join(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for attachment in _old_model(apps).objects.iterator(1):
        parts = attachment.parts.order_by("id").values_list("content", flat=True)
        attachment.content = b"".join(parts)
        attachment.save()


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0008_request_secret_answers")]

    operations = [
        migrations.CreateModel(
            name="AttachmentPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
                ("attachment", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="sessions_app.attachment")),
            ],
        ),
        migrations.RunPython(split, join),
        migrations.RemoveField(model_name="attachment", name="content"),
    ]
