"""Who reaches a terminal. Its host is a stand-in that repeats what it is sent."""

import asyncio

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session

from orca_web.asgi import application
from sessions_app.models import Member, Repository, Terminal
from sessions_app.streams.switchboard import Switchboard
from sessions_app.web.workbench import terminal_socket
from tests.support.pages import PATIENCE, PlainSocket, in_thread

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def terminal(full_repo):
    Terminal.objects.update(state="running")
    return full_repo.ids["terminal_id"]


@pytest.fixture
async def streams(full_repo, redis_server, monkeypatch):
    """Those that have been opened to the host."""
    monkeypatch.setattr(terminal_socket, "CHECK_EVERY", 0.02)

    async def repeat(stream):
        while piece := await stream.receive():
            await stream.send(piece)

    opened, board = {}, Switchboard()

    def serve(stream, _wish):
        opened[stream] = asyncio.create_task(repeat(stream))

    running = asyncio.create_task(board.run(full_repo.repository.host_id, serve))
    await board._subscribed.wait()
    yield opened
    running.cancel()
    await asyncio.gather(running, *opened.values(), return_exceptions=True)


def socket_of(who, terminal, origin="http://localhost"):
    cookie = who.client.cookies.get(settings.SESSION_COOKIE_NAME)
    headers = {"host": "localhost", "origin": origin}
    headers["cookie"] = f"{cookie.key}={cookie.value}" if cookie else ""
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    return PlainSocket(application, f"/terminals/{terminal}/socket", pairs)


async def next_news(socket):
    while (news := await socket.receive_output(PATIENCE)).get("bytes") == b"h":
        pass
    return news.get("bytes") or news["code"]


@pytest.mark.parametrize("role", ["view", "outsider"])
async def test_only_an_operator_gets_a_stream(person, terminal, streams, role):
    socket = socket_of(await in_thread(person, role), terminal)
    await socket.connect(PATIENCE)
    await socket.send_to(bytes_data=b"kreboot\r")
    assert await next_news(socket) == terminal_socket.NOT_ALLOWED
    assert not streams


@pytest.mark.parametrize(
    ("role", "origin"),
    [("stranger", "http://localhost"), ("staff", "http://localhost:3000"), ("staff", "null")],
)
async def test_a_stranger_and_another_page_are_turned_away(person, terminal, role, origin):
    socket = socket_of(await in_thread(person, role), terminal, origin)
    assert not (await socket.connect(PATIENCE))[0]
    await socket.disconnect(timeout=PATIENCE)


@pytest.mark.parametrize(
    "change",
    [lambda: Member.objects.update(role="view"), lambda: Session.objects.all().delete()],
    ids=["made a viewer", "signed out"],
)
async def test_an_open_stream_closes_when_its_user_may_no_longer(person, terminal, streams, change):
    socket = socket_of(await in_thread(person, "operate"), terminal)
    await socket.connect(PATIENCE)
    await socket.send_to(bytes_data=b"kls")
    assert await next_news(socket) == b"kls"
    await in_thread(change)
    assert await next_news(socket) == terminal_socket.NOT_ALLOWED
    await asyncio.wait(streams.values(), timeout=PATIENCE)
    assert [stream.is_open for stream in streams] == [False]


async def test_where_the_sandbox_is_required_only_staff_keep_a_terminal_outside_it(
    person, full_repo, terminal, streams
):
    operator, staff = [await in_thread(person, role) for role in ("operate", "staff")]
    theirs, staffs = socket_of(operator, terminal), socket_of(staff, terminal)
    for socket in (theirs, staffs):
        await socket.connect(PATIENCE)
        await socket.send_to(bytes_data=b"kls")
        assert await next_news(socket) == b"kls"
    await in_thread(lambda: Repository.objects.update(sandbox_required=True))
    assert await next_news(theirs) == terminal_socket.NOT_ALLOWED
    await staffs.send_to(bytes_data=b"kpwd")
    assert await next_news(staffs) == b"kpwd"
    await staffs.disconnect(timeout=PATIENCE)

    def seen():
        tabs = operator.client.get(f"/worktrees/{full_repo.ids['worktree_id']}/terminals")
        return operator.client.get(f"/terminals/{terminal}").status_code, str(terminal) in tabs.text

    assert await in_thread(seen) == (403, False)
    await in_thread(lambda: Terminal.objects.update(confined=True))
    assert await in_thread(seen) == (200, True)
