import random
from uuid import uuid4

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from orca_web.platform.database import needs_migration
from review_app.controller import change_review
from review_app.models import Review, Task
from sessions_app.access import Access
from sessions_app.actions import workers
from sessions_app.actions.job_queue import claim_jobs, jobs_ahead_of
from sessions_app.models import Attachment, Chat, Host, HostJob
from sessions_app.queries.search import search
from tests.support import records
from tests.support.schemas import schema

APP = "sessions_app"


def migrate(*targets):
    """Returns a function that makes a row as the code of that time did."""
    executor = MigrationExecutor(connection)
    executor.loader = MigrationLoader(connection, replace_migrations=False)
    executor.migrate(targets)
    old = executor.loader.project_state(targets).apps
    return lambda model, app=APP, **fields: old.get_model(app, model).objects.create(**fields)


def test_what_older_versions_stored_comes_through_every_migration(transactional_db):
    """One journey for all, since it takes far longer than the rest."""
    squashed = schema()
    call_command("migrate", APP, "zero", verbosity=0)
    try:
        assert not any(table.startswith((APP, "review_app")) for table in schema())
        early_chat = chat_from_before_snapshots(migrate((APP, "0002_agent_profiles")))
        make = migrate((APP, "0007_spare_chats"), ("review_app", "0001_initial"))
        checks = [early_chat, attachments_of_one_value(make), work_under_way(make)]
    finally:
        call_command("migrate", verbosity=0)
    for check in checks:
        check()
    assert schema() == squashed


def test_a_database_that_was_up_to_date_before_the_squash_still_is(db):
    squashes = MigrationRecorder.Migration.objects.filter(name__contains="_squashed_")
    worker = records.make_worker()
    assert workers.beat(worker.id, workers.known_migrations()) == ""
    assert squashes.delete()[0] == 2
    assert not needs_migration()
    assert workers.beat(worker.id, workers.known_migrations()) == ""


def chat_from_before_snapshots(make):
    repository = make("Repository", host=make("Host", id=uuid4()), path="/shop", kind="git")
    place = {
        "worktree": make("Worktree", repository=repository),
        "creator": make("User", "auth", username="early"),
    }
    chat = make("Chat", **place, agent="claude", conversation_id="abc")
    make("Item", chat=chat, seq=1, block=1, revision=1, kind="assistant", text="Old words")

    def opens_is_searchable_and_is_not_importable():
        assert [hit.item.chat_id for hit in search(Access(staff=True), "words", 10)] == [chat.id]
        assert Chat.objects.get(creator__username="early").conversations.get().id == "abc"

    return opens_is_searchable_and_is_not_importable


def attachments_of_one_value(make):
    contents = {size: random.Random(size).randbytes(size) for size in (0, 5, 2**20, 3_000_000)}
    for size, content in contents.items():
        make("Attachment", size=size, content=content)

    def come_back_whole_from_their_parts():
        assert {each.size: each.read() for each in Attachment.objects.all()} == contents

    return come_back_whole_from_their_parts


def work_under_way(make):
    host = make("Host", id=uuid4())
    repository = make("Repository", host=host, path="/shop", kind="git")
    worktree = make("Worktree", repository=repository, state="creating")
    setup = make("WorktreeJob", worktree=worktree, kind="setup")
    cloning = make("Clone", host=host, url="/origin", path="/new")
    cloned = make("Clone", host=host, path="/shop", repository=repository, ended_at=timezone.now())
    place = {"worktree": worktree, "creator": make("User", "auth")}
    chat, prewarmed = make("Chat", **place), make("Chat", **place, spare=True)
    reviewer = make("Chat", **place, parent=chat)
    about = {"chat": chat, "first_seq": 1, "request_seq": 1}
    task = make("Task", "review_app", **about, number=2)
    holder = make(
        "Task",
        "review_app",
        **about,
        number=1,
        ad_hoc=True,
        phase="paused",
        pause_reason="restart",
    )
    make("TaskEvent", "review_app", task=holder, revision=1)
    card = make("Item", chat=chat, seq=1, block=1, revision=1, kind="review")
    holder.job = make(
        "Job", "review_app", task=holder, card=card, kind="change", scope={}, policy={}
    )
    holder.save()

    def goes_on():
        roles = dict(Chat.objects.filter(creator=chat.creator_id).values_list("id", "role"))
        assert roles == {chat.id: "user", prewarmed.id: "prewarmed", reviewer.id: "reviewer"}
        due = HostJob.objects.filter(
            id__in=claim_jobs(records.make_worker(Host.objects.get(id=host.id)).id, host.id)
        )
        assert sorted(job.kind for job in due) == ["checkout", "clone"]
        assert [job.kind for job in jobs_ahead_of(HostJob.objects.get(id=setup.id))] == ["checkout"]
        assert HostJob.objects.get(id=cloning.id).arguments == {"url": "/origin", "path": "/new"}
        assert HostJob.objects.get(id=cloned.id).result == {"repository": str(repository.id)}
        review = Review.objects.get()
        assert (review.chat_id, review.task, change_review.allowed(review)) == (
            chat.id,
            None,
            ["resume", "clear"],
        )
        assert [each.id for each in Task.objects.all()] == [task.id]

    return goes_on
