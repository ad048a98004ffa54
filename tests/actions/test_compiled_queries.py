from datetime import datetime, timedelta
from uuid import UUID, uuid4

import pytest
from django.utils import timezone

from orca_web.queries import Compiled
from sessions_app.models import Chat, Message
from tests.support import records


def messages(chat_id: UUID, number: int, text: str, since: datetime, *, most=10):
    found = Message.objects.filter(chat=chat_id, number__gt=number, accepted_at__gt=since)
    return found.exclude(text=text).select_related("chat__lease").order_by("number")[:most]


def columns(message):
    rows = (message, message.chat, message.chat.lease)
    return [getattr(row, field.attname) for row in rows for field in row._meta.concrete_fields]


def test_it_gives_what_the_queryset_gives_whatever_it_was_first_called_with(chat):
    other, compiled = records.make_chat(), Compiled(messages)
    sent = [records.send(each, text) for each in (chat, other) for text in ("100%s", "it's", "c")]
    long_ago = timezone.now() - timedelta(days=1)
    for values, shape, count in [
        ((uuid4(), 0, "", long_ago), {}, 0),
        ((chat.id, 0, "", long_ago), {}, 3),
        ((chat.id, 0, "", long_ago), {"most": 1}, 1),
        ((other.id, 2, "", long_ago), {}, 1),
        ((str(other.id), 0, "100%s", long_ago), {}, 2),
        ((chat.id, 0, "it's", sent[0].accepted_at), {}, 1),
    ]:
        found = list(map(columns, compiled(*values, **shape)))
        assert (found, len(found)) == (list(map(columns, messages(*values, **shape))), count)


def test_it_reads_the_database_each_time_and_builds_the_query_only_at_first(chat):
    builds = []

    @Compiled
    def texts(chat_id: UUID):
        builds.append(chat_id)
        return Message.objects.filter(chat=chat_id).values_list("text", flat=True)

    assert texts.first(chat.id) is None
    builds.clear()
    records.send(chat, "Hello")
    assert (texts(chat.id), builds) == (["Hello"], [])


def test_a_query_that_reads_the_clock_is_refused_since_its_time_would_stand_still(db):
    @Compiled
    def earlier():
        return Message.objects.filter(accepted_at__lt=timezone.now())

    with pytest.raises(TypeError, match="earlier makes another query each time"):
        earlier()


def test_a_shape_may_match_nothing_or_hold_json(chat):
    @Compiled
    def chats(*, ids, mode):
        return Chat.objects.filter(id__in=ids, saved_options__permission_mode=mode)

    assert chats(ids=(), mode="ask") == chats(ids=(chat.id,), mode="plan") == []
    assert chats(ids=(chat.id,), mode="ask") == [chat]
