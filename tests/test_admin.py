import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.models import Chat, Lease, Operation
from tests.support import records

MODELS = [model for model in admin.site._registry if model._meta.app_label == "sessions_app"]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)


def url(model):
    return f"/admin/sessions_app/{model._meta.model_name}/"


def working_chat(name):
    """It shares no row with another, so that each list has more to look up."""
    repository = records.make_repository(name, records.make_host(name))
    chat = records.make_chat(records.make_worktree(repository))
    records.begin_turn(records.make_ready(chat), f"Work on {name}")
    chat.worktree.jobs.create(kind="commit", state="done", chat=chat)
    user, now = User.objects.create(username=name), timezone.now()
    repository.members.create(user=user, role="view")
    automation = repository.automations.create(owner=user, text=name)
    automation.runs.create(due_at=now, outcome="started", chat=chat)
    chat.spends.create(repository=repository, user=user)
    about = {"repository": repository, "event": "finished", "title": name, "due_at": now}
    chat.alerts.create(receiver=user.receivers.create(format="json"), **about)
    return chat


@pytest.fixture(autouse=True)
def chat(client, db):
    client.force_login(records.make_user())
    return working_chat("apples")


def listing(client, model, query=""):
    response = client.get(url(model) + query)
    assert response.status_code == 200
    return response.context["cl"]


@every_model
def test_a_record_can_be_read_and_neither_added_changed_nor_deleted(client, model):
    before = list(model.objects.values())
    row = f"{url(model)}{listing(client, model).result_list[0].pk}"
    page = client.get(f"{row}/change/")
    assert page.status_code == 200
    assert 'name="_save"' not in page.text
    for address in (f"{url(model)}add/", f"{row}/change/", f"{row}/delete/"):
        assert client.post(address, {"post": "yes"}).status_code == 403
    selected = list(model.objects.values_list("pk", flat=True))
    client.post(url(model), {"action": "delete_selected", "_selected_action": selected, "post": 1})
    assert list(model.objects.values()) == before


@every_model
def test_a_search_finds_one_chats_records_and_not_anothers(client, model):
    ours = set(model.objects.all())
    working_chat("pears")
    assert set(listing(client, model, "?q=apples").result_list) == ours


@every_model
def test_a_search_finds_an_id_with_or_without_dashes(client, chat, model):
    row = model.objects.last()
    wanted = getattr(row, "repository_id", chat.id) if isinstance(row.pk, int) else row.pk
    ours = set(model.objects.all())
    working_chat("pears")
    for spelling in (str(wanted), wanted.hex, wanted.hex.upper(), str(wanted)[:13]):
        assert set(listing(client, model, f"?q={spelling}").result_list) == ours


@every_model
def test_every_filter_opens(client, model):
    working_chat("pears")
    whole = listing(client, model)
    links = {choice["query_string"] for f in whole.filter_specs for choice in f.choices(whole)}
    counts = {listing(client, model, link).result_count for link in links}
    assert whole.result_count == max(counts) > min(counts)


@every_model
def test_a_list_makes_no_more_queries_for_more_rows(client, model):
    def queries():
        with CaptureQueriesContext(connection) as made:
            listing(client, model)
        return len(made)

    few = queries()
    working_chat("pears"), working_chat("plums")
    assert queries() == few


def release_all(client):
    selected = list(Lease.objects.values_list("pk", flat=True))
    return client.post(url(Lease), {"action": "release", "_selected_action": selected}, follow=True)


def test_only_an_unverifiable_lease_is_released_and_the_ledger_says_by_whom(client, chat):
    live, free = working_chat("pears"), records.make_chat()
    Lease.objects.filter(chat=chat).update(expires_at=timezone.now())
    client.force_login(keeper := records.make_user("keeper"))
    page = release_all(client)
    assert sorted(note.level_tag for note in page.context["messages"]) == ["error", "error", "info"]
    fences = dict(Lease.objects.values_list("chat", "fence"))
    assert fences == {chat.id: 2, live.id: 1, free.id: 0}
    entry = Operation.objects.get(kind="release_unverifiable_lease")
    assert (entry.user, entry.chat) == (keeper, chat)
    assert Chat.objects.get(id=chat.id).problem.owner_verdict == "unverifiable"


def test_one_who_may_only_look_cannot_release(client):
    looker = User.objects.create(username="looker", is_staff=True)
    looker.user_permissions.add(Permission.objects.get(codename="view_lease"))
    client.force_login(looker)
    Lease.objects.update(expires_at=timezone.now())
    release_all(client)
    assert not Lease.objects.get().released
