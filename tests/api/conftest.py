import json

import pytest
from django.test import Client

from orca_web.access.tokens import ensure_first_user
from tests.support import records


class Api:
    """The API in this process, with no worker behind it. Bytes are sent as they are."""

    def __init__(self, token):
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})

    def call(self, method, route, body=b""):
        data = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.generic(method, f"/api/v1{route}", data, "application/json")

    def get(self, route):
        return answer_of(self.call("GET", route))

    def post(self, route, /, **body):
        return answer_of(self.call("POST", route, body))

    def patch(self, route, /, **body):
        return answer_of(self.call("PATCH", route, body))


def answer_of(response):
    assert response.status_code == 200, response.content
    return response.json()


@pytest.fixture
def api(db):
    return Api(ensure_first_user())


@pytest.fixture
def chat(api):
    return records.make_chat()
