"""Every page, panel and dialog, before axe and with longer words, on a desk and on a phone.

The pages and their scripts are real. They get no news, since no worker and no socket is there.
`TEST_SCREENSHOTS` names a folder for a picture of each.
"""

import os
import re
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.conf import settings
from django.template.loader import render_to_string
from playwright.sync_api import expect

from tests.screens.scenery import LONG_PATH, Scenery
from tests.support import records
from tests.support.browser import PHONE, Shell, chromium
from tests.team.test_every_route import routes

TEMPLATES = Path(settings.TEMPLATES[0]["DIRS"][0])
SCREEN = re.compile(r'id="(dialog-title|view)"|extends "dialogs/|<html|<dialog|role="tabpanel"')
ONLY_POSTED_TO = {
    "dialogs/checks/{worktree_id}",
    "dialogs/landings/{landing_id}/choice",
    "dialogs/worktrees/{worktree_id}/pull_request/press",
    "dialogs/agents/{name}/removal",
}
WITH_THEIR_OWN_FRAME = {"board", "no page", "terminal", "sign in", "records", "notice"}
PANELS = {
    "changes": ".line",
    "files": "[role=treeitem]",
    "preview": ".vacant",
    "task": ".objective",
}
LOOKS = {"light desk": {"color_scheme": "light"}, "dark phone": {"color_scheme": "dark", **PHONE}}
LINES_OF_PICKERS = """() => {
  const shown = [...document.querySelectorAll("#composer select:not([hidden])")];
  return shown.filter((picker, at) => !at || picker.offsetLeft <= shown[at - 1].offsetLeft).length;
}"""
FIRST_FILE_IS_IN_LINE = """() => {
  const boxOf = (part) => document.querySelector(`#changes .file ${part}`)?.getBoundingClientRect();
  const isSingle = boxOf(".line")?.height === 20 && boxOf(".line button").height === 20;
  return isSingle && boxOf("summary .ok").right < boxOf(".tools").left;
}"""
OPEN_DIALOG = """([method, address, values]) => {
  const dialog = document.getElementById("dialog");
  dialog.close();
  const headers = { "X-CSRFToken": document.body.dataset.csrf };
  return htmx.ajax(method, address, { source: dialog, target: dialog, values, headers });
}"""


class Tour:
    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, {}

    def go(self, address):
        assert self.page.goto(self.url + address).status in (200, 404), address

    def inspect(self, name, part="main", once=":scope"):
        part = self.page.locator(part)
        expect(part.locator(once).filter(visible=True).first).to_be_visible()
        expect(self.page.locator(".htmx-request")).to_have_count(0)
        if folder := os.environ.get("TEST_SCREENSHOTS"):
            width = self.page.viewport_size["width"]
            self.page.screenshot(path=f"{folder}/{width}-{re.sub('[^a-z]+', '-', name)}.png")
        if faults := part.evaluate("inspect"):
            self.faults[name] = faults

    def inspect_dialog(self, name, address, method="GET", **values):
        self.page.evaluate(OPEN_DIALOG, [method, address, values])
        assert self.page.locator("#dialog[open] #dialog-title").count() == 1, address
        self.inspect(name, "#dialog")


def see_pages(tour, scenery, drawn_earlier):
    pages = {
        "board": "/",
        "worktree": "/?worktree={worktree_id}",
        "no chat": "/chats/{worktree_id}",
        "no page": "/no/such/page",
        "race": "/races/{race_id}",
        "usage": "/usage",
        "automations": "/automations",
        "fleet": "/fleet",
        "terminal": "/terminals/{terminal_id}",
        "sign in": "/login",
        "records": "/admin/",
        "list of records": "/admin/sessions_app/chat/",
        "record": "/admin/sessions_app/chat/{chat_id}/change/",
    }
    for name, html in drawn_earlier.items():
        tour.page.route(
            f"{tour.url}/{name}",
            lambda route, _request, html=html: route.fulfill(body=html, content_type="text/html"),
        )
        pages[name] = f"/{name}"
    for name, address in pages.items():
        tour.go(address.format(**scenery.ids))
        tour.inspect(name, "body" if name in WITH_THEIR_OWN_FRAME else "main")
    tour.go(f"/?repository={scenery.repository.id}")
    tour.page.locator("[name=model]").select_option("opus")
    tour.inspect("pickers", "#composer", once="[name=effort]")
    assert tour.page.evaluate(LINES_OF_PICKERS) <= 2


def see_chats(tour, scenery):
    page = tour.page
    for chat, cause in ((scenery.vanished, "storefront-branch"), (scenery.not_set_up, "status")):
        tour.go(f"/chats/{chat.id}")
        assert page.locator(".log").inner_text().count(cause) == 1
        tour.inspect(f"cause {cause}")
    tour.go("/held")
    expect(page.locator(".request.open")).to_have_count(4)
    expect(page.locator(".request").get_by_role("button")).to_have_count(0)

    tour.go(f"/chats/{scenery.asking.id}")
    tour.inspect("cards", once=".request")
    assert page.evaluate(LINES_OF_PICKERS) <= 2
    assert page.locator(".queue .text").bounding_box()["width"] > 100
    page.locator("#chat-menu-button").click()
    tour.inspect("chat menu", "#chat-menu")
    for keys, name in (("Control+k", "palette"), ("Control+/", "keys")):
        page.keyboard.press(keys)
        tour.inspect(name, f"#{name}", once="li, dt")
    page.keyboard.press("Escape")
    if page.locator(".drawer-button").is_visible():
        page.locator(".drawer-button").click()
        tour.inspect("drawer", "#sidebar")
    page.locator("button[data-command=settings]").click()
    tour.inspect("settings", "#settings")


def see_panels(tour, scenery):
    page = tour.page
    tour.go(f"/chats/{scenery.chat.id}")
    tour.inspect("task", once=".review")
    page.locator(".until-side button:visible").click()
    expect(page.get_by_role("tab")).to_have_count(len(PANELS))
    for name, content in PANELS.items():
        page.locator(f"#{name}-tab").click()
        tour.inspect(f"{name} panel", "#side", once=f"#{name} {content}")
    page.locator("#files-tab").click()
    page.get_by_role("treeitem").filter(has_text="notes").click()
    tour.inspect("open file", "#side", once=".opened :is(.prose, .ace_line)")
    page.locator("#changes-tab").click()
    page.wait_for_function(FIRST_FILE_IS_IN_LINE)
    page.locator("#worktree-menu-button").click()
    tour.inspect("worktree menu", "#worktree-menu")
    page.keyboard.press("Escape")
    page.keyboard.press("Control+`")
    tour.inspect("terminals", "#terminals", once=".terminal-tab")


def see_dialogs(tour, scenery):
    """A new route under `dialogs/` is among them at once."""
    elsewhere = {"worktree_id": scenery.conflicted.id}
    of_worktree = "dialogs/worktrees/{worktree_id}/"
    other_ids = {
        of_worktree + "pull_request": elsewhere,
        of_worktree + "pull_request/reply/{number}": {"number": scenery.feedback.id},
        of_worktree + "conflicts": elsewhere,
        of_worktree + "recreate": {"worktree_id": scenery.removed.id},
    }
    query = f"?worktree={scenery.worktree.id}&worktree={scenery.conflicted.id}&path={LONG_PATH}"
    tour.go("/usage")
    for route in routes():
        if route.startswith("dialogs/") and route not in ONLY_POSTED_TO:
            address = route.format(**scenery.ids | other_ids.get(route, {}))
            tour.inspect_dialog(re.sub(r"{\w+_id}/?", "", route), f"/{address}{query}")
    busy = str(scenery.worktree.id)
    tour.inspect_dialog("report", "/dialogs/board/archive", "POST", worktree=busy)


@pytest.mark.parametrize("look", LOOKS)
def test_axe_finds_nothing_serious_and_longer_words_fit(look, home, drawn, client, live_server):
    client.force_login(records.make_user())
    drawn_earlier = {
        "welcome": client.get("/").text,
        "notice": render_to_string("workbench/preview_notice.html", {"why": "unreachable"}),
    }
    scenery = Scenery(home)
    drawn_earlier["held"] = scenery.cards_of_a_held_operator()
    cookie = {"name": settings.SESSION_COOKIE_NAME, "value": client.session.session_key}

    def prepare(page):
        page.context.add_cookies([cookie | {"url": live_server.url}])
        page.route_web_socket(re.compile("socket"), lambda _socket: None)
        page.add_init_script(AXE_SCRIPT)
        page.add_init_script(path=Path(__file__).with_name("inspect.js"))

    with chromium() as browser:
        shell = Shell.open(browser, "about:blank", prepare, **LOOKS[look])
        tour = Tour(shell.page, live_server.url)
        see_pages(tour, scenery, drawn_earlier)
        see_chats(tour, scenery)
        see_panels(tour, scenery)
        see_dialogs(tour, scenery)
        report = [f"{name}: {fault}" for name, faults in tour.faults.items() for fault in faults]
        assert not report, "\n".join(report)
        shell.close()
    screens = (file for file in TEMPLATES.rglob("*.html") if SCREEN.search(file.read_text()))
    unseen = {str(file.relative_to(TEMPLATES)) for file in screens} - drawn
    assert not unseen, "Add these to the tour."
