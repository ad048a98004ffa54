"""What a deletion takes from the database, what it leaves, and who may ask for one."""

from functools import partial

import pytest
from django.apps import apps
from django.db import connection, models

from sessions_app.actions import jobs
from sessions_app.actions.chats import attachments, controls, forking, messages
from sessions_app.actions.deleting import operations
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider.endings import release_unverifiable_lease
from sessions_app.models import Attachment, Chat, Host, HostJob, Lease, Repository, Worker
from sessions_app.providers import events
from sessions_app.queries import search
from tests.support import records
from tests.support.images import png
from tests.support.refusals import refused
from tests.team.full_repository import SECRET, every_row

LONG_AGO = "2020-01-01T00:00Z"


@pytest.fixture(autouse=True)
def no_wait_for_a_worker(monkeypatch):
    monkeypatch.setattr(operations, "PATIENCE", 0)


def relations_to(model):
    fields = model._meta.get_fields(include_hidden=True)
    return [each for each in fields if each.auto_created and not each.concrete and each.on_delete]


def going_with(root):
    found = [root]
    for model in found:
        below = (each for each in relations_to(model) if each.on_delete is models.CASCADE)
        found += {each.related_model for each in below} - set(found)
    return found


@pytest.mark.parametrize("root", [Chat, Repository, Host])
def test_no_relation_can_block_a_deletion(root):
    """Give a new one CASCADE or SET_NULL, or RESTRICT if both its ends always go together."""
    going = going_with(root)
    blocking = [
        str(relation.field)
        for model in going
        for relation in relations_to(model)
        if relation.on_delete not in (models.CASCADE, models.SET_NULL)
        and not (relation.on_delete is models.RESTRICT and relation.related_model in going)
    ]
    assert blocking == []


def test_the_ledger_and_a_worktrees_own_records_outlive_a_chat():
    lasting = ["sessions_app.Operation", "sessions_app.Worktree", "review_app.PullRequest"]
    lasting += ["review_app.Landing"]
    assert set(map(apps.get_model, lasting)).isdisjoint(going_with(Chat))


def tables_with(word):
    return {label.split(".")[1] for label, rows in every_row().items() if word in str(rows)}


def indexed_items():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM item_words")
        return cursor.fetchone()[0]


def test_a_chat_takes_all_its_text_and_leaves_who_did_what(full_repo, person):
    operator, chat, ledger = person("operate"), full_repo.chat, "sessions_app.Operation"
    neighbour = records.make_chat(full_repo.worktree)
    records.send(neighbour, "Stay.")
    search.index_some()
    holding = {"Chat", "Message", "Item", "FullText", "Attachment", "Task", "Review", "Outcome"}
    assert holding | {"Operation"} < tables_with(SECRET)
    who_did_what = [(row["user_id"], row["kind"], row["op_id"]) for row in every_row()[ledger]]

    deleted = operator.client.delete(f"/api/v1/chats/{chat.id}?op_id=away")

    assert (deleted.status_code, deleted.json()["id"]) == (200, str(chat.id))
    assert list(Chat.objects.all()) == [neighbour]
    assert indexed_items() == neighbour.items.count()
    assert not Attachment.objects.exists()
    # The worktree has jobs and checks of its own, and the deletion's answer names the repository.
    of_chats = {model.__name__ for model in going_with(Chat)}
    assert tables_with(SECRET) & (of_chats | holding) == {"HostJob", "Check"}
    rows = every_row()[ledger]
    assert [row["op_id"] for row in rows if SECRET in str(row)] == ["away"]
    assert [job.kind for job in HostJob.objects.all() if SECRET in str(vars(job))] == ["setup"]
    assert {check.review for check in full_repo.worktree.checks.all()} == {None}
    now = {(row["user_id"], row["kind"], row["op_id"]) for row in rows}
    assert now == {*who_did_what, (operator.user.id, "delete_chat", "away")}
    assert [row["fingerprint"] for row in rows if row["op_id"] == "theirs"] == [""]


def test_a_late_retry_does_nothing(db, client):
    user, worktree = records.make_user(), records.make_worktree()
    create = partial(controls.create_chat, Requester(user, "create"), worktree.id, "claude", {})
    upload = partial(attachments.upload, Requester(user, "upload"), "a", "digest", content=b"a")
    chat_id = Chat.objects.get(id=create()["id"]).id
    send = partial(messages.send_message, Requester(user, "send"), chat_id, "Hi", [upload()["id"]])
    delete = partial(operations.delete_chat, Requester(user, "delete"), chat_id)
    send()
    answer = delete()
    before = every_row()

    for retry in (create, upload, send):
        with refused("deleted", "already done"):
            retry()
    assert delete() == answer
    with refused("not_found"):
        operations.delete_chat(Requester(user), chat_id)
    with refused("op_id_reused"):
        controls.stop_chat(Requester(user, "send"), chat_id)
    assert every_row() == before
    client.force_login(user)
    assert client.get("/api/v1/operations/send").json() == {"deleted": True, "chat": str(chat_id)}


def test_a_fork_keeps_what_it_shares_until_it_is_deleted_too(db):
    source = records.make_chat()
    asker, claim = Requester(source.creator), records.make_ready(source)
    records.hear(claim, events.ConversationKnown("first"))
    upload = attachments.upload(asker, "notes", "digest", content=b"notes")["id"]
    sent = messages.send_message(asker, source.id, "Look", [upload])["id"]
    records.hear(claim)
    records.hear(
        claim,
        *(events.Acknowledged(sent), events.TurnStarted()),
        events.ToolStarted("look", events.ToolCall("Read", "read", "a.png")),
        events.ToolFinished("look", "", images=(events.Image("image/png", png()),)),
        events.TurnEnded("completed"),
    )
    job = HostJob.objects.get(id=forking.fork(asker, source.id, None, None)["id"])
    for chat in (source, job.chat):
        with refused("work_under_way", "forked"):
            operations.delete_chat(asker, chat.id)
    HostJob.objects.filter(id=job.id).update(state="running")
    jobs.note(job, conversation="second")
    forking.finish_fork(job)

    operations.delete_chat(asker, source.id)
    [image] = job.chat.items.get(kind="tool").data["images"]
    assert Attachment.objects.get(id=image).read() == png()
    assert job.chat.messages.get().attachments.get().read() == b"notes"
    assert {each.id for each in job.chat.conversations.all()} == {"first", "second"}
    assert HostJob.objects.get(kind="clean_up").arguments["attachments"] == []

    operations.delete_chat(asker, job.chat_id)
    assert not Attachment.objects.exists()


def test_a_landing_that_waited_for_the_chat_asks_for_the_user(db):
    chat = records.make_chat()
    waiting = {"chat": chat, "prompt": records.send(chat), "seen_revision": 0}
    landing = chat.worktree.landings.create(branch="topic", state="with_agent", **waiting)
    operations.delete_chat(Requester(chat.creator), chat.id)
    landing.refresh_from_db()
    assert (landing.state, landing.chat, landing.prompt) == ("needs_user", None, None)


def test_a_reviewers_chat_goes_only_with_the_chat_that_it_judges(full_repo):
    with refused("reviewer_chat"):
        operations.delete_chat(Requester(full_repo.chat.creator), full_repo.review.reviewer_id)


def test_a_repository_is_removed_by_staff_once_nothing_is_under_way(full_repo, person):
    route, staff = f"/api/v1/repos/{full_repo.repository.id}", person("staff").client
    assert person("operate").client.delete(route).status_code == 403

    def cause():
        refusal = staff.delete(route).json()
        assert refusal["code"] == "work_under_way"
        return refusal["message"]

    assert f"“{SECRET}” has work under way" in cause()
    assert "has work under way" in staff.get(f"/dialogs/repositories/{route[-36:]}/removal").text
    staff.delete(f"/api/v1/chats/{full_repo.chat.id}")
    records.make_ready(records.make_chat(full_repo.worktree))  # an idle agent is no obstacle
    push = full_repo.worktree.jobs.create(kind="push")
    assert f"at work in the worktree “{full_repo.worktree}”" in cause()
    jobs.call_off(push.id)
    full_repo.worktree.landings.all().delete()
    landing = full_repo.worktree.landings.create(branch="topic")
    assert "“topic” is landing" in cause()
    landing.row.update(state="cancelled")

    assert staff.delete(route).json()["path"] == full_repo.repository.path
    assert [each.name for each in Repository.objects.all()] == ["garden"]
    assert tables_with(SECRET) == {"Token", "Receiver", "Operation", "HostJob"}
    assert not HostJob.objects.exclude(kind__in=["clean_up", "diff_stats", "fetch"]).exists()


def test_a_host_is_removed_once_no_worker_or_agent_can_be_running_there(full_repo, person):
    host, staff = full_repo.repository.host, person("staff")
    route = f"/api/v1/hosts/{host.id}"
    assert "Drain or stop it first" in staff.client.delete(route).json()["message"]
    Worker.objects.update(heartbeat_at=LONG_AGO)
    assert "may still be running" in staff.client.delete(route).json()["message"]
    held = Lease.objects.exclude(state="released")
    held.update(expires_at=LONG_AGO)
    for lease in held:
        release_unverifiable_lease(Requester(staff.user), lease.chat_id)

    dialog = f"/dialogs/hosts/{host.id}/removal"
    assert dialog in staff.client.get("/fleet").text
    assert f"its repositories: {SECRET}." in staff.client.get(dialog).text
    assert [staff.client.post(dialog, {"op_id": "a"}).status_code for _ in "12"] == [204, 204]
    assert [each.name for each in Host.objects.all()] == ["elsewhere"]
    assert tables_with(SECRET) == {"Token", "Receiver"}
