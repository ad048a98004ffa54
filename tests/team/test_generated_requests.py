"""Schemathesis makes requests from the API's own description. None may end in a 500."""

import os
from collections import Counter

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from orca_web.access.tokens import ensure_first_user
from sessions_app.models import Worker

EXAMPLES = int(os.environ.get("TEST_API_EXAMPLES", "4"))  # for each route, of valid and of invalid


@pytest.fixture
def one_transaction():
    """As Django's own test client has it."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.timeout(150 * EXAMPLES)
def test_no_generated_request_ends_in_a_500(full_repo, one_transaction):
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")  # so that nothing waits for one
    headers = {"Authorization": f"Bearer {ensure_first_user()}", "Host": "localhost"}
    app = get_wsgi_application()
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", app, headers=headers)
    statuses, faults = Counter(), []

    def send(case, real_ids):
        # An invented id would never get past the first lookup.
        if real_ids and case.path_parameters:
            case.path_parameters = {name: str(full_repo.ids[name]) for name in case.path_parameters}
        with transaction.atomic():
            response = case.call(headers=headers)
            transaction.set_rollback(True)
        statuses[response.status_code] += 1
        if response.status_code == 500:
            faults.append((case.operation.label, case.path_parameters, case.query, case.body))

    for operation in schema.get_all_operations():
        for mode in GenerationMode:
            check = given(operation.ok().as_strategy(mode), st.integers(0, 3).map(lambda n: n < 3))
            settings(
                max_examples=EXAMPLES,
                derandomize=True,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )(check(send))()
    print(statuses)
    assert faults == []
    assert min(statuses[200], statuses[404], statuses[409], statuses[422]) > EXAMPLES
