"""Waiting for SQLite's one write lock."""

import sqlite3
import threading
from contextlib import closing

import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError, connection, transaction

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="It is SQLite's queue.")


@pytest.fixture
def rival(transactional_db):
    """Holds the lock, as another process would."""
    User.objects.create(username="ada")
    with closing(sqlite3.connect(connection.settings_dict["NAME"], check_same_thread=False)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def test_a_lone_update_waits_for_the_lock_and_is_committed(rival):
    threading.Timer(0.1, rival.rollback).start()
    assert User.objects.update(first_name="Ada") == 1
    assert rival.execute("SELECT first_name FROM auth_user").fetchall() == [("Ada",)]


def test_a_writer_gives_up_in_the_end_and_the_next_one_goes_on(rival):
    connection.connection.execute("PRAGMA busy_timeout = 50")
    with pytest.raises(OperationalError, match="locked"), transaction.atomic():
        pass
    connection.close()
    rival.rollback()
    assert User.objects.update(first_name="Ada") == 1


def test_a_lone_update_that_fails_lets_go_of_the_lock(rival):
    rival.rollback()
    with pytest.raises(IntegrityError):
        User.objects.update(username=None)
    rival.execute("BEGIN IMMEDIATE")
