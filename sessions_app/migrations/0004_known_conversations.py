from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def note_conversations(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Those begun in Orca must not be offered for import."""
    Chat, Conversation = (apps.get_model("sessions_app", name) for name in ("Chat", "Conversation"))
    known = Chat.objects.exclude(conversation_id="").values_list("conversation_id", "id")
    rows = [Conversation(id=name, chat_id=chat) for name, chat in known if len(name) < 200]
    Conversation.objects.bulk_create(rows, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0003_worktree_jobs_and_search")]

    operations = [migrations.RunPython(note_conversations, migrations.RunPython.noop)]
