from itertools import islice

from django.db import migrations


def fill(apps, schema_editor):
    """From the items that end turns. A fork's copies have no turn, and cost it nothing."""
    Item, Spend = apps.get_model("sessions_app", "Item"), apps.get_model("sessions_app", "Spend")
    ends = Item.objects.filter(kind="turn", turn__isnull=False, data__has_key="input_tokens")
    rows = ends.values(
        *("turn", "created_at", "data", "turn__prompt__author", "chat", "chat__parent"),
        *("chat__creator", "chat__agent", "chat__role", "chat__worktree__repository"),
    )
    spends = (
        Spend(
            turn_id=row["turn"],
            chat_id=row["chat__parent"] or row["chat"],
            repository_id=row["chat__worktree__repository"],
            user_id=row["turn__prompt__author"] or row["chat__creator"],
            agent=row["chat__agent"],
            of_review=row["chat__role"] == "reviewer",
            at=row["created_at"],
            input_tokens=row["data"]["input_tokens"],
            output_tokens=row["data"]["output_tokens"],
            cost_usd=row["data"].get("cost_usd") or None,
        )
        for row in rows.iterator()
    )
    while some := list(islice(spends, 1000)):
        Spend.objects.bulk_create(some)


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0030_alerts_usage_and_automations")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
