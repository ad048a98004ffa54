from dataclasses import dataclass

import pytest
from django.contrib.auth.models import User
from django.test import Client

from sessions_app.models import Member
from tests.support import records
from tests.team.full_repository import FullRepository


@pytest.fixture
def full_repo(db):
    return FullRepository()


@dataclass
class Person:
    user: User | None
    client: Client


@pytest.fixture
def person(full_repo):
    """Everyone who is signed in operates another repository, and so has all that this opens."""

    def make(role):
        client = Client(raise_request_exception=False)
        if role == "stranger":
            return Person(None, client)
        user = User.objects.create(username=role, is_staff=role == "staff")
        elsewhere = records.make_repository("garden", records.make_host("elsewhere"))
        Member.objects.create(user=user, repository=elsewhere, role="operate")
        if role in ("view", "operate"):
            Member.objects.create(user=user, repository=full_repo.repository, role=role)
        client.force_login(user)
        return Person(user, client)

    return make
