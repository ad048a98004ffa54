import random
from uuid import uuid4

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from sessions_app.access import Access
from sessions_app.actions.search import search
from sessions_app.models import Attachment, Chat

APP = "sessions_app"


def test_a_chat_from_before_snapshots_opens_is_searchable_and_is_not_importable(transactional_db):
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    old = MigrationExecutor(connection).migrate([(APP, "0002_agent_profiles")]).apps

    def make(model, app=APP, **fields):
        return old.get_model(app, model).objects.create(**fields)

    try:
        repository = make("Repository", host=make("Host", id=uuid4()), path="/shop", kind="git")
        place = {
            "worktree": make("Worktree", repository=repository),
            "creator": make("User", "auth"),
        }
        chat = make("Chat", **place, agent="claude", conversation_id="abc")
        make("Item", chat=chat, seq=1, block=1, revision=1, kind="assistant", text="Old words")
    finally:
        MigrationExecutor(connection).migrate(latest)
    assert [hit.item.chat_id for hit in search(Access(staff=True), "words", 10)] == [chat.id]
    assert Chat.objects.get().conversations.get().id == "abc"


def test_an_attachment_that_was_one_value_comes_back_whole_from_its_parts(transactional_db):
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    old = MigrationExecutor(connection).migrate([(APP, "0007_spare_chats")]).apps
    contents = {size: random.Random(size).randbytes(size) for size in (0, 5, 2**20, 3_000_000)}
    try:
        for size, content in contents.items():
            old.get_model(APP, "Attachment").objects.create(size=size, content=content)
    finally:
        MigrationExecutor(connection).migrate(latest)
    assert {each.size: each.read() for each in Attachment.objects.all()} == contents
