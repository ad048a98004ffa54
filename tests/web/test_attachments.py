from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from sessions_app.actions.chats.attachments import UNSENT_KEPT_FOR
from sessions_app.models import Attachment
from sessions_app.providers import events
from sessions_app.rules.attachments import MAX_BYTES, MAX_PER_MESSAGE, file_name
from tests.support import records
from tests.support.images import png


def upload(client, name="notes.txt", content=b"notes", **fields):
    return client.post("/api/v1/attachments", {"file": SimpleUploadedFile(name, content), **fields})


def send(client, chat, attachments, text=""):
    body = {"text": text, "attachments": attachments}
    return client.post(f"/api/v1/chats/{chat.id}/messages", body, "application/json")


def test_only_a_real_image_is_shown_and_all_else_is_downloaded(client):
    image = client.get(f"/attachments/{upload(client, 'wrong.txt', png()).json()['id']}")
    assert (image.content, image["Content-Type"]) == (png(), "image/png")
    svg = client.get(f"/attachments/{upload(client, 'a.png', b'<svg onload=x>').json()['id']}")
    assert svg["Content-Type"] == "application/octet-stream"
    assert svg["Content-Disposition"].startswith("attachment")


def test_the_limit_is_exact_and_named(client):
    assert upload(client, content=bytes(MAX_BYTES)).status_code == 200
    refusal = upload(client, "big.bin", bytes(MAX_BYTES + 1))
    assert (refusal.status_code, refusal.json()["code"]) == (413, "attachment_too_large")
    assert "is too large: an attachment holds up to 20 MB" in refusal.json()["message"]


def test_a_repeated_upload_is_stored_once(client):
    assert upload(client, op_id="u").json() == upload(client, op_id="u").json()
    assert upload(client, content=b"other", op_id="u").json()["code"] == "op_id_reused"
    assert Attachment.objects.count() == 1


def test_a_file_alone_is_a_message_and_a_retry_keeps_it(client, chat):
    claim = records.make_ready(chat)
    stored = upload(client).json()
    sent = send(client, chat, [stored["id"]]).json()
    records.hear(claim)
    records.hear(claim, events.TurnEnded("failed"))
    again = client.post(f"/api/v1/messages/{sent['id']}/retry", {}, "application/json").json()
    chat.refresh_from_db()
    assert (chat.title, again["attachments"]) == ("notes.txt", [stored])


def test_a_send_refuses_too_many_and_those_of_another_user(client, chat):
    ids = [upload(client).json()["id"] for _ in range(MAX_PER_MESSAGE + 1)]
    assert send(client, chat, ids).json()["code"] == "too_many_attachments"
    client.force_login(records.make_user("colleague"))
    assert send(client, chat, ids[:1]).json()["code"] == "attachment_missing"
    assert not chat.messages.exists()


def test_old_uploads_are_dropped_only_if_they_were_never_sent(client, chat):
    send(client, chat, [upload(client, "sent").json()["id"]])
    upload(client, "forgotten")
    Attachment.objects.update(created_at=timezone.now() - UNSENT_KEPT_FOR - timedelta(days=1))
    upload(client, "new")
    assert [attachment.name for attachment in Attachment.objects.all()] == ["sent", "new"]


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        ("Résumé 2.pdf", "Résumé 2.pdf"),
        ('../a"\n.txt', ".._a__.txt"),
        ("..", "file"),
        ("é" * 300 + ".txt", "é" * 98 + ".txt"),
    ],
)
def test_a_name_is_one_safe_part_of_a_path(given, safe):
    assert file_name(given) == safe
