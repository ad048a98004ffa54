import pytest
from django.contrib.auth.models import User

from sessions_app.models import agent_named
from sessions_app.providers import events
from sessions_app.web.settings.agents import KEPT
from tests.support import records

SECRET = "a-secret-that-has-no-shape"


@pytest.fixture(autouse=True)
def staff(client):
    User.objects.update(is_staff=True)


def add(client, **typed):
    return client.post("/dialogs/new-agent", {"label": "Mine", "protocol": "acp", **typed})


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (" goose acp ", ["goose", "acp", "-v", "two words"]),
        ("/opt/My Agent/run", ["/opt/My Agent/run", "-v", "two words"]),
        ("'/opt/My Agent/run' acp", ["/opt/My Agent/run", "acp", "-v", "two words"]),
    ],
)
def test_a_command_is_taken_as_people_type_it(client, typed, words):
    add(client, command=typed, arguments='-v "two words"')
    agent = agent_named("mine")
    assert [agent.command, *agent.arguments] == words


def test_variables_are_taken_as_people_paste_them(client):
    pasted = '\ufeff# mine\r\nexport A="one two" \r\n\r\n B = x=y#z\r\nC=\r\nD=\'{"a": 1}\''
    add(client, command="goose", environment=pasted)
    wanted = {"A": "one two", "B": "x=y#z", "C": "", "D": '{"a": 1}'}
    assert dict(agent_named("mine").variables) == wanted


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("abc  # for work", "abc"),
        ('"a # b" # it\'s mine', "a # b"),
        ('"$HOME/.codex work"', "~/.codex work"),
        ("${HOME}/x", "~/x"),
        ("'$PATH:/opt'", "$PATH:/opt"),
        ("pa$SWORD", "pa$SWORD"),
        ('{"$schema": "x", "a": "b # c"}', '{"$schema": "x", "a": "b # c"}'),
    ],
)
def test_a_value_means_what_it_meant_in_the_shell(client, typed, value):
    add(client, command="goose", environment=f"A={typed}")
    assert agent_named("mine").variables == (("A", value),)


@pytest.mark.parametrize("typed", ["/opt:$PATH", '"$OTHER_KEY"', "$(pass show key)", "${A}b"])
def test_a_value_that_needs_a_shell_is_refused(client, typed):
    assert "cannot expand" in add(client, command="goose", environment=f"A={typed}").text


def test_a_saved_value_is_kept_and_never_drawn(client):
    pages = [
        add(client, command="goose", environment=f"A={SECRET}\n{SECRET}"),
        add(client, command="goose", environment=f"A={SECRET}\nB=2"),
        client.get("/dialogs/agents/mine"),
        client.post(
            "/dialogs/agents/mine", {"label": "M", "command": "g", "environment": f"A={KEPT}"}
        ),
        client.post("/dialogs/agents/mine", {"label": "M", "environment": f"A={KEPT}x"}),
    ]
    assert "Line 2 of the environment" in pages[0].text
    assert f"A={KEPT}\nB={KEPT}" in pages[2].text
    assert "Line 1 of the environment" in pages[4].text
    assert not any(SECRET in page.text for page in pages)
    assert agent_named("mine").variables == (("A", SECRET),)


@pytest.mark.parametrize("able", [True, False])
def test_a_control_that_the_agent_lacks_is_absent_or_explained(client, chat, claim, able):
    models = (events.Model("m", "M", ("low",)),) if able else ()
    offered = events.Ready(models, can_steer=able, takes_images=able)
    records.hear(claim, offered, *[events.OptionReported("model", "m")] * able)
    records.send(chat, "later")
    page = client.get(chat.get_absolute_url()).text
    shown = [words in page for words in ("Send now", "pick-model", "pick-effort")]
    assert shown == [able] * 3
    assert ("takes no images" in page) is not able
