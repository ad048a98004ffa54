import gc

import pytest

from tests.support.redis import private_redis

gc.set_threshold(20_000)  # as in the product


@pytest.fixture(scope="session")
def redis_server():
    """The Redis that this test process's settings point at."""
    from django.conf import settings

    with private_redis(settings.ORCA.data.redis_socket) as server:
        yield server
