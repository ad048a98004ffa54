import pytest
from django.contrib.auth.models import User

from sessions_app.models import AgentProfile, Operation, agent_named
from tests.api.refusals import refusal_of

SECRET = "a-secret-that-has-no-shape"
WORK = {"label": "Claude at work", "protocol": "claude"}


def names(api):
    return [agent["name"] for agent in api.get("/agents")["agents"]]


def test_a_profile_joins_the_presets_and_takes_chats(api, chat):
    assert names(api) == ["claude", "codex", "opencode", "qwen", "gemini"]
    first = api.post("/agents", **WORK, op_id="once")
    assert api.post("/agents", **WORK, op_id="once") == first
    assert names(api)[5:] == [first["name"]] == ["claude-at-work"]
    made = api.post("/chats", worktree=str(chat.worktree_id), agent="claude-at-work")
    assert made["agent"] == "claude-at-work"


def test_no_answer_or_ledger_row_holds_a_value(api):
    answers = [
        api.post("/agents", **WORK, environment={"GATEWAY": SECRET, "OLD": "1"}),
        api.patch("/agents/claude-at-work", environment={"GATEWAY": None, "NEW": "2"}),
        api.get("/agents"),
        list(Operation.objects.values()),
    ]
    assert SECRET not in str(answers)
    assert answers[1]["environment"] == ["GATEWAY", "NEW"]
    assert agent_named("claude-at-work").variables == (("GATEWAY", SECRET), ("NEW", "2"))
    assert SECRET not in repr(agent_named("claude-at-work"))


def test_a_preset_is_changed_in_part_and_reset(api):
    changed = api.patch("/agents/qwen", environment={"OPENAI_API_KEY": SECRET})
    assert (changed["command"], changed["arguments"]) == ("qwen", ["--acp"])
    assert api.call("DELETE", "/agents/qwen").json()["environment"] == []
    assert "qwen" in names(api)
    assert not AgentProfile.objects.exists()


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ({"label": "Codex"}, (409, "name_taken")),
        ({"label": "TAKEN"}, (409, "name_taken")),
        ({"label": "Qwen Code"}, (409, "name_taken")),
        ({"command": f"MINE={SECRET}"}, (422, "bad_command")),
        ({"label": "…"}, (422, "bad_name")),
        ({"label": "x" * 61}, (422, "bad_name")),
        ({"protocol": "telnet"}, (422, "unknown_protocol")),
        ({"protocol": "acp"}, (422, "bad_command")),
        ({"command": "./bin/claude"}, (422, "bad_command")),
        ({"arguments": ["a\0b"]}, (422, "bad_text")),
        ({"environment": {f"{SECRET} ": "1"}}, (422, "bad_variable")),
        ({"environment": {"UNSET": None}}, (422, "bad_variable")),
        ({"environment": {"HUGE": "x" * 100_000}}, (422, "profile_too_large")),
        ({"arguments": ["--api-key", SECRET]}, (422, "secret_in_arguments")),
        ({"arguments": [SECRET], "environment": {"A_KEY": SECRET}}, (422, "secret_in_arguments")),
    ],
)
def test_a_bad_profile_is_refused_without_being_quoted(api, body, refusal):
    api.post("/agents", label="Taken", protocol="codex")
    response = api.call("POST", "/agents", WORK | body)
    assert refusal_of(response) == refusal
    assert SECRET not in response.text
    assert AgentProfile.objects.count() == 1


def test_no_two_agents_look_alike_in_the_picker(api):
    response = api.call("PATCH", "/agents/codex", {"label": "claude"})
    assert refusal_of(response) == (409, "name_taken")
    assert api.patch("/agents/codex", label="CODEX")["label"] == "CODEX"


def test_only_staff_change_profiles(api):
    User.objects.update(is_staff=False)
    attempts = [
        ("POST", "/agents", WORK),
        ("PATCH", "/agents/codex", {}),
        ("DELETE", "/agents/codex"),
    ]
    assert {refusal_of(api.call(*attempt)) for attempt in attempts} == {(403, "forbidden")}
