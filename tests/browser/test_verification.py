"""Reviews that run the code, in the whole product with real agents."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.model_api.model_script import HttpError, Pause, Text, echo
from tests.support.product import wait_until
from tests.support.repositories import git
from tests.support.reviewing import reviews_of, set_check_command, use_repository
from tests.support.supervised import Brief, criterion, is_review, node, reviews, verifies, works

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

ADDS, SUBTRACTS = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a - b\n"
FILES = {
    ".gitignore": ".venv/\nnode_modules/\n",
    "src/calc.py": ADDS,
    "test_calc.py": (
        "import unittest, calc, dependency\n"
        "class Adding(unittest.TestCase):\n"
        "    def test(self):\n"
        "        open('results.cache', 'w').close()\n"
        "        self.assertEqual(calc.add(dependency.TWO, 2), 4)\n"
    ),
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "calc.test.js": (
        "require('node:test')('adds', () => "
        "require('node:assert').equal(require('./calc').add(require('two'), 2), 4));\n"
    ),
}
PYTHON_TESTS, NODE_TESTS = ["python", "-m", "unittest"], ["node", "--test", "calc.test.js"]
PLAN = {
    "criteria": [criterion("c1", "It adds")],
    "nodes": [node("n1", "Add", "c1"), node("n2", "Tidy", "c1")],
}


@pytest.fixture(scope="module", autouse=True)
def calculator(site):
    settings = {"review_verification": "independent", "execution_approval": "after_review"}
    use_repository(site, "calculator", FILES, review_fault_retry_delay_ms=0, **settings)


@pytest.fixture
def chat(site):
    """Its dependencies are installed, and the project itself as editable, by its full path."""
    chat = site.new_chat("Calculator", agent="codex")
    folder = site.folder_of(chat)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    packages = next(folder.glob(".venv/lib/*/site-packages"))
    (packages / "dependency.py").write_text("TWO = 2\n")
    (packages / "calc.pth").write_text(f"{folder}/src\n")
    (folder / "node_modules/two").mkdir(parents=True)
    (folder / "node_modules/two/index.js").write_text("module.exports = 2;\n")
    set_check_command(site, "")
    return chat


def settled(site, chat):
    def over():
        task = site.get(f"/chats/{chat}/task")
        return task["phase"] in ("paused", "complete") and task

    return wait_until(over, "the task to settle")


def end_the_sleep(site):
    def sleeping():
        with suppress(psutil.NoSuchProcess):
            return [each for each in site.product.survivors() if each.cmdline() == ["sleep", "600"]]

    wait_until(sleeping, "the check to be running")[0].terminate()


def in_a_task(verifying):
    def script(request):
        if not is_review(request):
            return works(request, PLAN, lambda node: [], closing="All tests pass!")
        return reviews(request) if Brief.of(request).kind == "plan" else verifying(request)

    return script


def test_checks_see_the_snapshot_alone_and_a_later_edit_voids_the_verdict(site, chat):
    folder, data, pinned = site.folder_of(chat), site.product.folder / "data", Pause()
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        escapes = (
            f"echo x > src/new.py; echo x > .venv/cache; touch {site.repository}/README.md; "
            f'cat {data}/orca.sqlite3 && exit 1; python -c "{connect}" && exit 2; '
            'test -z "$ANTHROPIC_API_KEY$ORCA_DATA_DIR" && test ! -e ~/tmp'
        )

        def script(request):
            step = verifies(request, PYTHON_TESTS, NODE_TESTS, ["sh", "-c", escapes])
            return step if pinned.reached.is_set() else [Text("First", pinned), step]

        site.model.script = script
        site.post(f"/chats/{chat}/messages", text="/review")
        wait_until(pinned.reached.is_set, "the reviewer to begin")
        (folder / "src/calc.py").write_text(SUBTRACTS)
        (folder / "calc.js").write_text("throw 'live';\n")
        pinned.release()
        wait_until(
            lambda: reviews_of(site, chat)[0]["state"] in ("stale", "applied", "failed"), "its end"
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    [job] = reviews_of(site, chat)
    assert [(c["state"], c["exit_code"], c["sandboxed"]) for c in job["checks"]] == [
        ("done", 0, True)
    ] * 3, job["checks"]
    assert ("Ran 1 test" in job["checks"][0]["tail"], "pass 1" in job["checks"][1]["tail"]) == (
        True,
        True,
    )
    assert "orca.sqlite3: No such file" in job["checks"][2]["tail"]
    assert "ConnectionRefusedError" in job["checks"][2]["tail"]
    assert git(folder, "status", "--short").split() == ["M", "calc.js", "M", "src/calc.py"]
    assert not (folder / ".venv/cache").exists()
    assert (job["state"], job["verdict"], job["report"]) == ("stale", "pass", "It holds.")
    wait_until(lambda: not list(data.glob("checkouts/*/*")), "the copies to be gone")


def test_a_503_in_mid_check_keeps_the_plan_and_the_checks_and_a_cache_voids_nothing(site, chat):
    set_check_command(site, "python -m unittest")
    failed, slow = [], ["sh", "-c", "sleep 600; true"]

    def verifying(request):
        if Brief.of(request).kind == "final":
            return verifies(request, ["true"])
        if any('"running"' in result.text for result in request.tool_results) and not failed:
            failed.append(request)
            return HttpError(503, "Down for a moment")
        return verifies(request, NODE_TESTS, slow)

    site.model.script = in_a_task(verifying)
    site.post(f"/chats/{chat}/messages", text="/task Make it add")
    wait_until(lambda: [len(j["attempts"]) for j in reviews_of(site, chat)] == [1, 2], "the retry")
    end_the_sleep(site)
    assert settled(site, chat)["phase"] == "complete"
    job = reviews_of(site, chat)[1]
    assert [(each["kind"], each["response"]) for each in job["faults"]] == [("provider", "retry")]
    assert [(each["argv"][-1], each["state"]) for each in job["checks"]] == [
        *[("python -m unittest", "done"), ("calc.test.js", "done"), (slow[-1], "done")]
    ]
    assert job["checks"][2]["started_at"] < job["faults"][0]["at"] < job["checks"][2]["ended_at"]
    assert [each["id"] for each in job["check_plan"]] == ["k0"]
    assert [each["check"] for each in job["outcomes"][0]["evidence"]] == [2, 3]


def test_a_reviewer_that_says_pass_whatever_it_sees_completes_nothing(site, chat):
    """The node passes on a check that proves nothing. The user's own then bars the final pass."""
    (site.folder_of(chat) / "src/calc.py").write_text(SUBTRACTS)
    set_check_command(site, "python -m unittest")
    site.model.script = in_a_task(lambda request: verifies(request, ["true"], honest=False))
    site.post(f"/chats/{chat}/messages", text="/task Make it add")
    task, final = settled(site, chat), reviews_of(site, chat)[-1]
    assert (task["pause_reason"], final["kind"], final["verdict"]) == (
        "revisions",
        "final",
        "revise",
    )
    assert (final["reviewer_chat"], "did not succeed" in final["report"]) == (None, True)
    assert "AssertionError: 0 != 4" in final["checks"][0]["tail"]


def test_review_in_a_plain_chat_links_to_lines_and_checks_and_sends_its_findings(
    site, chat, open_shell
):
    (site.folder_of(chat) / "src/calc.py").write_text(SUBTRACTS)
    slowly = ["sh", "-c", "echo warming $((1+1)); sleep 600; python -m unittest"]
    place = {"path": "src/calc.py", "line": 2}
    site.model.script = lambda r: verifies(r, slowly, place=place) if is_review(r) else echo(r)
    shell = open_shell(chat)
    shell.send("/review the arithmetic")
    card = shell.log.locator(".review")
    expect(card.locator(".tail")).to_contain_text("warming 2")
    expect(shell.button("Stop")).to_be_visible()
    os.kill(site.product.pids().web, signal.SIGKILL)
    end_the_sleep(site)
    expect(card.locator("[data-standing]")).to_have_text("Revise")
    assert "the arithmetic" in site.model.requests[-1].user_texts[0]

    card.locator(".cited").get_by_role("button", name="src/calc.py:2").click()
    expect(shell.dialog.locator(".marked")).to_have_text("return a - b")
    shell.button("Close").click()
    card.locator(".cited").get_by_role("button", name="check 1").click()
    expect(shell.dialog).to_contain_text("AssertionError: 0 != 4")
    shell.button("Close").click()
    expect(shell.page.locator("#task-dock")).to_have_count(0)
    assert site.texts(chat) == ["/review the arithmetic"]
    shell.button("Send findings to the agent").click()
    shell.wait_for_answer("src/calc.py:2")
    expect(card).to_contain_text("The findings were sent")
