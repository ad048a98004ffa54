"""Every route that there is, with every method, as each kind of person."""

import json
import re

import pytest
from django.urls import URLResolver, get_resolver

from orca_web.access.permissions import check, need_of
from sessions_app.access import Access, Need, requires
from sessions_app.models import Worker
from sessions_app.rules.refusals import Forbidden
from tests.team.full_repository import SECRET, every_row

METHODS = ("GET", "POST", "PATCH", "PUT", "DELETE")
REFUSED = (401, 403, 404)

OPEN_TO_STRANGERS = {"login", "healthz"}
OPEN_TO_USERS = {
    "language",
    *OPEN_TO_STRANGERS,
    *("", "metrics", "suggestions/palette", "suggestions/agent-standing"),
    *("dialogs/account", "dialogs/account/password", "dialogs/agents"),
    *("usage", "automations", "suggestions/next-times"),
    *("dialogs/alerts", "dialogs/new-automation", "dialogs/race"),
    *(
        f"api/v1/{route}"
        for route in [
            "agents",
            "agents/{name}/status",
            "attachments",
            *("automations", "usage", "me/settings"),
            *("webhooks", "webhooks/{receiver_id}", "webhooks/{receiver_id}/test"),
            *("push-key", "push-subscriptions"),
            *("board", "board/archive", "board/remove"),
            "chats",
            "healthz",
            "me",
            "openapi.json",
            "repos",
            "search",
            "tokens",
            "tokens/{token_id}",
        ]
    ),
}
READ_BY_VIEWERS = {
    "chats/{chat_id}",
    "chats/{chat_id}/earlier/{block}",
    "chats/{chat_id}/items/{seq}/{field}",
    "chats/{chat_id}/tasks",
    "chats/{chat_id}/tasks/{number}",
    "attachments/{attachment_id}",
    "worktrees/{worktree_id}/changes",
    "worktrees/{worktree_id}/changes/{chat_id}",
    "worktrees/{worktree_id}/diff",
    "worktrees/{worktree_id}/diff/image",
    "worktrees/{worktree_id}/diff/lines",
    "worktrees/{worktree_id}/line",
    "worktrees/{worktree_id}/notice",
    "worktree-jobs/{job_id}/progress",
    "suggestions/chats/{chat_id}/prompts",
    "dialogs/reviews/{review_id}/checks/{number}",
    "dialogs/reviews/{review_id}/tests",
    "dialogs/checks/{worktree_id}/{number}",
    "api/v1/worktrees/{worktree_id}/check",
    "dialogs/landings/{landing_id}",
    "api/v1/landings/{landing_id}",
    "api/v1/worktrees/{worktree_id}/landings",
    "api/v1/worktrees/{worktree_id}/conflicts",
    "dialogs/pulls/{worktree_id}",
    "api/v1/worktrees/{worktree_id}/pull-request",
    "dialogs/outcomes/{outcome_id}/{index}",
    "api/v1/repos/{repository_id}",
    "api/v1/repos/{repository_id}/review-settings",
    "api/v1/worktrees/{worktree_id}",
    "api/v1/worktrees/{worktree_id}/changes",
    "api/v1/worktrees/{worktree_id}/diff",
    "api/v1/worktrees/{worktree_id}/jobs",
    "api/v1/repos/{repository_id}/bases",
    "api/v1/repos/{repository_id}/removed-worktrees",
    "api/v1/worktree-jobs/{job_id}",
    "api/v1/chats/{chat_id}",
    "api/v1/chats/{chat_id}/items",
    "api/v1/chats/{chat_id}/items/{seq}/{field}",
    "api/v1/chats/{chat_id}/messages",
    "api/v1/chats/{chat_id}/requests",
    "api/v1/chats/{chat_id}/export",
    "api/v1/chats/{chat_id}/task",
    "api/v1/chats/{chat_id}/review-jobs",
    "api/v1/messages/{message_id}",
    "api/v1/commands/{command_id}",
    "api/v1/attachments/{attachment_id}",
    "api/v1/review-jobs/{review_id}",
    "api/v1/chats/{chat_id}/usage",
    "api/v1/automations/{automation_id}",
    "api/v1/automations/{automation_id}/runs",
    "api/v1/repos/{repository_id}/races",
    "api/v1/races/{race_id}",
    "races/{race_id}",
    "dialogs/races/{race_id}/trials/{number}",
    "api/v1/review-jobs/{review_id}/checks/{number}",
}
FOR_STAFF_ALONE = {
    "fleet",
    "suggestions/folders",
    "dialogs/repository",
    "dialogs/new-agent",
    "dialogs/hosts/{host_id}/sign-in/{name}",
    "hosts/{host_id}/sign-in/{name}",
    "dialogs/agents/{name}",
    "dialogs/agents/{name}/removal",
    "dialogs/repositories/{repository_id}/members",
    "api/v1/clones/{clone_id}/cancel",
    "dialogs/repositories/{repository_id}/removal",
    "dialogs/hosts/{host_id}/removal",
    "dialogs/budget",
    "api/v1/budget",
    "api/v1/hosts",
    "api/v1/hosts/{host_id}",
    "api/v1/workers/{worker_id}/drain",
    "api/v1/agents/{name}",
    "api/v1/agents/{name}/sign-in",
    "api/v1/repos/{repository_id}/members",
}


def routes(patterns=None, prefix=""):
    for pattern in patterns or get_resolver().url_patterns:
        route = prefix + re.sub(r"\(\?P(<\w+>).*?\)|[$^]", r"\1", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        elif "logout" not in route:  # which would make the rest of the walk a stranger's
            yield re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)


@pytest.fixture(autouse=True)
def no_worker_to_wait_for(full_repo):
    Worker.objects.update(heartbeat_at="2020-01-01T00:00Z")


def walk(full_repo, client, methods=METHODS, admin=True):
    """Each asks after the shop wherever a query or a body could name it."""
    ids = {**full_repo.ids, "object_id": full_repo.chat.id, "id": 1, "app_label": "auth"}
    ids |= {"content_type_id": 1, "url": "x"}
    query = {"q": SECRET[:-1], "worktree": full_repo.worktree.id, "host": "laptop"}
    query["place"] = f"worktree:{full_repo.worktree.id}"
    body = json.dumps({"worktree": str(full_repo.worktree.id), "agent": "claude"})
    for route in routes():
        for method in methods if admin or not route.startswith("admin/") else ():
            path = f"/{route.format(**ids)}"
            sent = "" if method == "GET" else body
            yield (
                method,
                route,
                client.generic(method, path, sent, "application/json", query_params=query),
            )


def let_in(answers):
    def is_refused(response):
        to_sign_in = response.get("Location", "").startswith(("/login", "/admin/login/"))
        return response.status_code in (*REFUSED, 405) or to_sign_in

    assert [(m, route) for m, route, response in answers if response.status_code == 500] == []
    return {(method, route) for method, route, response in answers if not is_refused(response)}


def showing_the_secret(answers):
    return {route for _method, route, response in answers if SECRET.encode() in response.content}


@pytest.mark.parametrize("role", ["stranger", "outsider", "view"])
def test_nobody_reads_or_changes_what_they_should_not(full_repo, person, role):
    client = person(role).client
    their_own = ["Session", "UserSettings"]
    before = every_row(but=their_own)
    answers = list(walk(full_repo, client))
    admitted = let_in(answers)

    open_to_them = OPEN_TO_STRANGERS if role == "stranger" else OPEN_TO_USERS
    beyond = {(method, route) for method, route in admitted if route not in open_to_them}
    assert beyond == ({("GET", route) for route in READ_BY_VIEWERS} if role == "view" else set())
    assert (
        not {("POST", "api/v1/chats"), ("POST", "api/v1/repos"), ("POST", "api/v1/agents")}
        & admitted
    )
    assert every_row(but=their_own) == before
    if role == "view":
        lists = {"", "suggestions/palette", "api/v1/chats", "api/v1/repos", "api/v1/search"}
        assert lists < showing_the_secret(answers)
    else:
        assert showing_the_secret(answers) == set()


def test_an_operator_is_kept_only_from_what_is_for_staff(full_repo, person):
    def forbidden(role):
        answers = walk(full_repo, person(role).client, ["GET", "PUT"], admin=False)
        return {
            route
            for method, route, response in answers
            if response.status_code == 403 and (method == "GET" or "_id}" in route)
        }

    assert (
        forbidden("operate")
        - {"api/v1/", "api/v1/operations/{op_id}", "api/v1/agents/{name}/status"}
        == FOR_STAFF_ALONE
    )
    assert forbidden("staff") == set()


def test_what_is_hidden_answers_as_what_does_not_exist(full_repo, person):
    client = person("outsider").client
    hidden, missing = (
        client.get(f"/api/v1/chats/{id_}") for id_ in (full_repo.chat.id, full_repo.worktree.id)
    )
    assert (hidden.status_code, hidden.content) == (404, missing.content)


def test_every_spelling_of_an_id_is_judged_alike(full_repo, person):
    client, id_ = person("outsider").client, full_repo.chat.id
    for spelling in (id_.hex, str(id_).upper(), f"{{{id_}}}", id_.urn, f" {id_}", "x", "%00"):
        assert client.get(f"/api/v1/chats/{spelling}").status_code == 404


def test_a_tools_image_and_a_reviewers_chat_go_with_their_repository(full_repo, person):
    paths = (
        f"/attachments/{full_repo.picture.id}",
        f"/api/v1/chats/{full_repo.review.reviewer_id}/items",
    )
    for role, status in (("outsider", 404), ("view", 200)):
        client = person(role).client
        assert [client.get(path).status_code for path in paths] == [status, status]


def views(patterns=None):
    for pattern in patterns or get_resolver().url_patterns:
        if str(pattern.pattern).startswith("admin/"):
            continue
        yield from views(pattern.url_patterns) if isinstance(pattern, URLResolver) else [pattern]


def test_every_view_declares_what_it_needs():
    declared = {
        (m, str(each.pattern)): need_of(each.callback, m) for each in views() for m in METHODS
    }
    assert len(declared) > 500
    assert [route for route, need in declared.items() if need is None] == []


def test_a_view_that_declares_nothing_is_for_staff(full_repo, person):
    user, ids = person("operate").user, {"chat_id": full_repo.chat.id}
    check(user, Access.of(user), "GET", requires(Need.VIEW)(lambda request: None), ids)
    with pytest.raises(Forbidden, match="Only staff"):
        check(user, Access.of(user), "GET", lambda request: None, ids)
