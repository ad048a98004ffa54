"""The terminal commands, against the whole product and the real Claude Code."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.support.model_api.model_script import HttpError, Pause, Text, ToolUse, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import ORCA_WEB, Product, claude_settings, wait_until
from tests.support.repositories import commit, git, make_repository, write_files
from tests.support.site import Site
from tests.support.supervised import criterion, is_review, node, reviews, verifies, works


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with ScriptedModel() as model, Product(folder, claude_settings(folder, model)) as product:
        yield Site(product, model, make_repository(folder / "shop", {"src/a.txt": ""}))


@pytest.fixture
def start(site):
    def start_(*words, stdin=subprocess.PIPE, **environment):
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = site.product.environment | environment
        return subprocess.Popen(
            [*ORCA_WEB, *words], cwd=site.repository / "src", env=environment, text=True, **pipes
        )

    return start_


@pytest.fixture
def run(start):
    def run_(*words, given="", **environment):
        process = start(*words, **environment)
        printed, complained = process.communicate(given)
        assert "Traceback" not in complained
        return process.returncode, json.loads(printed) if "--json" in words else printed

    return run_


def test_ask_streams_in_this_folder_and_the_chat_goes_on_from_the_terminal(site, start, run):
    midway = Pause()
    site.parts["say hello"] = steps(Text("Hel", midway, "lo\x1b]0;title\x07"))
    asking = start("ask", "say", "hello")
    link = asking.stderr.readline().strip()
    assert asking.stdout.read(3) == "Hel"
    assert run("wait", link, "--timeout", "0", "--json")[1]["outcome"] == "timeout"
    midway.release()
    assert (asking.stdout.read(), asking.wait()) == ("lo]0;title\n", 0)

    chat = link.rpartition("/")[2]
    assert site.folder_of(chat) == site.repository
    assert run("ls")[1].splitlines()[1].split() == [
        chat[:8],
        "idle",
        "claude",
        "shop/main",
        "say",
        "hello",
    ]
    assert run("send", chat[:8], "-", "--json", given="naïve\nlines")[1]["text"] == "naïve\nlines"
    assert run("wait", chat) == (0, "You said: naïve\nlines\n")
    assert run("wait", chat, PYTHONIOENCODING="ascii") == (0, "You said: na?ve\nlines\n")
    assert run("send", chat, "third", "--wait") == (0, "You said: third\n")


def test_the_same_worktree_name_leads_to_the_same_worktree(site, run):
    chats = [run("ask", "hi", "--worktree", "Fix the login", "--json")[1]["chat"] for _ in range(2)]
    assert [site.folder_of(chat).name for chat in chats] == ["fix-the-login"] * 2


def test_new_work_is_started_without_waiting_for_it(site, run):
    wish = ("ask", "Please mend the cart.", "--when-done", "nothing", "--json")
    assert run(*wish)[1]["code"] == "worktree_given"
    status, work = run(*wish, "--new", "--no-wait")
    worktree = site.get(f"/worktrees/{work['worktree']}")
    assert (status, worktree["branch"], worktree["when_done"]) == (0, "mend-cart", "nothing")
    assert run("wait", work["chat"]) == (0, "You said: Please mend the cart.\n")


def test_wait_follows_the_message_that_went_last(site, run):
    working = Pause()
    site.parts["work"] = steps(Text("Working", working))
    chat = site.new_chat()
    site.post(f"/chats/{chat}/messages", text="work")
    wait_until(lambda: site.get(f"/chats/{chat}")["status"] == "working", "the turn")
    paused = site.post(f"/chats/{chat}/messages", text="typed first")["id"]
    site.post(f"/chats/{chat}/stop")
    wait_until(lambda: site.get(f"/chats/{chat}")["status"] == "idle", "the stop")
    site.converse(chat, "typed second")
    site.post(f"/messages/{paused}/send-now")
    assert run("wait", chat) == (0, "You said: typed first\n")
    assert run("wait", chat) == (0, "You said: typed first\n")  # and once it is delivered


def test_a_refused_ask_leaves_no_chat_in_the_list(run):
    def listed():
        return {chat["id"] for chat in run("ls", "--json")[1]["chats"]}

    before = listed()
    assert run("ask", "/task approve")[0] == 1
    assert listed() == before


def test_the_exit_status_tells_the_outcome(site, run):
    site.parts["fail"] = steps(ToolUse("Bash", {"command": "ls"}), HttpError(400, "No such model"))
    status, answer = run("ask", "fail", "--json")
    assert (status, "No such model" in answer["cause"]) == (1, True)
    site.parts["touch"] = steps(ToolUse("Bash", {"command": "touch made"}), Text("Made."))
    status, answer = run("ask", "touch", "--json")
    assert (status, answer["outcome"]) == (3, "needs_input")
    assert run("stop", answer["chat"]) == (0, "Stopping.\n")
    wait_until(lambda: site.get(f"/chats/{answer['chat']}")["status"] == "idle", "the stop")
    assert run("wait", answer["chat"])[0] == 4


def test_in_a_terminal_an_approval_is_asked_for_and_ctrl_c_stops_the_turn(site, start):
    site.parts["make it"] = steps(
        ToolUse("Bash", {"command": "touch allowed"}), Text("Made", Pause())
    )
    keyboard, terminal = pty.openpty()
    asking = start("ask", "make it", stdin=terminal)
    chat = asking.stderr.readline().strip().rpartition("/")[2]
    next(line for line in asking.stderr if "Allow this?" in line)
    os.write(keyboard, b"y\n")
    assert (asking.stdout.read(4), (site.repository / "allowed").exists()) == ("Made", True)
    asking.send_signal(signal.SIGINT)
    assert asking.wait() == 130
    wait_until(lambda: site.get(f"/chats/{chat}")["status"] == "idle", "the stop")


def test_what_keeps_it_from_orca_is_named(site, run, tmp_path):
    def code(*words, **environment):
        status, answer = run(*words, "--json", **environment)
        return status, answer.get("code")

    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "address").write_text(site.product.url)  # as a killed serve leaves it
    assert code("ls", ORCA_DATA_DIR=str(tmp_path)) == (1, "not_running")
    assert code("ls", ORCA_URL=site.product.url, ORCA_TOKEN=site.product.token) == (0, None)
    assert code("ls", ORCA_URL=site.product.url, ORCA_TOKEN="wrong")[0] == 1
    assert code("stop", "nothing") == (1, "not_found")
    assert code("ask", "hi", "--agent", "nobody") == (1, "unknown_agent")
    assert code("ask", "-") == (1, "message_empty")


def test_an_operator_asks_in_a_repository_that_staff_have_added(site, run):
    token = run("manage", "adduser", "guest")[1].strip()
    guest = {"ORCA_URL": site.product.url, "ORCA_TOKEN": token}
    assert "none of your repositories" in run("ask", "hi", "--json", **guest)[1]["message"]
    [repository] = site.product.api.get("/repos").json()["repos"]
    role = {"user": "guest", "role": "operate"}
    site.product.api.post(f"/repos/{repository['id']}/members", json=role).raise_for_status()
    site.parts["as a guest"] = steps(Text("Welcome"))
    assert run("ask", "as a guest", **guest) == (0, "Welcome\n")


def test_a_task_is_followed_until_it_needs_the_user_or_is_complete(site, start, run, monkeypatch):
    plan = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}

    def script(request):
        if is_review(request):
            return reviews(request)
        return works(request, plan, lambda node: [ToolUse("Bash", {"command": "true"})])

    monkeypatch.setattr(site.model, "script", script)
    assert run("ask", "/task on") == (0, "")

    status, planned = run("ask", "--json", "/task Run it.")
    assert (status, planned["outcome"]) == (3, "needs_input")
    assert "'/task approve'" in planned["cause"]
    chat = planned["chat"]
    wait_until(lambda: site.get(f"/chats/{chat}")["status"] == "idle", "the turn's end")
    assert run("wait", chat)[0] == 3  # the last message is the supervisor's by now
    assert run("ls")[1].splitlines()[1].split()[:2] == [chat[:8], "needs_input"]

    approving = start("send", chat, "/task approve", "--wait")
    printed, progress = approving.communicate()
    assert (approving.returncode, printed) == (0, "")
    assert progress.endswith("· Final review: Passed\n  It holds.\nChecks passed.\n")
    assert site.get(f"/chats/{chat}/task")["phase"] == "complete"


def test_stop_between_a_tasks_turns_says_that_it_is_paused(site, run, monkeypatch):
    plan = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Run it", "c1")]}
    reading = Pause()

    def script(request):
        return Text("Reading", reading) if is_review(request) else works(request, plan, None)

    monkeypatch.setattr(site.model, "script", script)
    chat = run("ask", "--json", "--timeout", "0", "/task Run it.")[1]["chat"]
    wait_until(reading.reached.is_set, "the review")
    assert run("stop", chat) == (0, "Its task is paused.\n")
    assert run("wait", chat)[0] == 4
    reading.release()


def test_stop_cancels_a_review(site, run, monkeypatch):
    reading = Pause()
    monkeypatch.setattr(site.model, "script", lambda request: Text("Reading", reading))
    chat = run("ask", "--json", "--timeout", "0", "/review")[1]["chat"]
    assert run("stop", chat) == (0, "Its /review is cancelled.\n")
    assert site.get(f"/chats/{chat}")["supervision"] is None
    reading.release()


@pytest.mark.parametrize(
    ("check", "outcome"), [("false", (1, "A test **fails**.\n")), ("true", (0, "It holds.\n"))]
)
def test_a_review_prints_its_report_and_exits_by_its_verdict(
    check, outcome, site, run, monkeypatch
):
    monkeypatch.setattr(site.model, "script", lambda request: verifies(request, [check]))
    (site.repository / "src/a.txt").write_text(check)
    assert run("ask", "/review") == outcome


def test_land_waits_for_each_branch_and_its_status_tells_the_worst(site, run):
    sound, clashing = (site.folder_of(site.new_chat()) for _ in range(2))
    write_files(sound, {"notes": "One"})
    commit(clashing, {"notes": "Other"})
    status, printed = run("land", sound.name, "--commit", "-m", "Take notes")
    assert (status, "landed on main" in printed, "Nothing was checked" in printed) == (
        0,
        True,
        True,
    )
    assert git(site.repository, "log", "-1", "--format=%s") == "Take notes"

    status, answer = run("land", str(clashing), "--json")
    assert (status, answer["landings"][0]["conflicts"]) == (3, ["notes"])
    here = run("land", "--despite-review", "--json")[1]  # other tests have reviewed this folder
    assert here["landings"][0]["code"] == "nothing_to_merge"
    assert run("land", "no-such-branch", "--json")[1]["code"] == "not_found"
