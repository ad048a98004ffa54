import pytest
from django.utils import translation

from tests.team.conftest import full_repo, person  # noqa: F401


@pytest.fixture(autouse=True)
def back_to_english():
    """A request leaves its language active in the test's own thread."""
    yield
    translation.deactivate()
