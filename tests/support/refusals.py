from contextlib import contextmanager

import pytest

from sessions_app.rules.refusals import Refusal


@contextmanager
def refused(code, saying=""):
    with pytest.raises(Refusal) as caught:
        yield
    assert (caught.value.code, saying in caught.value.message) == (code, True), caught.value.message
