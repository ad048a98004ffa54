"""What a card offers, and what becomes of its answer."""

import json
import re

import pytest
from django.core import serializers

from sessions_app.actions.provider import endings
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.actions.provider.sync import Situation, repeatable_sync
from sessions_app.models import Item, Operation, Request
from sessions_app.providers import events
from sessions_app.runtime.provider.secrets import Secrets
from tests.support.records import hear

MAKE = events.ToolCall("Bash", "command", "make")
PASSWORD = "open-sesame"
QUESTIONS = (events.Question("Who?", ()), events.Question("Password?", (), secret=True))


def answer(client, chat, **body):
    url = f"/api/v1/requests/{chat.requests.get().id}/answer"
    return client.post(url, json.dumps(body), "application/json")


def page(client, chat):
    return client.get(chat.get_absolute_url()).text


def stored():
    rows = [row for model in (Item, Operation, Request) for row in model.objects.all()]
    return serializers.serialize("json", rows)


@pytest.mark.parametrize("kind", ["approval", "plan"])
def test_a_note_that_the_agent_would_not_read_is_refused_with_an_approval(
    client, chat, claim, kind
):
    hear(claim, events.RequestOpened("r", kind, MAKE))
    refused = answer(client, chat, decision="allow", note="but skip step 3")
    assert (refused.status_code, "note_not_taken" in refused.text) == (422, True)
    assert answer(client, chat, decision="deny", note="skip step 3").json()["decision"] == "deny"


def test_always_allow_that_was_not_offered_allows_once(client, chat, claim):
    hear(claim, events.RequestOpened("r", "approval", MAKE))
    assert "Always allow" not in page(client, chat)
    assert answer(client, chat, decision="allow_always").json()["decision"] == "allow"


@pytest.mark.parametrize("risky", [False, True])
def test_a_card_gives_its_reason_and_no_key_allows_a_risky_one(client, chat, claim, risky):
    hear(claim, events.RequestOpened("r", "approval", MAKE, reason="It <deletes>", risky=risky))
    assert "It &lt;deletes&gt;" in page(client, chat)
    assert ('data-key-of="allow"' in page(client, chat)) is not risky


@pytest.mark.parametrize("agent_takes_it", [True, False])
def test_a_secret_answer_is_masked_and_kept_only_for_the_agent(client, chat, claim, agent_takes_it):
    hear(claim, events.RequestOpened("r", "question", questions=QUESTIONS))
    assert 'type="password" name="secret-2"' in page(client, chat)
    given = answer(client, chat, decision="allow", answers={"Who?": "Ann", "Password?": PASSWORD})
    assert given.json()["answers"] == {"Who?": ["Ann"], "Password?": ["[hidden]"]}
    assert PASSWORD not in given.text + page(client, chat)

    if agent_takes_it:
        (reply,) = repeatable_sync(claim, [], Situation(ready=True, gate_open=True))().replies
        assert reply.secret_answers == {"Password?": [PASSWORD]}
    else:
        endings.settle(claim, Ending(), Evidence.NONE)
    assert "Ann" in stored()
    assert PASSWORD not in stored()


def test_an_answered_question_shows_each_answer_under_its_question(client, chat, claim):
    asked = (events.Question("values", ()), events.Question("Where?", (), multiple=True))
    hear(claim, events.RequestOpened("r", "question", questions=asked))
    answer(client, chat, decision="allow", answers={"values": ["<Ann>"], "Where?": ["In", "Out"]})
    fields = re.findall(r"<fieldset.*?</fieldset>", page(client, chat), re.S)
    given = [re.findall(r'<span dir="auto">(.*?)<', field) for field in fields]
    assert given == [["&lt;Ann&gt;"], ["In", "Out"]]


def test_the_ledgers_fingerprint_does_not_depend_on_a_secret_answer(client, chat, claim):
    hear(claim, events.RequestOpened("r", "question", questions=QUESTIONS))
    first, again = (
        answer(client, chat, op_id="1", decision="allow", answers={"Who?": "A", "Password?": word})
        for word in (PASSWORD, "another")
    )
    assert (again.status_code, again.json()) == (200, first.json())


def test_a_secret_answer_is_hidden_if_the_agent_repeats_it():
    secrets = Secrets([], [])
    secrets.learn([PASSWORD, "no"])
    said = events.TextFinished("key", "assistant", f"{PASSWORD} is no good")
    assert secrets.kept_from(said).text == "[hidden] is no good"
