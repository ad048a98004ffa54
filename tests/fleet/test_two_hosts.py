"""The fleet of the docs, with the real Claude Code on each host. One test, as a start is dear."""

import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from uuid import uuid4

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from tests.support.browser import Shell, chromium
from tests.support.images import png
from tests.support.model_api.model_script import Pause, Text, ToolUse, echo, steps
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import wait_until
from tests.support.providers.agents import CLAUDE_PROGRAM, claude_environment
from tests.support.providers.puppet import is_alive
from tests.support.repositories import make_repository
from tests.support.servers.fleet import OFFLINE_SECONDS, Fleet
from tests.support.servers.machines import why_no_machines
from tests.support.site import Site
from tests.support.supervised import is_review, verifies
from tests.workbench.vite_shop import FILES, work_in_two_worktrees

pytestmark = [
    pytest.mark.skipif(bool(why_no_machines()), reason=why_no_machines()),
    pytest.mark.timeout(600),
]

# Of one site with its previews, which is where they could do most harm.
NAME = "orca.example.localhost"


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    resolve = socket.getaddrinfo  # a browser knows this name, but not every system does
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda name, *more, **how: resolve("127.0.0.1" if name == NAME else name, *more, **how),
    )
    with Fleet(tmp_path, {"north": 1, "south": 1}) as fleet, ExitStack() as models:
        fleet.models, settings = {}, {}
        for name, host in fleet.hosts.items():
            model = fleet.models[name] = models.enter_context(host.on_its_loopback(ScriptedModel))
            (host.disk / "home" / "tmp").mkdir(parents=True)
            settings[name] = claude_environment(fleet.home / "home", model.url) | {
                "ORCA_CLAUDE_PATH": str(CLAUDE_PROGRAM),
                "ORCA_LOG_LEVEL": "info",
            }
            make_repository(host.disk / "origin", {"host.txt": f"{name}\n", **FILES})
        fleet.start(settings, NAME)
        yield fleet


def test_each_host_does_its_own_work_and_gets_over_a_partition(fleet):
    unnamed = fleet.api.post("/repos", json={"path": str(fleet.home / "origin")}).json()
    assert unnamed["message"] == "Name one of these hosts: north, south."
    with httpx.Client(base_url=fleet.url, verify=fleet.tls, trust_env=False) as browser:
        browser.get(fleet.link)
        with ThreadPoolExecutor() as both:
            north, south = both.map(lambda name: work_on(fleet, name), fleet.hosts)
        a_page_follows(fleet, browser, north)
        assert len(set(fleet.upstreams.read_text().split())) >= 2
        use_the_workbench(fleet, south)
        cut_off(fleet, browser, north, south)
    assert "Traceback" not in fleet.output


def work_on(fleet, name):
    """A clone, a chat with an attachment, its diff and a review. Both hosts use the same paths."""
    site = Site(
        fleet, fleet.models[name], fleet.home / "shop", host=name, url=str(fleet.home / "origin")
    )
    site.chat = chat = site.new_chat(f"On {name}", permission_mode="edits")
    folder, picture = site.folder_of(chat), png(ord(name[0]))
    upload = fleet.api.post("/attachments", files={"file": ("plan.png", picture)}).json()
    write = steps(
        ToolUse("Write", {"file_path": f"{folder}/made.txt", "content": f"by {name}\n"}),
        Text("Made."),
    )
    site.model.script = lambda request: (
        verifies(request, ["grep", f"by {name}", "made.txt"])
        if is_review(request)
        else write(request)
    )
    site.converse(chat, "Make it", attachments=[upload["id"]], op_id=f"make-{name}")
    assert base64.b64encode(picture).decode() in json.dumps(site.model.requests[0].body)
    assert not folder.exists()
    on_disk = fleet.hosts[name].disk / folder.relative_to(fleet.home)
    assert (on_disk / "host.txt").read_text() == f"{name}\n"
    assert re.search(rf"chat={chat} op=make-{name}: Message \S+ is delivered", fleet.output)

    worktree = f"/worktrees/{site.get(f'/chats/{chat}')['worktree']}"
    [made] = site.get(f"{worktree}/changes")["files"]
    assert f"+by {name}" in site.get(f"{worktree}/diff?new={made['new_blob']}")["diff"]

    site.post(f"/chats/{chat}/messages", text="/review")

    def ended():
        jobs = site.get(f"/chats/{chat}/review-jobs")["jobs"]
        return [job for job in jobs if job["state"] in ("applied", "failed", "stale")]

    review = site.get(f"/review-jobs/{wait_until(ended, 'the review', 180)[0]['id']}")
    assert (review["state"], review["verdict"]) == ("applied", "pass"), review
    assert site.get(f"/review-jobs/{review['id']}/checks/1")["stdout"] == f"by {name}\n"
    site.model.script = echo
    return site


def a_page_follows(fleet, browser, site):
    cookie = "; ".join(map("=".join, browser.cookies.items()))
    address = f"{fleet.url.replace('https', 'wss')}/socket"
    how = {"origin": fleet.url, "additional_headers": {"Cookie": cookie}, "proxy": None}
    with connect(address, ssl=fleet.tls, **how) as live:
        watch = {"id": "w", "chat": site.chat, "viewing": str(uuid4()), "revision": 0}
        live.send(json.dumps({"type": "watch", **watch}))
        site.model.script = steps(Text("Across the wire"))
        site.converse(site.chat, "Speak")
        while "Across the wire" not in live.recv(timeout=60):
            pass


def use_the_workbench(fleet, site):
    with chromium() as browser:
        shell = Shell.open(browser, fleet.link, ignore_https_errors=True)
        work_in_two_worktrees(site, shell)
        shell.close()


def cut_off(fleet, browser, north, south):
    """Of south's two turns, one keeps its lease, and the admin takes the other's away."""
    kept, released, pause = south.chat, south.new_chat(), Pause()
    south.model.script = steps(Text("Begun", pause, " and late", Pause()))
    for chat in (kept, released):
        south.post(f"/chats/{chat}/messages", text="Go on")
        wait_until(lambda chat=chat: last_answer(south, chat) == "Begun", "the turn to begin")
    agents = [psutil.Process(south.get(f"/chats/{chat}")["pid"]) for chat in (kept, released)]

    fleet.hosts["south"].cut()
    pause.released.set()
    waiting = south.post(f"/chats/{released}/messages", text="Meanwhile")
    fleet.postgres.stop("fast")
    fleet.postgres.start()
    wait_until(lambda: fleet.api.get("/hosts").is_success, "the web to find the database again")
    north.converse(north.chat, "Still here")
    wait_until(lambda: not any(map(is_alive, agents)), "south to end its agents")
    wait_until(lambda: host_states(north) == ["online", "unreachable"], "south to be missed")
    for chat in (kept, released):
        wait_until(lambda chat=chat: south.get(f"/chats/{chat}")["status"] == "error", "the lease")
        assert south.get(f"/chats/{chat}")["owner_verdict"] == "unverifiable"
    assert south.get(f"/messages/{waiting['id']}")["state"] == "queued"
    assert 'orca_host_up{host="south"} 0' in fleet.api.get(f"{fleet.url}/metrics").text

    page = browser.get("/admin/sessions_app/lease/").text
    form = {"action": "release", "_selected_action": released}
    form["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page)[1]
    assert browser.post(
        "/admin/sessions_app/lease/", data=form, headers={"Origin": fleet.url}
    ).is_redirect
    before = south.get(f"/chats/{released}/items")["items"]

    fleet.hosts["south"].mend()
    wait_until(lambda: south.get(f"/chats/{kept}")["owner_verdict"] == "exited", "south's return")
    wait_until(lambda: "has another owner" in fleet.output, "its old fence to be refused")
    assert last_answer(south, kept) == "Begun and late"
    assert (
        f"store nothing for {OFFLINE_SECONDS} s" in south.get(f"/chats/{kept}")["error"]["message"]
    )
    assert south.get(f"/chats/{released}/items")["items"] == before
    assert last_answer(south, released) == "Begun"

    south.model.script = echo
    south.converse(kept, "Back again")
    wait_until(
        lambda: (
            fleet.api.get(
                f"/worktrees/{south.get(f'/chats/{kept}')['worktree']}/changes"
            ).is_success
        ),
        "south to answer questions",
    )


def last_answer(site, chat):
    items = site.get(f"/chats/{chat}/items")["items"]
    return next((item["text"] for item in reversed(items) if item["kind"] == "assistant"), "")


def host_states(site):
    return [host["state"] for host in site.get("/hosts")["hosts"]]
