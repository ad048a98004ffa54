import json
import time
from email.header import decode_header, make_header

import pytest
from django.contrib.auth.models import User
from django.utils import translation

from sessions_app.actions import alerts, posting, receivers
from sessions_app.actions.chats import viewings
from sessions_app.actions.ledger import Requester
from sessions_app.models import Alert, Chat, HostJob, Receiver
from sessions_app.providers import events
from sessions_app.web.live.watch import Watch
from tests.api.refusals import refusal_of
from tests.reviews.task_chat import TaskChat
from tests.support import records
from tests.support.receivers import HANGS, claims_of
from tests.support.refusals import refused

pytestmark = pytest.mark.django_db

APPROVAL = events.RequestOpened("key", "approval", events.ToolCall("Bash", "command", "cat diary"))


def happens(news=APPROVAL, title="Fix the cart", chat=None):
    chat = chat or records.make_chat()
    Chat.objects.filter(id=chat.id).update(title=title)
    claim = records.make_ready(chat)
    records.begin_turn(claim, "My secret plan")
    records.hear(claim, events.TextFinished("said", "assistant", "A secret answer"), news)
    return chat


@pytest.fixture
def hooked(api, webhook):
    webhook.id = api.post("/webhooks", url=webhook.url)["id"]
    return webhook


def member(name, role, repository):
    user = User.objects.create(username=name)
    repository.members.create(user=user, role=role)
    return user


@pytest.mark.parametrize(
    ("news", "event"),
    [
        (APPROVAL, "approval"),
        (events.RequestOpened("key", "plan", plan="A secret plan"), "plan"),
        (events.TurnEnded("failed", events.Failure("provider_error", "A secret")), "failed"),
        (events.TurnEnded("failed", events.Failure("rate_limited", "A secret")), "limit"),
        (events.TurnEnded("completed"), "finished"),
    ],
)
def test_an_alert_is_sent_once_and_holds_nothing_that_was_said(hooked, let_pass, news, event):
    chat = happens(news)
    let_pass(seconds=3)
    let_pass(hours=1)
    [got] = hooked.news
    assert (got["event"], got["chat"], got["title"]) == (event, str(chat.id), "Fix the cart")
    assert got["url"].startswith(f"http://testserver/chats/{chat.id}")
    assert not any(word in json.dumps(got) for word in ("secret", "diary"))
    assert not HostJob.objects.exists()


def test_a_turn_that_the_user_stopped_is_no_news(hooked, let_pass):
    happens(events.TurnEnded("stopped"))
    let_pass(seconds=3)
    assert hooked.news == []


def test_a_task_tells_of_its_plan_and_its_end_and_not_of_each_turn(hooked):
    task_chat = TaskChat().complete()
    assert task_chat.standing == "complete"
    assert [each.event for each in Alert.objects.order_by("created_at")] == ["plan", "ready"]


def test_a_burst_is_one_push_that_fits_however_long_the_titles(api, push_service, let_pass):
    api.post("/push-subscriptions", **push_service.subscription)
    for _ in range(7):
        happens(title="🐋" * 200)
    let_pass(seconds=3)
    [got] = push_service.news
    assert (got["event"], got["title"]) == ("several", "News of 7 pieces of work")
    assert got["text"].endswith("and 3 more")


@pytest.mark.parametrize(
    ("origin", "subject"),
    [
        ("http://localhost:7420", "mailto:nobody@example.com"),
        ("https://orca.localhost", "mailto:nobody@example.com"),
        ("https://10.0.0.7", "mailto:nobody@example.com"),
        ("https://orca.example.com", "https://orca.example.com"),
        ("https://orca.example.com:8443", "https://orca.example.com"),
    ],
)
def test_a_push_is_signed_as_push_services_demand(api, push_service, origin, subject):
    added = api.post("/push-subscriptions", **push_service.subscription)
    Receiver.objects.update(origin=origin)
    assert api.post(f"/webhooks/{added['id']}/test")["error"] is None
    [post] = push_service.taken
    claims = claims_of(post, api.get("/push-key")["key"])
    assert (claims["aud"], claims["sub"]) == (push_service.origin, subject)
    assert time.time() < claims["exp"] < time.time() + 86_400
    assert (post.headers["TTL"], len(post.headers["Topic"])) == ("86400", 32)


def test_a_browser_that_has_unsubscribed_is_forgotten(api, push_service, let_pass):
    api.post("/push-subscriptions", **push_service.subscription)
    push_service.status = 410
    happens()
    let_pass(seconds=3)
    assert api.get("/webhooks") == {"webhooks": []}
    assert not HostJob.objects.exists()


@pytest.mark.parametrize("title", ["Plain", "Größe 鯨" * 12, "a\r\nEmail: x", "=?utf-8?q?x?="])
def test_ntfy_gets_any_title_as_text(api, webhook, let_pass, title):
    api.post("/webhooks", url=webhook.url, format="ntfy")
    chat = happens(title=title)
    let_pass(seconds=3)
    [post] = webhook.taken
    assert str(make_header(decode_header(post.headers["Title"]))) == " ".join(title.split())
    assert (post.body, post.headers["Email"]) == (b"Needs your approval", None)
    assert post.headers["Click"].endswith(f"/chats/{chat.id}?at={chat.requests.get().item.seq}")


@pytest.mark.parametrize(
    ("status", "cause"), [(500, "status 500"), (302, "status 302"), (HANGS, "did not answer")]
)
def test_a_failed_alert_is_tried_again_unchanged(api, hooked, let_pass, monkeypatch, status, cause):
    hooked.status = status
    with monkeypatch.context() as patch:
        patch.setattr(posting, "TIMEOUT", 0.2 if status is HANGS else posting.TIMEOUT)
        happens()
        let_pass(seconds=3)
    [listed] = api.get("/webhooks")["webhooks"]
    assert cause in listed["error"]
    assert "secret-topic" not in json.dumps(listed)
    hooked.status = 200
    let_pass(minutes=1)
    let_pass(hours=1)
    assert hooked.news == [hooked.read(hooked.tried[0])]
    assert api.get("/webhooks")["webhooks"][0]["error"] is None


def test_a_receiver_that_stays_down_gets_no_flood_and_is_given_up_after_a_day(hooked, let_pass):
    hooked.status = 503
    for _ in range(5):
        happens()
        let_pass(minutes=1)
    before = len(hooked.tried)
    for _ in range(4):
        let_pass(minutes=15)
    assert len(hooked.tried) == before + 4
    let_pass(days=1)
    assert {each.state for each in Alert.objects.all()} == {"dropped"}
    assert not HostJob.objects.exists()


def test_an_alert_whose_worker_died_while_sending_it_keeps_its_id(hooked, let_pass):
    chat = happens()
    Alert.objects.update(due_at=chat.created_at)
    [cut_off] = alerts.next_batch(Receiver.objects.get(), chat.worktree.repository.host_id)
    let_pass(seconds=3)
    assert [got["id"] for got in hooked.news] == [str(cut_off.batch)]


def test_each_host_sends_its_own(hooked, let_pass):
    elsewhere = records.make_repository("garden", records.make_host("server"))
    happens(title="Here")
    happens(title="There", chat=records.make_chat(records.make_worktree(elsewhere)))
    let_pass(seconds=3)
    assert sorted(got["title"] for got in hooked.news) == ["Here", "There"]


def test_only_the_user_whose_page_showed_it_is_spared(hooked, let_pass):
    owner, colleague = records.make_user(), records.make_user("colleague")
    colleague.receivers.create(format="json", url=hooked.url, origin="http://theirs")
    chat = happens()
    viewings.mark_read(chat.id)
    alerts.mark_seen(chat.id, owner.id)

    def asks_whether_seen(user):
        watch = Watch("page", chat.id, None, 0, True)
        watch.user_id = user.id
        return "unread" in watch.catch_up()

    assert (asks_whether_seen(owner), asks_whether_seen(colleague)) == (False, True)
    let_pass(seconds=3)
    assert [got["url"].split("/chats")[0] for got in hooked.news] == ["http://theirs"]


def test_alerts_go_only_to_those_who_operate_the_repository_when_they_are_sent(
    let_pass, monkeypatch
):
    shop, garden, told = records.make_repository(), records.make_repository("garden"), []
    monkeypatch.setattr(posting, "post", lambda receiver, _: told.append(receiver.user.username))
    users = [member(name, "operate", shop) for name in ("operator", "demoted", "inactive")]
    users += [member("viewer", "view", shop), member("outsider", "operate", garden)]
    for user in users:
        user.receivers.create(format="json")
    happens()
    shop.members.filter(user__username="demoted").update(role="view")
    User.objects.filter(username="inactive").update(is_active=False)
    let_pass(seconds=3)
    assert told == ["operator"]


def test_a_webhook_is_its_users_alone(hooked):
    other = User.objects.create(username="other", is_staff=True)
    assert receivers.receivers_of(other) == []
    with refused("not_found"):
        receivers.try_receiver(other, hooked.id)
    with refused("not_found"):
        receivers.remove_receiver(Requester(other), hooked.id)


def test_an_operators_webhook_cannot_be_on_orcas_own_network(webhook):
    operator = member("operator", "operate", records.make_repository())
    with refused("bad_url", "Only staff"):
        receivers.add_webhook(Requester(operator), webhook.url, "json", origin="")
    by_name = webhook.url.replace("127.0.0.1", "localhost")
    stored = operator.receivers.create(format="json", url=by_name)
    assert "private address" in receivers.try_receiver(operator, stored.id)["error"]
    assert webhook.tried == []


def test_an_operators_webhook_is_reached_at_the_address_that_was_checked(webhook, monkeypatch):
    monkeypatch.setattr(posting, "is_public", lambda address: True)
    operator = member("operator", "operate", records.make_repository())
    by_name = webhook.url.replace("127.0.0.1", "localhost")
    stored = operator.receivers.create(format="json", url=by_name)
    assert receivers.try_receiver(operator, stored.id)["error"] is None
    assert webhook.taken[0].headers["Host"] == f"localhost:{webhook.server_port}"


def test_a_password_in_the_address_signs_in_and_is_never_shown(api, webhook):
    added = api.post("/webhooks", url=f" {webhook.url.replace('//', '//ann:pw@')}\n")
    assert api.post(f"/webhooks/{added['id']}/test")["label"] == "127.0.0.1"
    assert webhook.taken[0].headers["Authorization"] == "Basic YW5uOnB3"


def test_an_address_that_is_added_twice_gets_one_alert_and_none_once_removed(api, hooked, let_pass):
    assert api.post("/webhooks", url=hooked.url)["id"] == hooked.id
    happens()
    let_pass(seconds=3)
    happens()
    assert api.call("DELETE", f"/webhooks/{hooked.id}").status_code == 200
    let_pass(seconds=3)
    assert len(hooked.news) == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"url": "ntfy.sh/topic"}, "must begin with https://"),
        ({"url": "file:///notes.txt"}, "must begin with https://"),
        ({"url": "https://"}, "no host"),
        ({"url": "https://[::1"}, "no host"),
        ({"url": "https://example.com:port/"}, "port is wrong"),
        ({"url": "https://example.com/a b"}, "no spaces"),
        ({"url": "https://example.com/\0"}, "no spaces"),
        ({"url": "https://example.com/" + "a" * 2000}, "2000 characters"),
        ({"url": "https://ntfy.sh/", "format": "ntfy"}, "ends in its topic"),
    ],
)
def test_a_bad_address_is_refused_with_its_cause(api, body, cause):
    response = api.call("POST", "/webhooks", body)
    assert refusal_of(response) == (422, "bad_url")
    assert cause in response.json()["message"]


@pytest.mark.parametrize("keys", [{"p256dh": "AAAA"}, {"auth": "short"}, {"auth": "é"}])
def test_keys_that_are_no_browsers_are_refused(api, push_service, keys):
    body = push_service.subscription | {"keys": push_service.subscription["keys"] | keys}
    assert refusal_of(api.call("POST", "/push-subscriptions", body)) == (422, "bad_keys")


def test_an_alert_is_in_the_language_of_whoever_gets_it(hooked, let_pass):
    Receiver.objects.update(language="ja")
    happens()
    let_pass(seconds=3)
    with translation.override("ja"):
        words = translation.gettext("Needs your approval")
    assert not words.isascii()
    assert [(got["event"], got["text"]) for got in hooked.news] == [("approval", words)]
