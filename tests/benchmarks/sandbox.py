"""What Sandbox mode adds to an agent's start and to its memory, beside the same agent outside."""

import time
from pathlib import Path
from statistics import median

import psutil

from sessions_app.processes import loopback_holder
from sessions_app.processes.loopback import namespace_of
from tests.benchmarks.rows import row
from tests.support.model_api.scripted_model import ScriptedModel
from tests.support.product import Product, wait_until
from tests.support.providers.agents import REAL_AGENTS
from tests.support.repositories import make_repository
from tests.support.site import Site

PAIRS, AT_ONCE = 11, 10
OUTSIDE, INSIDE = "edits", "sandbox"


def measure(folder: Path) -> None:
    with ScriptedModel() as model, Product(folder) as product:
        site = Site(product, model, make_repository(folder / "shop"))
        for agent in REAL_AGENTS:
            profile = agent.profile(folder / "home", model.url)
            product.api.patch(f"/agents/{agent.name}", json=profile).raise_for_status()
            _starts(site, agent.name)
        _memory(site)


def _starts(site: Site, agent: str) -> None:
    """In turns, so that both modes meet the same noise. The first pair warms the disk's cache."""
    times = {(mode, again): [] for mode in (OUTSIDE, INSIDE) for again in (False, True)}
    for _pair in range(PAIRS + 1):
        for mode in (OUTSIDE, INSIDE):
            chat = site.new_chat(agent=agent, permission_mode=mode)
            for again in (False, True):
                times[mode, again].append(_start(site, chat))
                _end(site, chat)
    for again, which in ((False, "first start in a worktree"), (True, "later start")):
        outside, inside = (median(times[mode, again][1:]) for mode in (OUTSIDE, INSIDE))
        row(f"{agent}: {which}, outside", outside)
        row("  added by the sandbox", inside - outside, 100)


def _start(site: Site, chat: str) -> float:
    time.sleep(0.3)
    began = time.perf_counter()
    site.post(f"/chats/{chat}/start")
    while (shown := site.get(f"/chats/{chat}"))["phase"] != "ready":
        assert not shown["error"], shown["error"]
        time.sleep(0.005)
    return (time.perf_counter() - began) * 1000


def _end(site: Site, chat: str) -> None:
    site.product.api.patch(f"/chats/{chat}", json={"archived": True}).raise_for_status()
    wait_until(lambda: not site.get(f"/chats/{chat}")["pid"], "its agent to end")
    site.product.api.patch(f"/chats/{chat}", json={"archived": False}).raise_for_status()


def _memory(site: Site) -> None:
    """Of bubblewrap, of each worktree's loopback, and of what the worker keeps for them."""
    worker = psutil.Process(site.product.pids().worker)
    before = worker.memory_full_info().pss
    chats = [site.new_chat(permission_mode=INSIDE) for _ in range(AT_ONCE)]
    for chat in chats:
        site.converse(chat, "Hello")
    networks = {namespace_of(site.get(f"/chats/{chat}")["pid"]) for chat in chats}
    added = [
        each
        for each in psutil.process_iter()
        if namespace_of(each.pid) in networks
        and (each.name() == "bwrap" or loopback_holder.__file__ in each.cmdline())
    ]
    assert len(added) == 3 * AT_ONCE, added
    grown = max(worker.memory_full_info().pss - before, 0)
    for kind, what in (("pss", "Memory added for each agent"), ("rss", "  as a sum of RSS")):
        total = grown + sum(getattr(each.memory_full_info(), kind) for each in added)
        row(what, total / AT_ONCE / 2**20, 15 if kind == "pss" else None, "MB")
