"""What a repository remembers allows exactly that, for every agent, until it is removed."""

from dataclasses import replace
from pathlib import Path

import pytest

from sessions_app.actions import approvals
from sessions_app.actions.chats import requests
from sessions_app.actions.ledger import Requester
from sessions_app.models import RememberedApproval, Request
from sessions_app.providers.acp.requests import Request as AcpRequest
from sessions_app.providers.approvals import Approvals, Asked
from sessions_app.providers.claude.grants import rule_for
from sessions_app.providers.events import OptionReported, RequestOpened, ToolCall
from sessions_app.rules.approvals import Rule, RuleKind
from sessions_app.rules.refusals import Refusal
from sessions_app.runtime.provider.secrets import Secrets
from tests.support import records
from tests.support.model_api.model_script import Text, steps

CALL, RULE = ToolCall("Bash", "command", "npm test"), Rule(RuleKind.COMMAND, "npm test")
ASKED = RequestOpened("key", "approval", CALL, always="This", rule=RULE)


def test_a_real_agent_is_allowed_that_and_no_more(agent_host, agent, model):
    chat, notes, asker = agent_host.new_chat(), agent_host.notes, agent_host.worker_host.requester
    model.script = steps(
        agent.run("touch made"),
        agent.run("touch made"),
        *agent.edit(notes, "one", "first"),
        *agent.edit(notes, "two", "second"),
        agent.run("touch made; touch more"),
        agent.run("touch made"),
        Text("Done"),
    )
    chat.send("go")
    command = agent_host.answer(chat, "remember")
    assert command.item.data["rule"] == {"kind": "command", "subject": "touch made"}
    assert agent_host.answer(chat, "remember").item.data["rule"]["kind"] == "edits"

    assert agent_host.request(chat).item.data["subject"] == "touch made; touch more"
    assert notes.read_text() == "first\nsecond\nthree\n"
    assert chat.row.saved_options["permission_mode"] == "ask"
    row = RememberedApproval.objects.get(kind="command")
    approvals.remove_approval(asker, row.repository_id, row.id)
    agent_host.answer(chat, "allow")
    assert agent_host.answer(chat, "allow").item.data["subject"] == "touch made"
    assert agent_host.finish(chat) == "completed"
    by_rule = [bool(item.data.get("by_rule")) for item in chat.items("request")]
    assert by_rule == [False, True, False, True, False, False]


def ask(chat, opened=ASKED, *before):
    """Returns the request, and whether the agent was given its answer."""
    claim = records.make_ready(chat)
    records.begin_turn(claim)
    orders = records.hear(claim, *before, opened)
    return chat.requests.select_related("item").get(), bool(orders.replies)


def test_it_holds_for_waiting_and_later_chats_of_that_repository_alone(transactional_db, client):
    (first, _), (waiting, _) = ask(records.make_chat()), ask(records.make_chat())
    client.force_login(first.chat.creator)
    card = client.get(first.chat.get_absolute_url()).text
    assert "Exactly the command <code>npm test</code>" in card
    body = {"decision": "remember"}
    answer = client.post(f"/api/v1/requests/{first.id}/answer", body, "application/json")
    assert answer.json()["data"]["remembered"]
    assert Request.objects.get(id=waiting.id).decision == "allow"

    later, answered = ask(records.make_chat(agent="codex"))
    assert answered
    assert Request.objects.get(id=later.id).chat.status == "working"
    assert "Allowed by a remembered rule" in client.get(later.chat.get_absolute_url()).text
    assert not ask(records.make_chat(records.make_worktree(records.make_repository("other"))))[1]


def test_it_never_holds_in_plan_only_for_a_reviewer_or_for_what_is_risky(db):
    chat = records.make_chat()
    asker = Requester(chat.creator)
    approvals.add_approval(asker, chat.worktree.repository_id, RuleKind.COMMAND, " npm test ")
    settings = Rule(RuleKind.COMMAND, "cp x .claude/settings.json")
    for request, answered in (
        ask(records.make_chat(permission_mode="plan")),
        ask(records.make_chat(), ASKED, OptionReported("permission_mode", "plan")),
        ask(records.make_chat(), replace(ASKED, risky=True)),
        ask(records.make_chat(), replace(ASKED, rule=settings)),
    ):
        assert not answered
        with pytest.raises(Refusal, match="cannot be remembered"):
            requests.answer(asker, request.id, "remember", {}, "")
    assert ask(chat)[1]
    chat.role = "reviewer"
    assert not approvals.may_use_rules(chat)


def test_a_call_that_does_more_than_its_rule_says_has_none():
    ours = Approvals(Path("/work"), "ask")
    assert ours.rule(Asked(replace(CALL, arguments={"timeout": 5}))) == RULE
    for more in ("folder", "permissions", "dangerouslyDisableSandbox"):
        assert ours.rule(Asked(replace(CALL, arguments={more: "x"}))) is None
    for path in ("../other/a", ".claude/settings.json", ".git"):
        assert ours.rule(Asked(ToolCall("Edit", "edit", path), ["a", path])) is None
    titled = AcpRequest.about({"kind": "execute", "title": "npm test"}, 1, [], Path("/work"))
    assert ours.rule(titled.approval) is None
    assert rule_for({"matched_ask_rule": "Bash(npm:*)"}, CALL) is None
    assert Secrets([], ["npm test"]).kept_from(ASKED).rule is None

    def fetching(url):
        return rule_for({}, ToolCall("WebFetch", "fetch", url))

    assert fetching("https://example.com/a") == Rule(RuleKind.FETCH, "example.com")
    for url in ("https://example.com@other.test", "https://example.com:81", "file:///a"):
        assert fetching(url) is None


def test_the_list_is_read_and_edited_in_the_api_and_the_dialog(db, client):
    repository = records.make_repository()
    client.force_login(records.make_user())
    api = f"/api/v1/repos/{repository.id}/approvals"
    dialog = f"/dialogs/repositories/{repository.id}/approvals"

    def add(kind, subject):
        return client.post(api, {"kind": kind, "subject": subject}, "application/json")

    added = add("command", "git add .gitignore").json()
    assert add("command", "git add .gitignore").json() == added
    for kind, subject in (
        *(("command", each) for each in ("", "a\nb", "a" * 501, "a\0", "rm -r .Cl'aude'")),
        *(("edits", "src"), ("fetch", "*.example.com"), ("tool", "Bash")),
    ):
        assert add(kind, subject).json()["code"] == "bad_rule"
    assert "&lt;b&gt;" in client.post(dialog, {"kind": "command", "subject": "echo <b>"}).text
    assert "must ask" in client.post(dialog, {"kind": "command", "subject": "claude mcp"}).text
    elsewhere = api.replace(str(repository.id), str(records.make_repository("other").id))
    assert client.delete(f"{elsewhere}/{added['id']}").status_code == 404
    assert client.delete(f"{api}/{added['id']}").json() == added
    [left] = client.get(api).json()["approvals"]
    assert "None yet" in client.post(dialog, {"remove": left["id"]}).text
