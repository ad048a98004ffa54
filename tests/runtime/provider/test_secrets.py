import pytest

from sessions_app.providers import events
from sessions_app.providers.acp import ACP
from sessions_app.providers.agents import Agent
from sessions_app.runtime.provider.secrets import Secrets

SECRET = "a-secret-that-has-no-shape"
CALL = events.ToolCall(
    "Shell",
    "command",
    f"login {SECRET}",
    diff=f"+{SECRET}",
    arguments={"headers": [{"key": SECRET}], "tries": 2},
    todos=(events.Todo(f"Rotate {SECRET}", "pending"),),
)


def streamed(text, size):
    secrets = Secrets([], [SECRET])
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    deltas = (events.TextDelta("key", "assistant", chunk) for chunk in chunks)
    return "".join(secrets.kept_from(delta).text for delta in deltas)


@pytest.mark.parametrize(
    "event",
    [
        events.ToolStarted("key", CALL),
        events.ToolFinished("key", SECRET, diff=f"+{SECRET}"),
        events.RequestOpened("key", "approval", CALL, always=f"login {SECRET}"),
        events.RequestOpened("key", "plan", plan=f"Use {SECRET}"),
    ],
)
def test_a_secret_is_hidden_in_calls_and_requests_and_the_rest_stays(event):
    assert repr(Secrets([], [SECRET]).kept_from(event)) == repr(event).replace(SECRET, "[hidden]")


@pytest.mark.parametrize("size", [1, 2, 3, 5, 11, 100])
def test_a_streamed_secret_is_hidden_wherever_the_chunks_end(size):
    shown = streamed(f"It is {SECRET}, or a-{SECRET[:-1]}", size)
    assert shown.startswith("It is ")
    assert shown.endswith("[hidden], or a-a-s")
    assert "a-se" not in shown

    ordinary = "a-a-secret-that-is not one, and a"
    assert streamed(ordinary, size) == ordinary


def test_a_secret_is_known_by_its_shape_whatever_its_variable_is_called():
    variables = {
        "PROXY": "http://me:open-sesame@proxy",
        "CONFIG": '{"apiKey": "0123456789", "model": "a-large-one"}',
        "PAT": "ghp_" + "x" * 20,
        "CACHE": "redis://:pw@localhost",
    }
    agent = Agent("mine", "Mine", ACP, variables=tuple(variables.items()))
    assert agent.secrets == ["open-sesame", "0123456789", variables["PAT"]]
