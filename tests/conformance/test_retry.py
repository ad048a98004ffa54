"""After Retry, the model has the user's words once."""

import json

import pytest

from tests.support.model_api.model_script import HttpError, Text

TEXT = "count the herons"


@pytest.mark.parametrize("status", [429, 401])
def test_retry_leaves_the_text_in_the_context_once(agent_host, chat, agent, model, status):
    # An agent that waits out a 429 for ever fails its turn on a 400.
    status = 400 if status == 429 and not agent.gives_up else status
    model.script = lambda request: HttpError(status, f"Refused with {status}.")
    message = chat.send(TEXT)
    for _ in range(1 if status == 401 else 2):  # a 401 also replaces the agent's process
        assert agent_host.finish(chat) == "failed"
        if status == 401 or len(chat.turns) == 2:
            model.script = lambda request: Text("Three.")
        message = chat.retry(message)

    assert agent_host.finish(chat) == "completed"
    assert chat.texts("assistant")[-1] == "Three."
    assert json.dumps(model.requests[-1].user_texts).count(TEXT) == 1
