"""The routes that need a worker, against one running product."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.api.refusals import refusal_of
from tests.demo.story import QUESTION
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, claude_settings, wait_until
from tests.support.providers.agents import CLAUDE_PROGRAM
from tests.support.repositories import add_hook, git, make_repository


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as running:
        yield running


@pytest.fixture(scope="module")
def product(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("product")
    program = folder / "claude"  # a link, so that a test can take the agent away
    program.symlink_to(CLAUDE_PROGRAM)
    settings = claude_settings(folder, model) | {"ORCA_CLAUDE_PATH": str(program)}
    with Product(folder, settings) as running:
        wait_until(running.is_healthy, "health")
        yield running


@pytest.fixture
def http(product):
    return product.api


@pytest.fixture
def shop(tmp_path):
    return make_repository(tmp_path / "shop")


def post(http, route, **body):
    response = http.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def worktrees_route(http, path):
    return f"/repos/{post(http, '/repos', path=str(path))['id']}/worktrees"


def test_a_repository_is_added_once_and_adding_it_again_finds_new_worktrees(http, shop):
    added = post(http, "/repos", path=str(shop))
    assert [(w["path"], w["branch"]) for w in added["worktrees"]] == [(str(shop), "main")]
    git(shop, "worktree", "add", "../side")
    again = post(http, "/repos", path=f"{shop}/../side")
    assert again["id"] == added["id"]
    assert [w["branch"] for w in again["worktrees"]] == ["main", "side"]
    assert http.get(f"/repos/{added['id']}").json() == again
    assert again in http.get("/repos").json()["repos"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("absent", "path_missing"),
        ("README.md", "not_a_folder"),
        ("a\\u0000b", "path_missing"),
        ("a\\ud800b", "path_missing"),
        pytest.param("x" * 100_000, "too_long", id="long"),
    ],
)
def test_a_path_that_is_no_folder_is_refused(http, shop, name, code):
    response = http.post("/repos", content=f'{{"path": "{shop}/{name}"}}')
    assert refusal_of(response) == (422, code)


def test_a_plain_folder_is_one_worktree_and_can_have_no_other(http, tmp_path):
    added = post(http, "/repos", path=str(tmp_path))
    assert [w["path"] for w in added["worktrees"]] == [str(tmp_path.resolve())]
    response = http.post(f"/repos/{added['id']}/worktrees", json={"name": "fix"})
    assert refusal_of(response) == (422, "not_a_repository")


def test_a_bare_repository_has_no_worktree_until_one_is_made(http, shop, tmp_path):
    git(tmp_path, "clone", "--bare", str(shop), "bare.git")
    added = post(http, "/repos", path=str(tmp_path / "bare.git"))
    assert added["worktrees"] == []
    made = post(http, f"/repos/{added['id']}/worktrees", name="fix")
    assert Path(made["path"], "README.md").exists()


def test_a_worktree_needs_a_commit(http, tmp_path):
    route = worktrees_route(http, make_repository(tmp_path / "new", {}))
    assert refusal_of(http.post(route, json={"name": "fix"})) == (422, "no_commits")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"name": " "}, "name_empty"),
        ({"name": "fix", "base": "absent"}, "unknown_base"),
        ({"name": "fix", "base": "a\0b"}, "unknown_base"),
        ({"name": "fix", "base": "x" * 200_000}, "too_long"),
    ],
)
def test_a_worktree_needs_a_name_and_a_real_base(http, shop, body, code):
    assert refusal_of(http.post(worktrees_route(http, shop), json=body)) == (422, code)


def test_a_worktree_that_is_half_made_is_no_obstacle(http, shop):
    git(shop, "worktree", "add", "../side")
    (shop / ".git/worktrees/side/HEAD").write_text("0" * 40 + "\n")  # as git first writes it
    assert http.post("/repos", json={"path": str(shop)}).status_code == 200


def test_worktrees_of_one_name_asked_for_at_once_each_get_their_own(http, shop, tmp_path):
    namesake = make_repository(tmp_path / "other" / "shop")
    routes = [worktrees_route(http, shop), worktrees_route(http, namesake)] * 3
    with ThreadPoolExecutor(len(routes)) as pool:
        made = list(pool.map(lambda route: post(http, route, name="same"), routes))
    assert len({w["path"] for w in made}) == len({(w["repo"], w["branch"]) for w in made}) == 6
    assert all(git(w["path"], "branch", "--show-current") == w["branch"] for w in made)


def test_copies_of_one_request_make_one_worktree(http, shop):
    route, body = worktrees_route(http, shop), {"name": "once", "op_id": "one-worktree"}
    with ThreadPoolExecutor(4) as pool:
        answers = set(pool.map(lambda _: http.post(route, json=body).content, range(4)))
    assert answers == {http.post(route, json=body).raise_for_status().content}
    assert len(git(shop, "worktree", "list").splitlines()) == 2


def test_a_failing_hook_gives_its_words_and_leaves_the_name_free(http, shop):
    hook = add_hook(
        shop, "post-checkout", "echo no licence for https://me:hunter2@host >&2; exit 1"
    )
    route = worktrees_route(http, shop)
    response = http.post(route, json={"name": "hooked"})
    assert refusal_of(response) == (409, "worktree_failed")
    assert "no licence for https://me:[hidden]@host" in response.json()["message"]
    hook.unlink()
    assert post(http, route, name="hooked")["branch"] == "hooked"


def test_many_questions_to_the_host_leave_no_connection_open(product, http, tmp_path):
    pids = product.pids()
    parts = [psutil.Process(pid) for pid in (pids.web, pids.worker, pids.redis)]
    before = [part.num_fds() for part in parts]
    for _ in range(80):
        assert http.post("/repos", json={"path": str(tmp_path / "absent")}).status_code == 422
        assert http.get("/healthz").status_code == 200
    pools = 25  # what pools that were still filling may add; a leak adds one for each call
    wait_until(
        lambda: all(p.num_fds() <= fds + pools for p, fds in zip(parts, before, strict=True)),
        "descriptors to be closed",
        seconds=10,
    )


def test_a_host_is_unreachable_while_redis_is_down_and_answers_once_it_is_back(product, http, shop):
    pids, body = product.pids(), {"path": str(shop)}
    os.kill(pids.serve, signal.SIGSTOP)  # or it would replace Redis at once
    try:
        os.kill(pids.redis, signal.SIGKILL)
        wait_until(lambda: not product.is_healthy(), "Redis to be missed")
        assert refusal_of(http.post("/repos", json=body)) == (503, "host_unreachable")
    finally:
        os.kill(pids.serve, signal.SIGCONT)
    wait_until(lambda: http.post("/repos", json=body).status_code == 200, "the host to answer")


class Conversation:
    def __init__(self, http, repository):
        self.http = http
        worktree = post(http, worktrees_route(http, repository), name="talk")
        self.folder = Path(worktree["path"])
        self.route = f"/chats/{post(http, '/chats', worktree=worktree['id'], agent='claude')['id']}"

    def read(self, part=""):
        return self.http.get(f"{self.route}/{part}".rstrip("/")).json()

    def send(self, text):
        return post(self.http, f"{self.route}/messages", text=text)

    def wait_for(self, status):
        wait_until(lambda: self.read()["status"] == status, status)

    def answer(self, kind, **body):
        self.wait_for("needs_input")
        [request] = self.read("requests")["requests"]
        assert request["kind"] == kind
        post(self.http, f"/requests/{request['id']}/answer", decision="allow", **body)
        self.wait_for("idle")


def test_a_whole_chat_with_an_approval_a_question_and_a_stop(http, shop, model):
    chat = Conversation(http, shop)
    write = ToolUse("Write", {"file_path": str(chat.folder / "new.txt"), "content": "Made\n"})
    model.script = steps(write, Text("Written."))
    chat.send("Write a file")
    chat.answer("approval")
    assert (chat.folder / "new.txt").read_text() == "Made\n"

    model.script = steps(ToolUse("AskUserQuestion", {"questions": [QUESTION]}), Text("Noted."))
    chat.send("Ask me")
    chat.answer("question", answers={QUESTION["question"]: "In Redis"})
    assert "In Redis" in model.requests[-1].tool_results[-1].text

    model.script = steps(Text("Half an answer", Pause(), " and the rest"))
    chat.send("Go on")
    wait_until(lambda: chat.read("items")["items"][-1]["text"] == "Half an answer", "some text")
    assert post(http, f"{chat.route}/stop")["stopping"]
    chat.wait_for("idle")

    said = [item["text"] for item in chat.read("items")["items"] if item["kind"] == "assistant"]
    assert said == ["Written.", "Noted.", "Half an answer"]
    assert [message["state"] for message in chat.read("messages")["messages"]] == ["delivered"] * 3
    assert psutil.pid_exists(chat.read()["pid"])


def test_a_missing_agent_is_named_and_a_retry_works_once_it_is_back(product, http, shop, model):
    model.script = steps(Text("Here."))
    chat, program = Conversation(http, shop), product.folder / "claude"
    program.unlink()
    try:
        message = chat.send("Anyone there?")
        chat.wait_for("error")
    finally:
        program.symlink_to(CLAUDE_PROGRAM)
    [rejected] = chat.read("messages")["messages"]
    assert rejected["state"] == "rejected"
    assert str(program) in rejected["cause"]
    assert chat.read()["error"]["owner_verdict"] == "exited"
    post(http, f"/messages/{message['id']}/retry")
    wait_until(lambda: "Here." in [item["text"] for item in chat.read("items")["items"]], "a reply")
