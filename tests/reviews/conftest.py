import pytest

from tests.reviews.court import Court


@pytest.fixture
def court(db):
    return Court()
