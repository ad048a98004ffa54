"""A backup is a SQLite database, whichever engine it came from and whichever it goes into."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from orca_web.platform.database import needs_migration
from orca_web.platform.english import _
from sessions_app.actions import jobs
from sessions_app.actions.automations.running import plan
from sessions_app.actions.chats.delivery import pause_queue
from sessions_app.actions.chats.stoppages import stay_stopped
from sessions_app.actions.transaction import changing
from sessions_app.models import (
    Alert,
    AttachmentPart,
    Automation,
    FullText,
    HostJob,
    Item,
    Message,
    Stoppage,
)
from sessions_app.models.choices import move_rows
from sessions_app.queries import search
from sessions_app.rules.alerts import AlertMove

FILE = "file"  # the backup's alias
BATCH = 200
LARGE = (AttachmentPart, FullText)  # one row may hold many megabytes


class Unusable(Exception):
    """The text says why, and what to do."""


def back_up(target: Path) -> None:
    """As of one instant. The file appears only once it is whole."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".orca-backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(draft)])
        elif needs_migration():
            raise Unusable(
                "The database is older than this Orca. Back it up with the version that it was "
                "used with, or with pg_dump."
            )
        else:
            with _opened(draft) as file:
                _migrate_file()
                with transaction.atomic(), connection.cursor() as cursor:
                    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                    with transaction.atomic(FILE):
                        _copy(connection, file)
        draft.rename(target)


def restore(source: Path) -> int:
    """Returns the number of rows. All or nothing is stored, and the backup is left as it is."""
    with tempfile.TemporaryDirectory(prefix="orca-restore-") as folder:
        copy = shutil.copyfile(source, Path(folder, "copy"))
        # As when the file is a data folder's own, whose latest changes are beside it.
        if (log := source.with_name(f"{source.name}-wal")).exists():
            shutil.copyfile(log, f"{copy}-wal")
        with _opened(copy) as file:
            _require_ours(file)
            _migrate_file()
            call_command("migrate", verbosity=0)
            with transaction.atomic():
                _require_unused()
                rows = _copy(file, connection)
                _hold_back_what_may_have_run()
                Session.objects.all().delete()  # some have been signed out since
    while search.index_some():
        pass
    return rows


@contextmanager
def _opened(path: Path) -> Iterator[BaseDatabaseWrapper]:
    wanted = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[FILE] = connections.configure_settings(wanted)["default"]
    try:
        yield connections[FILE]
    finally:
        connections[FILE].close()
        del connections[FILE], connections.settings[FILE]


class _ToFile:
    def db_for_read(self, model: object, **hints: object) -> str:
        return FILE

    db_for_write = db_for_read


def _migrate_file() -> None:
    """Routed, or a migration that moves data would do so in the live database."""
    router.routers.insert(0, _ToFile())
    try:
        call_command("migrate", database=FILE, verbosity=0)
    finally:
        del router.routers[0]


def _require_ours(file: BaseDatabaseWrapper) -> None:
    loader = MigrationExecutor(file).loader
    if ("sessions_app", "0001_initial") not in loader.applied_migrations:
        raise Unusable("It is not a backup of Orca.")
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise Unusable("It is from a newer Orca. Upgrade, and then restore it.")


def _require_unused() -> None:
    if any(apps.get_model("sessions_app", name).objects.exists() for name in ("Operation", "Chat")):
        raise Unusable(
            "The database is in use, and nothing was changed. Restore into a new database or "
            "data folder."
        )


def _copy(source: BaseDatabaseWrapper, target: BaseDatabaseWrapper) -> int:
    """In the caller's transaction, at whose end the foreign keys are checked."""
    models = apps.get_models(include_auto_created=True)
    quote, rows = target.ops.quote_name, 0
    with target.cursor() as cursor:
        # Migrating has made permissions, and a first start may have made a user.
        for table in ("item_words", *(model._meta.db_table for model in models)):
            cursor.execute(f"DELETE FROM {quote(table)}")
        for model in models:
            rows += _copy_table(model, source, target)
        for statement in target.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    Item.objects.using(target.alias).update(indexed=False)  # each engine has its own table of words
    return rows


def _copy_table(
    model: type[Model], source: BaseDatabaseWrapper, target: BaseDatabaseWrapper
) -> int:
    """Not by dumpdata, which drops microseconds, or bulk_create, which sets some dates anew."""
    fields, quote = model._meta.concrete_fields, target.ops.quote_name
    columns = ", ".join(quote(field.column or "") for field in fields)
    places = ", ".join(["%s"] * len(fields))
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({places})"
    size, count = 1 if model in LARGE else BATCH, 0
    stored = model._base_manager.using(source.alias).order_by("pk")
    rows = stored.values_list(*(field.attname for field in fields)).iterator(size)
    with target.cursor() as cursor:
        while batch := list(islice(rows, size)):
            prepared = [
                [f.get_db_prep_save(value, target) for f, value in zip(fields, row, strict=True)]
                for row in batch
            ]
            cursor.executemany(insert, prepared)
            count += len(batch)
    return count


def _hold_back_what_may_have_run() -> None:
    """What was waiting when the backup was made has probably been done since."""
    for chat_id in set(Message.objects.due().values_list("chat", flat=True)):
        with changing(chat_id) as chat:
            pause_queue(chat)
    planned = Stoppage.objects.current().exclude(goes_on_at=None)
    for chat_id in list(planned.values_list("item__chat", flat=True)):
        with changing(chat_id) as chat:
            stay_stopped(chat)
    for automation in Automation.objects.filter(next_run_at__lte=timezone.now()):
        plan(automation)
    move_rows(Alert.objects.all(), AlertMove.DROP)
    for job in HostJob.objects.open().listed():
        jobs.fail(
            job, "interrupted", _("Orca was restored from a backup. This may have been done.")
        )
