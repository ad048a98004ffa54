"""Rows and folders for every screen to show, with names as long as people's really are."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from review_app.models import PullRequest
from sessions_app.actions import jobs
from sessions_app.actions.chats import attachments, messages, requests
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.models import Chat, Lease, Repository, Spend, Worker, Worktree
from sessions_app.providers import events
from sessions_app.queries import problems
from tests.board.test_board import one_of_each
from tests.demo import story
from tests.support import records
from tests.support.repositories import add_worktree, commit, git, make_repository, write_files
from tests.team.full_repository import FullRepository

LONG_PATH = "services/payments/providers/adapters/legacy/refund_reconciliation_report.py"
LONG_BRANCH = "rate-limit-the-sign-in-form-for-each-account"
MODELS = (events.Model("opus", "Opus 4.5 (1M context)", ("medium", "high")),)
QUESTION = events.Question(
    "Where should the counts be kept?",
    (
        events.Choice("In memory", "Simple, and lost on restart"),
        events.Choice(f"In {LONG_PATH.replace('/', '_')}", "Shared between processes. " * 4),
    ),
)


class Scenery(FullRepository):
    def __init__(self, folder):
        super().__init__()
        main = make_repository(folder / "storefront", story.FILES | {LONG_PATH: "old\n"})
        tree = add_worktree(main, LONG_BRANCH)
        commit(tree, {"accounts/throttle.py": story.THROTTLE})
        write_files(tree, {LONG_PATH: "new " * 40, "notes.md": story.SUMMARY})
        git(main, "remote", "add", "origin", folder / "remote.git")
        bases = [{"name": "main", "upstream": "origin/main", "ahead": 0, "behind": 2}]
        Repository.objects.update(
            path=main, name="storefront", bases=bases, run_commands={"web": "npm run dev"}
        )
        self.repository.refresh_from_db()
        lines = {"lines_added": 17, "lines_removed": 1}
        Worktree.objects.update(path=tree, branch=LONG_BRANCH, base="main", sandboxed=True, **lines)
        one_of_each()
        self.conflicted = self._conflict(main)
        self.asking, self.vanished = self._ask(), self._vanish()
        self.not_set_up = self._fail_setup()
        self.removed = records.make_worktree(self.repository, state="removed")
        self._add_pull_request()
        self._add_conversation(folder, tree)
        self.guest = User.objects.create(username="guest")
        self.repository.members.create(user=self.guest, role="operate")
        undoable = {"state": "done", "ended_at": timezone.now(), "arguments": {"from_seq": 1}}
        rewind = self.worktree.jobs.create(kind="rewind", chat=self.chat, **undoable)
        self.ids |= {"job_id": rewind.id, "object_id": self.chat.id}
        Spend.objects.update(cost_usd=1.25, input_tokens=12_345)
        Chat.objects.filter(id=self.chat.id).update(conversation_begun=True)
        later = timezone.now() + timedelta(hours=1)
        Lease.objects.exclude(expires_at=None).update(expires_at=later)
        Worker.objects.update(heartbeat_at=later)

    def cards_of_a_held_operator(self):
        browser = Client()
        browser.force_login(self.guest)
        Repository.objects.update(sandbox_required=True)
        page = browser.get(self.asking.get_absolute_url()).text
        Repository.objects.update(sandbox_required=False)
        return page

    def _conflict(self, main):
        tree = add_worktree(main, "conflicted")
        commit(tree, {LONG_PATH: "ours\n"})
        commit(main, {LONG_PATH: "theirs\n"})
        with pytest.raises(AssertionError):
            git(tree, "merge", "main")
        return self.repository.worktrees.create(path=tree, branch="conflicted", base="main")

    def _ask(self):
        """A chat with every kind of card, and a queue."""
        chat = records.make_chat(self.conflicted, model="opus")
        claim, requester = records.make_ready(chat), Requester(chat.creator)
        records.begin_turn(claim, "Limit how often one account may try to sign in")
        edit = events.ToolCall("Edit", "edit", LONG_PATH, diff="@@ -1 +1 @@\n-old\n+new")
        records.hear(
            claim,
            events.Ready(MODELS, can_steer=True),
            events.TextFinished("said", "assistant", story.SUMMARY),
            events.RequestOpened("answered", "question", questions=(QUESTION,)),
            events.RequestOpened("edit", "approval", edit, always="Edits in services/"),
            events.RequestOpened("plan", "plan", plan="1. Count\n2. Refuse"),
            events.RequestOpened("question", "question", questions=(QUESTION,)),
        )
        records.hear(claim, events.RequestOpened("domain", "approval", edit))
        address = {"host": "registry.example.com", "port": 443}
        chat.requests.filter(key="domain").update(kind="domain")
        chat.items.filter(request__key="domain").update(data=address)
        asked = chat.requests.get(key="answered").id
        requests.answer(requester, asked, "allow", {QUESTION.text: ["In memory"]}, "")
        files = [
            attachments.upload(Requester(chat.creator), name, name, content=b"x")["id"]
            for name in ("Screenshot 2030-01-07 at 12.00.00.txt", "production-errors.log")
        ]
        messages.send_message(Requester(chat.creator), chat.id, "Also log each lockout.", files)
        return chat

    def _vanish(self):
        """A chat whose folder has vanished under it."""
        chat = records.make_chat(records.make_worktree(self.repository))
        claim = records.make_starting(chat)
        records.send(chat)
        gone = problems.folder_gone(chat.profile, chat.worktree.path)
        endings.settle(claim, Ending(if_starting=gone), Evidence.NEVER_READ)
        Worktree.objects.filter(id=chat.worktree_id).update(state="missing")
        return chat

    def _fail_setup(self):
        chat = records.make_chat(records.make_worktree(self.repository))
        for text in ("First", "Second"):
            records.send(chat, text)
        setup = chat.worktree.jobs.create(kind="setup", arguments={"command": "npm ci"})
        jobs.fail(setup, "setup_failed", "The setup command ended with status 3.")
        return chat

    def _add_pull_request(self):
        checks = [{"name": "tests (ubuntu-latest, 3.12)", "result": "failed", "url": ""}]
        about = {"branch": LONG_BRANCH, "base": "main", "head": "1a", "checks": checks}
        about |= {"url": "https://example.com/a/b/pull/1", "merge_methods": ["squash", "merge"]}
        PullRequest.objects.update(seen_at=timezone.now(), new_comments=1, **about)
        said = {"author": "guest", "text": "Why five?", "about": {"path": LONG_PATH, "line": 1}}
        self.feedback = self.worktree.pull_request.feedback.create(key="1", kind="comment", **said)

    def _add_conversation(self, home, tree):
        entry = {"type": "user", "uuid": "1", "cwd": str(tree), "timestamp": "2030-01-07T12:00:00Z"}
        entry["message"] = {"role": "user", "content": "Begun in a terminal"}
        write_files(home, {f".claude/projects/tree/{self.chat.id}.jsonl": json.dumps(entry) + "\n"})
