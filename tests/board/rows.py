"""Reading the board as a page and as JSON, and rows to put on it."""

import re

from django.utils import timezone

from review_app.models import Outlook
from sessions_app.models import Chat
from tests.support import records


def listed(client):
    return {work["title"]: work for work in client.get("/api/v1/board").json()["work"]}


def groups(client):
    return {title: work["group"] for title, work in listed(client).items()}


def drawn(client, worktree):
    return re.search(
        rf'<li class="work" id="work-{worktree.id}">.*?</li>', client.get("/").text, re.S
    )[0]


def make_work(title, repository=None, **outlook):
    """A chat in a worktree that has changes."""
    worktree = records.make_worktree(repository, lines_added=8, lines_removed=2, files_identity="a")
    usual = {"base": "main", "head": "1a", "changed_files": 1, "changed_at": timezone.now()}
    Outlook.objects.create(worktree=worktree, **usual | outlook)
    chat = records.make_chat(worktree)
    Chat.objects.filter(id=chat.id).update(title=title)
    return Chat.objects.get(id=chat.id)
