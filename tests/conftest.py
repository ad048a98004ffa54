import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support import migrated
from tests.support.servers.machines import leave_the_shared_network
from tests.support.servers.redis import private_redis

gc.set_threshold(20_000)  # or the collector keeps going through the loaded code


def pytest_configure(config):
    # Under nohup, what the tests start would ignore hangups too. A handler is not inherited.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # likewise in a script's background
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        leave_the_shared_network()
    else:
        shared = tempfile.TemporaryDirectory(prefix="orca-shared-")
        config.add_cleanup(shared.cleanup)
        os.environ[migrated.SHARED_FOLDER] = shared.name


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix):
    """The test database begins as a copy, so Django finds nothing left to migrate."""
    from django.db import connection

    test_settings = connection.settings_dict["TEST"]
    if server := os.environ.get("TEST_DATABASE_URL"):
        test_settings["TEMPLATE"] = migrated.postgres_template(server)
    else:
        Path(test_settings["NAME"]).write_bytes(migrated.sqlite_content())


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Or Django would delete SQLite's copy."""
    return not os.environ.get("TEST_DATABASE_URL")


@pytest.fixture(scope="session")
def redis_server():
    """The Redis that this test process's settings point at."""
    from django.conf import settings

    with private_redis(settings.ORCA.data.redis_socket) as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's own takes longer than most tests: it truncates, and makes the permissions again."""
    from django.db import connection, transaction
    from django.test import TransactionTestCase

    def flush(_case):
        kept = ("auth_permission", "django_content_type")
        tables = connection.introspection.django_table_names(only_existing=True)
        with transaction.atomic(), connection.cursor() as cursor:
            for table in {*tables, "item_words"} - {*kept}:
                cursor.execute(f'DELETE FROM "{table}"')

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", flush)
        yield
