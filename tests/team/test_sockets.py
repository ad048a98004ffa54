"""Every message that a socket takes, as each kind of person."""

import inspect
import re
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from django.contrib.auth.models import User

from sessions_app import notifications
from sessions_app.actions import members
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Repository
from sessions_app.web.live import consumer
from tests.support.pages import PATIENCE, Page, in_thread
from tests.team.full_repository import SECRET, every_row

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("redis_server")]


def page_of(person):
    return Page("; ".join(f"{name}={each.value}" for name, each in person.client.cookies.items()))


@asynccontextmanager
async def connected(person):
    page = page_of(person)
    assert (await page.socket.connect(PATIENCE))[0]
    await page.frame_with("html")
    yield page
    await page.socket.disconnect(timeout=PATIENCE)


async def say_everything(page, full_repo):
    """Returns all that came back."""
    chat, reviewer = str(full_repo.chat.id), str(full_repo.review.reviewer_id)
    wishes = {
        "board": {"shown": True},
        "watch": {"id": "w", "chat": chat, "viewing": str(uuid4()), "revision": 0},
        "embed": {"id": "e", "chat": reviewer, "revision": 0},
        "hold": {"typed": True},
        "lingering": {},
        "warm": {"worktree": str(full_repo.chat.worktree_id), "agent": "claude", "mode": "ask"},
        "showing": {"repository": str(full_repo.repository.id)},
        "seen": {},
        "alive": {},
        "resync": {},
        "read": {"n": 1},
        "ping": {},
        "unembed": {"chat": reviewer},
        "unwatch": {},
    }
    assert set(wishes) == set(
        re.findall(r'"type": "(\w+)"', inspect.getsource(consumer.ShellConsumer._obey))
    )
    for kind, fields in wishes.items():
        await page.say(kind, **fields)
        await in_thread(notifications.text_streamed, full_repo.chat.id, "key", 0, SECRET)
        await page.say("ping")
        await page.frame_of("heartbeat")
    return "".join(page.pieces)


async def test_a_stranger_gets_no_socket(person):
    assert not (await page_of(person("stranger")).socket.connect(PATIENCE))[0]


@pytest.mark.parametrize("role", ["outsider", "view", "operate"])
async def test_only_members_read_and_only_operators_change(full_repo, person, role):
    who = await in_thread(person, role)
    await Repository.objects.aupdate(fetch_error="So a page that shows it may have it fetched.")
    ignored = ["Session", "Viewing"] if role == "view" else ["Session"]
    before = await in_thread(every_row, but=ignored)
    async with connected(who) as page:
        heard = await say_everything(page, full_repo)
    assert (SECRET in heard) == (role != "outsider")
    assert (await in_thread(every_row, but=ignored) == before) == (role != "operate")
    assert (await Chat.objects.aget(id=full_repo.chat.id)).unread == (role != "operate")


@pytest.mark.parametrize("role", ["view", None])
async def test_a_change_of_role_closes_the_socket_at_once(full_repo, person, monkeypatch, role):
    monkeypatch.setattr(consumer, "HEARTBEAT", 3600)
    async with connected(await in_thread(person, "operate")) as page:
        await page.watch(full_repo.chat)
        await page.frame_with("regions")
        staff = Requester(await User.objects.aget(username="owner"))
        await in_thread(members.set_member, staff, full_repo.repository.id, "operate", role)
        assert await page.is_closed()


@pytest.mark.parametrize("loss", ["is_active", "is_staff"])
async def test_a_user_who_is_deactivated_or_demoted_loses_the_socket(full_repo, person, loss):
    async with connected(await in_thread(person, "staff")) as page:
        await User.objects.filter(username="staff").aupdate(**{loss: False})
        await page.say("ping")
        assert await page.is_closed()


@pytest.mark.parametrize("role", ["view", "operate"])
async def test_only_an_operator_gets_links_to_files(full_repo, person, role):
    chat, ids = full_repo.chat, full_repo.ids
    answers = chat.items.filter(text__endswith="swims.")
    await in_thread(lambda: answers.update(text="See answer.py:1."))
    await in_thread(lambda: full_repo.review.outcomes.update(finding="See finding.py:2."))
    someone = await in_thread(person, role)
    places = {
        f"/chats/{chat.id}": ["answer.py", "finding.py"],
        f"/chats/{chat.id}/earlier/9999": ["answer.py", "finding.py"],
        f"/dialogs/outcomes/{ids['outcome_id']}/0": ["a"],
    }
    drawn = [(await in_thread(someone.client.get, place)).text for place in places]
    async with connected(someone) as page:
        await page.say("watch", id="w", chat=str(chat.id), viewing=str(uuid4()), revision=0)
        drawn.append("".join((await page.frame_with("blocks"))["blocks"].values()))
    linked = [sorted(set(re.findall('data-path="(.*?)"', html))) for html in drawn]
    expected = [*places.values(), ["answer.py", "finding.py"]]
    assert linked == (expected if role == "operate" else [[]] * 4)
