"""A token reaches its own chat's tools, under its own fence, and nothing else."""

from contextlib import closing

import httpx

from sessions_app.runtime.tool_server import ToolServer
from tests.reviews.task_chat import TaskChat
from tests.runtime.interference import database_away_for

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def test_a_token_is_for_one_chat_and_one_fence(transactional_db):
    task_chat = TaskChat().submit_plan()
    with closing(ToolServer()) as server, httpx.Client(trust_env=False) as client:
        primary, reviewer = (
            server.admit(a.claim) for a in (task_chat.primary, task_chat.reviewer.begin())
        )

        def post(token, **body):
            return client.post(primary.url, headers={"Authorization": f"Bearer {token}"}, **body)

        def names(access):
            return {
                tool["name"] for tool in post(access.token, json=LIST).json()["result"]["tools"]
            }

        assert "task_review_decision" in names(reviewer)
        assert names(primary).isdisjoint(names(reviewer))
        call = LIST | {"method": "tools/call", "params": {"name": "task_review_decision"}}
        assert "no_such_tool" in post(primary.token, json=call).text
        assert post("guessed", json=LIST).status_code == 403
        assert [post(primary.token, content=bad).status_code for bad in (b"{", b"7")] == [400, 400]
        assert (
            post(primary.token, json=LIST | {"method": "other"}).json()["error"]["code"] == -32601
        )

        task_chat.primary.exit()
        server.revoke(reviewer)
        assert [post(each.token, json=LIST).status_code for each in (primary, reviewer)] == [
            403,
            403,
        ]


def test_an_agent_is_told_to_try_again_when_the_database_is_away(transactional_db, caplog):
    task_chat = TaskChat().submit_plan()
    with closing(ToolServer()) as server, database_away_for("request"):
        access = server.admit(task_chat.primary.claim)
        bearer = {"Authorization": f"Bearer {access.token}"}
        reply = httpx.post(access.url, headers=bearer, json=LIST, trust_env=False).json()
    assert reply["error"]["message"] == "Orca could not use its database. Try again."
    assert "Traceback" not in caplog.text


def test_a_call_waits_for_what_its_run_must_do_first(transactional_db):
    done = []
    with closing(ToolServer()) as server, httpx.Client(trust_env=False) as client:
        access = server.admit(TaskChat().submit_plan().primary.claim, lambda: done.append("first"))
        for request in (LIST, LIST | {"method": "tools/call", "params": {"name": "unknown"}}):
            assert done == []
            client.post(
                access.url, headers={"Authorization": f"Bearer {access.token}"}, json=request
            )
    assert done == ["first"]
