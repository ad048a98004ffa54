import pytest

from tests.reviews.proof.calculator import FILES, TESTS


@pytest.fixture
def project_files():
    return FILES


@pytest.fixture
def chat(checked_chat):
    checked_chat.set(review_verification=None)
    checked_chat.configure(check_command=TESTS)
    return checked_chat


@pytest.fixture
def unchecked(chat):
    chat.configure(check_command="")
    return chat
