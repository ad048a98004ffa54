"""Services in the whole product. Some are left running, which `serve` must end as it ends."""

import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
from playwright.sync_api import expect

from sessions_app.processes.listeners import answers
from tests.browser.shell.test_everywhere import serious_faults
from tests.support.model_api.model_script import Text, ToolUse, steps
from tests.support.product import wait_until
from tests.support.providers.puppet import is_alive
from tests.workbench.listening import listening

DEV = f'echo "$PORT $WORKTREE_PORT" >> starts; {listening("$PORT")}'


class Services:
    """Those of one new worktree."""

    def __init__(self, site, setup_command="", **run_commands):
        self.site = site
        self.set_commands(setup_command=setup_command, run_commands=run_commands)
        self.chat = site.new_chat()
        self.folder = site.folder_of(self.chat)
        self.worktree = f"/worktrees/{site.get(f'/chats/{self.chat}')['worktree']}"

    def set_commands(self, **commands):
        route = f"/repos/{self.site.repository_id}"
        self.site.product.api.patch(route, json=commands).raise_for_status()

    def start(self, name):
        return self.site.post(f"{self.worktree}/services/{name}/start")

    def stop(self, name):
        return self.site.post(f"{self.worktree}/services/{name}/stop")

    def listed(self):
        return {
            each["name"]: each for each in self.site.get(f"{self.worktree}/services")["services"]
        }

    def once(self, name, state):
        def reached():
            return (service := self.listed().get(name)) and service["state"] == state and service

        return wait_until(reached, f"{name} to be {state}")


def test_a_service_starts_once_after_the_setup_and_outlives_its_worker(site, tmp_path):
    gate = tmp_path / "gate"
    setup = f"until [ -e {gate} ]; do sleep 0.05; done; echo $WORKTREE_PORT > starts"
    daemon = "(set -m; sleep 600 & echo $! > daemon)"
    slow_to_end = "trap 'sleep 0.2; touch cleaned-up' TERM"
    ours = Services(
        site, setup, dev=f"{daemon}; {slow_to_end}; {DEV} || true", docs=listening("$PORT")
    )
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(ours.start, "dev") for _ in range(2)]
        assert ours.once("dev", "starting")["ports"] == []
        gate.touch()
        [port] = {start.result()["port"] for start in starts}
    dev = ours.once("dev", "running")
    assert (ours.folder / "starts").read_text() == f"{port}\n{port} {port}\n"
    assert dev["preview_url"].startswith(f"http://{port}-")
    wait_until(lambda: f"Listening on {port}" in ours.listed()["dev"]["log"], "the log")

    theirs = Services(site, dev=DEV, docs=listening("$PORT"))
    assert len({port, ours.start("docs")["port"], theirs.start("dev")["port"]}) == 3

    worker = site.product.pids().worker
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: site.product.pids().worker not in (None, worker), "another worker")
    wait_until(lambda: site.product.api.get(f"{ours.worktree}/services").is_success, "its answer")
    assert ours.listed()["dev"]["state"] == "running"

    daemon = psutil.Process(int((ours.folder / "daemon").read_text()))
    stopped = ours.stop("dev")
    assert (stopped["state"], stopped["port"], answers(port)) == ("stopped", port, False)
    wait_until((ours.folder / "cleaned-up").exists, "it to have cleaned up")
    assert f"Listening on {port}" in ours.listed()["dev"]["log"]
    wait_until(lambda: not is_alive(daemon), "all that it started to end")
    assert ours.start("dev")["port"] == ours.once("dev", "running")["port"] == port

    ports = [ours.once(name, "running")["port"] for name in ("dev", "docs")]
    site.product.api.request("DELETE", ours.worktree, json={"force": True}).raise_for_status()
    assert not any(map(answers, ports))
    assert answers(theirs.once("dev", "running")["port"])


def test_a_service_that_cannot_run_says_why(site, tmp_path):
    gate = tmp_path / "gate"
    setup = f"until [ -e {gate} ]; do sleep 0.05; done; exit 4"
    ours = Services(site, setup, dev=DEV, broken="echo No such module; exit 3")
    with ThreadPoolExecutor() as pool:
        start = pool.submit(ours.start, "dev")
        ours.once("dev", "starting")
        gate.touch()
        assert "The setup command ended with status 4" in start.result()["error"]

    ours.start("broken")
    broken = ours.once("broken", "failed")
    assert (broken["exit_status"], broken["log"]) == (3, "No such module")

    port = ours.listed()["dev"]["port"]
    with socket.create_server(("127.0.0.1", port)):
        refused = ours.start("dev")
    assert refused["state"] == "failed"
    assert f"Port {port} is taken by another program" in refused["error"]
    assert not (ours.folder / "starts").exists()

    for route in ("services/nothing/start", "services/a%00/stop", f"servers/{os.getpid()}/stop"):
        assert site.product.api.post(f"{ours.worktree}/{route}").status_code == 404


def test_the_bar_sets_starts_and_stops_services_and_lists_an_agents_server(site, open_shell):
    ours = Services(site)
    shell = open_shell(ours.chat)
    page, bar, menu = (
        shell.page,
        shell.page.locator("#service"),
        shell.page.locator("#service-menu"),
    )
    page.evaluate("document.addEventListener('service-changed', (e) => (window.told = e.detail))")
    shell.open_panel("Changes")
    shell.button("Set a run command…").click()
    commands = f"dev = {listening('$PORT')}\nbroken = exit 3\nown = {listening()}"
    shell.dialog.get_by_label("Run commands").fill(commands)
    shell.button("Save and start").click()
    dev = ours.once("dev", "running")
    expect(bar).to_contain_text(f"dev · port {dev['port']}")
    told = {"name": "dev", "state": "running", "port": dev["port"], "url": dev["preview_url"]}
    assert page.evaluate("window.told") == told

    page.locator("#service-chooser").click()
    menu.get_by_role("button", name="Start broken").click()
    expect(bar).to_contain_text("broken · failed (3)")
    bar.get_by_role("button", name="Log of broken").click()
    expect(page.locator("#terminals")).to_be_visible()

    ours.start("own")  # it ignores PORT
    own = ours.once("own", "running")
    assert f"Listening on {own['port']}" in wait_until(lambda: ours.listed()["own"]["log"], "a log")
    serving = ToolUse("Bash", {"command": listening("$WORKTREE_PORT"), "run_in_background": True})
    site.parts["serve"] = steps(serving, Text("Serving."))
    ours.stop("dev")
    shell.send("serve")
    page.get_by_role("button", name=re.compile("^Allow")).first.click()
    page.locator("#service-chooser").click()
    expect(menu).to_contain_text(f"listening.py · port {dev['port']}")
    assert serious_faults(shell) == []
    menu.get_by_role("button", name="Start dev").click()
    expect(page.locator("#service-bar")).to_contain_text("which an agent started here")

    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#service-chooser").click()
    menu.get_by_role("button", name="Log of listening.py").click()
    expect(shell.dialog).to_contain_text(f"Listening on {dev['port']}")
    shell.button("Close").click()
    page.locator("#service-chooser").click()
    menu.get_by_role("button", name="Stop listening.py").click()
    expect(menu).not_to_contain_text("Started by an agent")
    bar.get_by_role("button", name="Start dev").click()
    expect(bar).to_contain_text(f"dev · port {dev['port']}")
    bar.get_by_role("button", name="Stop dev").click()
    expect(bar).to_contain_text("dev · stopped")
    assert (answers(dev["port"]), answers(own["port"])) == (False, True)
