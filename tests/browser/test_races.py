"""Races between the real agents, in the sandbox, from the page and from the terminal."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.shell.test_everywhere import serious_faults
from tests.races.track import BROKEN, GOOD, SQUARES
from tests.reviews.proof import calculator
from tests.support.model_api.model_script import Pause, Text, ToolUse, steps
from tests.support.product import ORCA_WEB, wait_until
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE
from tests.support.repositories import commit, git
from tests.support.reviewing import set_check_command
from tests.support.supervised import orca

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

OBJECTIVE, DONE = "Add double", Text("Done.")
FINDING = "It doubles <b>every</b> number."


@pytest.fixture(scope="module", autouse=True)
def project(site):
    commit(site.repository, calculator.FILES)
    git(site.repository, "branch", "start")
    set_check_command(site, calculator.TESTS)
    for agent in (CODEX, OPENCODE):
        profile = agent.profile(site.product.folder / agent.name, site.model.url)
        site.product.api.patch(f"/agents/{agent.name}", json=profile).raise_for_status()


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


def is_judging(request):
    return "Rank these attempts" in request.last_user_text


def judge(request):
    """It prefers whichever fails the fewest tests of the others."""
    if request.tool_results:
        return DONE
    _task, *entrants = request.last_user_text.split("\n# Entrant ")
    cited = [{"path": "calc.sh", "quote": "add()"}]
    ranking = [
        {"entrant": each[0], "good_enough": True, "finding": FINDING, "citations": cited}
        for each in sorted(entrants, key=lambda each: each.count("the check fails"))
    ]
    return orca(request, "race_decision", summary="The first is right.", ranking=ranking)


def test_one_fails_the_check_and_one_hangs_and_the_third_ranks_first_and_lands(site, open_shell):
    hang, last_words = Pause(), Pause()

    def model(request):
        if is_judging(request):
            return judge(request)
        if "input" in request.body:  # as only Codex asks
            run = ToolUse("exec_command", {"cmd": writing(GOOD)})
            return steps(run, Text("Done", last_words, "."))(request)
        if request.model.startswith("claude"):
            return steps(CLAUDE.run(writing(BROKEN)), DONE)(request)
        return steps(OPENCODE.run("echo half > notes.txt"), Text("Let me see", hang))(request)

    site.model.script, shell = model, open_shell()
    page = shell.page
    shell.button("Race").click()
    shell.dialog.get_by_label("What should be done?").fill(OBJECTIVE)
    for number, label in enumerate(["Claude", "Codex", "OpenCode"], 1):
        shell.dialog.get_by_label(f"Agent of entrant {number}").select_option(label=label)
    shell.dialog.get_by_text("Permissions and waiting").click()
    shell.dialog.get_by_label("Seconds to wait").fill("1")
    shell.button("Start the race").click()
    failing, winner, hung = (
        page.get_by_role("region", name=label) for label in ("Claude", "Codex", "OpenCode")
    )
    expect(failing).to_contain_text("Fails the check", timeout=90_000)
    wait_until(hang.reached.is_set, "OpenCode to hang")
    last_words.release()

    expect(winner).to_contain_text("Rank 1", timeout=90_000)
    expect(page.locator(".entrant").first).to_contain_text("Codex")
    for words in (FINDING, "calc.sh:1", "double() { add $1 $1; }", "M calc.sh +1", "tokens"):
        expect(winner).to_contain_text(words)
    expect(hung).to_contain_text("The race did not wait for it")
    expect(shell.button("Keep and land")).to_have_count(1)
    assert serious_faults(shell) == []
    asked = next(filter(is_judging, site.model.requests))
    assert not re.search("codex|gpt", asked.last_user_text, re.IGNORECASE)
    assert not re.search("claude|opencode", json.dumps(asked.body), re.IGNORECASE)

    hung_chat = hung.get_by_role("heading").get_by_role("link").get_attribute("href")
    folder = site.folder_of(hung_chat.rpartition("/")[2])
    shell.button("Keep and land").click()
    expect(winner).to_contain_text("Landed on main", timeout=90_000)
    assert git(site.repository, "show", "main:calc.sh") == GOOD["calc.sh"].strip()
    for loser in (failing, hung):
        expect(loser).to_contain_text("Removed, with its work saved.")
    assert not folder.exists()

    hung.get_by_role("link", name="Recreate it from its chat").click()
    page.get_by_role("button", name="Recreate").first.click()
    wait_until((folder / "notes.txt").exists, "its work to be back")


def test_the_command_races_two_models_and_prints_how_they_ranked(site):
    def model(request):
        if is_judging(request):
            return judge(request)
        files = SQUARES if "haiku" in request.model else GOOD
        return steps(CLAUDE.run(writing(files)), DONE)(request)

    def race(*agents):
        words = ["race", OBJECTIVE, "--base=start", "--patience=600"]
        words += [f"--agent={each}" for each in agents]
        where = {"cwd": site.repository, "env": site.product.environment}
        return subprocess.run([*ORCA_WEB, *words], capture_output=True, text=True, **where)

    site.model.script = model
    alone, done = race("claude"), race("claude:haiku", "claude:sonnet")
    assert alone.returncode == 1
    assert "from 2 to 5 entrants" in alone.stderr
    assert done.returncode == 0, done.stderr
    assert re.sub("  [AB]  ", " ", done.stdout).splitlines() == [
        "1 claude:sonnet: It passes the check.",
        "2 claude:haiku: It passes the check.",
        "The first is right.",
    ]
    assert "/races/" in done.stderr
