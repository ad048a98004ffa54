"""Deciding, from a test, when a page's timers fire and its requests and frames arrive."""

import json
import re
import time
from urllib.parse import urlsplit

from tests.support.product import wait_until

CHAT_PAGE = r"/chats/[^/]+$"
SEND = r"/api/v1/chats/[^/]+/messages$"
LEDGER = r"/api/v1/operations/"


def until(page, condition, what):
    """Playwright runs our handlers only while we are inside one of its calls."""
    return wait_until(lambda: page.wait_for_timeout(1) or condition(), what)


def stop_clock(page):
    """No timer fires until the test moves the clock, so a slow machine times nothing out."""
    page.clock.pause_at(time.time() + 3600)


def record_writes(page):
    """A list that gains the last word of the path of each request that is not a read."""
    writes = []

    def note(request):
        if request.method != "GET":
            path = urlsplit(request.url).path
            writes.append("PATCH" if request.method == "PATCH" else path.rpartition("/")[2])

    page.on("request", note)
    return writes


class Held:
    """Stops a page's own requests to matching paths, until the test says what becomes of each."""

    def __init__(self, page, path):
        self.routes = []
        self._page = page
        self._taken = 0
        self._holding = True
        page.route(re.compile(rf"^http://[^/]+{path}"), self._catch)

    def _catch(self, route):
        if self._holding and not route.request.is_navigation_request():
            self.routes.append(route)
        else:
            route.fallback()

    def next(self):
        until(self._page, lambda: len(self.routes) > self._taken, "a request")
        self._taken += 1
        return self.routes[self._taken - 1]

    def last(self):
        """The next request, after which all pass freely."""
        route = self.next()
        self._holding = False
        return route


def refuse(route, message, code="a_code_from_the_future"):
    route.fulfill(status=409, json={"code": code, "message": message})


def lose_answer(route):
    route.fetch()
    route.abort()


class Wire:
    """Stands between a page and its sockets. `tamper` turns a piece into those that arrive."""

    def __init__(self, page):
        self.tamper = lambda piece: [piece]
        self.pieces = []
        self.wishes = []
        self.sockets = []
        self.cut = False
        page.route_web_socket("**/socket?language=*", self._connect)

    def _connect(self, ours):
        if self.cut:
            ours.close()
            return
        theirs = ours.connect_to_server()
        self.sockets.append((ours, theirs))

        def down(piece):
            self.pieces.append(piece)
            for each in self.tamper(piece):
                ours.send(each)

        def up(wish):
            self.wishes.append(json.loads(wish))
            theirs.send(wish)

        theirs.on_message(down)
        ours.on_message(up)

    def drop(self):
        for end in self.sockets[-1]:
            end.close()

    def wished(self, kind):
        return [wish for wish in self.wishes if wish["type"] == kind]
