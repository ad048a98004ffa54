"""Where staff require the sandbox, no route leads an operator to the host."""

import json

import pytest
from django.contrib.auth.models import User
from django.test import Client

from orca_web.access.permissions import need_of
from sessions_app import job_kinds
from sessions_app.access import Need
from sessions_app.actions import agents
from sessions_app.actions.chats import prewarming, prompting
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Host, Repository, Worktree
from sessions_app.queries.sandbox_policy import start_trouble
from tests.sandbox.operator_routes import CLASSES, DRIVES_A_CHAT
from tests.support import records
from tests.team.full_repository import FullRepository, every_row
from tests.team.test_every_route import METHODS, routes, views


@pytest.fixture
def shop(db):
    shop = FullRepository()
    Repository.objects.update(sandbox_required=True)
    return shop


@pytest.fixture
def operator(shop):
    user, client = User.objects.create(username="operator"), Client()
    shop.repository.members.create(user=user, role="operate")
    client.force_login(user)

    def call(method, route, **body):
        return client.generic(
            method, "/" + route.format(**shop.ids), json.dumps(body), "application/json"
        )

    call.user, call.client = user, client
    return call


def test_every_route_of_an_operator_is_classed():
    walked = [route for route in routes() if not route.startswith("admin/")]
    patterns = [each for each in views() if "logout" not in str(each.pattern)]
    theirs = {
        route
        for route, pattern in zip(walked, patterns, strict=True)
        if {need_of(pattern.callback, m) for m in METHODS} & {Need.OPERATE, Need.OPERATE_SOMEWHERE}
    }
    assert theirs - CLASSES.keys() == set(), "Say in operator_routes.py why each is contained."
    assert CLASSES.keys() - theirs == set()


def test_a_chat_outside_the_sandbox_cannot_be_driven(shop, operator):
    bodies = {
        "api/v1/chats/{chat_id}/messages": {"text": "/task edit Do it"},
        "api/v1/chats/{chat_id}/comments": {
            "comments": [{"path": "a", "line": 1, "code": "x", "text": "Do it"}]
        },
        "api/v1/chats/{chat_id}/commands": {"text": "id"},
        "api/v1/chats/{chat_id}/start": {},
        "api/v1/chats/{chat_id}/task": {"command": "pause"},
        "api/v1/requests/{request_id}/answer": {"decision": "allow"},
        "api/v1/messages/{message_id}/send-now": {},
    }
    assert {CLASSES[route] for route in bodies} == {DRIVES_A_CHAT}
    Chat.objects.update(catalog={"can_steer": True})
    before = every_row(but=["Session"])
    answers = {route: operator("POST", route, **body).json() for route, body in bodies.items()}
    answers["edit"] = operator("PATCH", "api/v1/messages/{message_id}", text="Mine").json()
    answers["model"] = operator("PATCH", "api/v1/chats/{chat_id}", model="other").json()
    assert {r: a for r, a in answers.items() if a.get("code") != "sandbox_required"} == {}
    assert every_row(but=["Session"]) == before

    # Its process is still outside, so choosing the mode does not yet open it to them.
    assert operator("PATCH", "api/v1/chats/{chat_id}", permission_mode="sandbox").status_code == 200
    for route in ("api/v1/requests/{request_id}/answer", "api/v1/chats/{chat_id}/messages"):
        assert operator("POST", route, **bodies[route]).json()["code"] == "sandbox_required"
    assert operator("POST", "api/v1/chats/{chat_id}/stop").status_code == 200


def test_they_get_no_other_mode_and_staff_do(shop, operator):
    where = {"worktree": str(records.make_worktree(shop.repository).id), "agent": "claude"}
    made = operator("POST", "api/v1/chats", **where).json()
    chat = Chat.objects.get(id=made["id"])
    assert chat.wants_sandbox
    assert operator("POST", f"api/v1/chats/{chat.id}/messages", text="Go").status_code == 200
    count = Chat.objects.count()
    for mode in ("ask", "edits", "plan", "full"):
        for method, route, body in (
            ("POST", "api/v1/chats", where),
            ("POST", "api/v1/repos/{repository_id}/work", where | {"text": "Go"}),
            ("PATCH", f"api/v1/chats/{chat.id}", {}),
        ):
            answer = operator(method, route, **body, permission_mode=mode)
            assert (answer.status_code, answer.json()["code"]) == (403, "sandbox_required")
        prewarming.warm(operator.user, chat.worktree, "claude", mode)
    assert Chat.objects.count() == count
    assert 'value="full"' not in operator.client.get(chat.get_absolute_url()).text
    assert list(operator.client.get("/").context["offer"].modes) == ["sandbox"]

    staffs = records.make_chat(chat.worktree, permission_mode="full")
    records.send(staffs)
    assert not staffs.wants_sandbox


def test_what_reaches_the_host_is_for_staff(shop, operator):
    settings = "api/v1/repos/{repository_id}"
    Repository.objects.update(check_ports=[5432], unsandboxed_checks=True)
    before = every_row(but=["Session"])
    for method, route, body in (
        ("PATCH", settings, {"sandbox_required": False}),
        ("PATCH", settings, {"check_folders": ["~/.ssh"]}),
        ("PATCH", settings, {"check_ports": [5432, 6379]}),
        ("PATCH", settings, {"unsandboxed_checks": False}),
        ("PATCH", settings, {"allowed_domains": ["localhost:6379"]}),
        ("PATCH", settings + "/review-settings", {"overrides": {"reviewer_model": "codex"}}),
        ("PATCH", settings + "/review-settings", {"overrides": {"check_memory_bytes": 2**50}}),
        ("POST", settings + "/approvals", {"kind": "command", "subject": "sh run"}),
        ("GET", settings + "/conversations", {}),
        ("POST", settings + "/imports", {"agent": "claude", "conversation": "x"}),
    ):
        assert operator(method, route, **body).status_code == 403, (route, body)
    assert operator("POST", "api/v1/worktrees/{worktree_id}/trust").status_code == 409
    dialog = "/dialogs/repositories/{repository_id}".format(**shop.ids)
    assert "Only they can import" in operator.client.get(dialog + "/import").text
    assert every_row(but=["Session"]) == before

    typed = {"check_command": "make test", "check_folders": "/", "check_ports": "22"}
    assert operator.client.post(dialog, typed).status_code == 204
    saved = Repository.objects.values_list("check_command", "check_folders", "check_ports").get()
    assert saved == ("make test", [], [5432])
    Host.objects.update(sandbox_trouble="None here.")
    assert not Repository.objects.get().can_run_checks  # whatever was allowed before


def test_only_staff_set_it(shop, operator, client):
    client.force_login(records.make_user())
    members = "/dialogs/repositories/{repository_id}/members".format(**shop.ids)
    assert "To operate is to run code" in client.post(members, {"sandbox": ""}).text
    assert not Worktree.objects.get().is_confined
    asked = operator("PATCH", "api/v1/repos/{repository_id}", sandbox_required=True)
    assert asked.status_code == 403
    shop.worktree.terminals.create(host=shop.repository.host, kind="service", name="web")
    assert "only Sandbox mode" in client.post(members, {"sandbox": "", "required": "on"}).text
    assert shop.worktree.jobs.filter(kind=job_kinds.CONFINE).exists()
    assert Worktree.objects.get().is_confined


def test_an_agent_that_keeps_its_tools_does_not_review(shop):
    asker = Requester(records.make_user())
    agents.add_agent(
        asker, "acp", agents.Changes(label="Other", command="other", arguments=["--acp"])
    )
    chat = Chat.objects.get(id=shop.chat.id)
    trouble = {
        name: bool(start_trouble(prompting.add_reviewer(chat, name, {}, "Review")))
        for name in ("claude", "codex", "opencode", "other")
    }
    assert trouble == {"claude": False, "codex": False, "opencode": False, "other": True}
