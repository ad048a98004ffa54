from dataclasses import replace

import pytest
from django.test import Client

from orca_web.access.tokens import ensure_first_user


@pytest.fixture(autouse=True)
def small_site(settings):
    settings.ROOT_URLCONF = "tests.access.urls"


@pytest.fixture
def configure(settings):
    def change(**values):
        settings.ORCA = replace(settings.ORCA, **values)

    return change


@pytest.fixture
def token(db):
    return ensure_first_user()


@pytest.fixture
def visitor(db):
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def owner(token, settings):
    """A signed-in browser. `owner.csrf` is the header that our pages send with a POST."""
    client = Client(enforce_csrf_checks=True)
    client.get("/login", {"token": token})
    client.csrf = {"X-CSRFToken": client.cookies[settings.CSRF_COOKIE_NAME].value}
    return client
