from contextlib import contextmanager

import pytest

from sessions_app.git.errors import GitError


@contextmanager
def refused(code, saying=""):
    with pytest.raises(GitError) as caught:
        yield
    assert caught.value.code == code, caught.value.message
    assert saying.encode() in caught.value.message.encode()  # encoding proves it can be stored
