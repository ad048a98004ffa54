"""A repository with one of everything, each bearing a word that only its members may read."""

from django.apps import apps
from django.utils import timezone

from review_app.models import Outcome, PullRequest
from sessions_app.actions.chats import attachments, messages, shell_commands
from sessions_app.actions.ledger import Requester
from sessions_app.models import Attachment, Chat, FullText, HostJob, Repository, Request, Spend
from sessions_app.providers import events
from tests.reviews.task_chat import TaskChat
from tests.support import records

SECRET = "swordfish"


class FullRepository:
    def __init__(self):
        self.repository = records.make_repository(SECRET, kind="folder")
        self.worktree = records.make_worktree(self.repository)
        task_chat = self.task_chat = TaskChat(records.make_chat(self.worktree))
        task_chat.activate(objective=f"Catch a {SECRET}").report()
        task_chat.reviewer.begin().decide(finding=f"A {SECRET} it is.")
        task_chat.reviewer.end()
        self.review, agent = task_chat.latest_review, task_chat.primary.begin()
        self.chat, requester = agent.chat, Requester(agent.chat.creator, "theirs")
        Repository.objects.update(kind="git", check_command=SECRET)  # now that none is reviewed
        Chat.objects.update(title=SECRET, unread=True)
        run = {"number": 1, "argv": [SECRET], "timeout_ms": 1, "state": "done", "exit_code": 0}
        check = self.review.checks.create(worktree=self.worktree, stdout=SECRET, **run)
        self.worktree.checks.create(purpose="check", stdout=SECRET, **run)
        outcome = Outcome.objects.filter(review=self.review).first()
        outcome.evidence = [
            {"excerpt": [SECRET], "line": 1, "end_line": 1, "first_line": 1, "path": "a"}
        ]
        outcome.save()

        seq = agent.say(f"The {SECRET} swims.")
        item = self.chat.items.get(seq=seq)
        FullText.objects.create(item=item, field="output", text=SECRET)
        self.picture = Attachment.objects.store("tool.png", SECRET.encode(), item=item)
        agent.hear(
            events.RequestOpened("ask", "approval", events.ToolCall("Bash", "command", SECRET))
        )
        upload = attachments.upload(
            Requester(requester.user), SECRET, "digest", content=SECRET.encode()
        )
        message = messages.send_message(requester, self.chat.id, SECRET, [upload["id"]])
        command = shell_commands.run_command(Requester(requester.user), self.chat.id, SECRET)
        HostJob.objects.filter(kind="start_terminal").delete()
        shell_commands.store_output(self.chat.commands.get(), SECRET, ended=True)
        HostJob.objects.filter(kind="close_terminal").delete()
        job = self.worktree.jobs.create(
            kind="setup", state="failed", output=SECRET, arguments={"command": SECRET}
        )
        landing = self.worktree.landings.create(branch=SECRET, state="needs_user", reason=SECRET)
        PullRequest.objects.create(worktree=self.worktree, project="a/b/c", number=1, title=SECRET)
        timing = {"schedule": "0 9 * * *", "timezone": "UTC", "when_done": "check"}
        automation = self.repository.automations.create(
            owner=requester.user, text=SECRET, options={"permission_mode": "ask"}, **timing
        )
        automation.runs.create(due_at=timezone.now(), outcome="started", chat=self.chat)
        race = self.repository.races.create(text=SECRET, state="finished", patience=1)
        entrant = race.entrants.create(chat=self.chat, letter="A", finding=SECRET)
        tried = self.worktree.checks.create(purpose="trial", stdout=SECRET, **run)
        entrant.trials.create(id=tried.number, run=tried)
        Spend.objects.create(chat=self.chat, repository=self.repository, user=requester.user)
        receiver = requester.user.receivers.create(format="json", label=SECRET)
        receiver.alerts.create(
            repository=self.repository,
            chat=self.chat,
            title=SECRET,
            state="sent",
            due_at=timezone.now(),
        )
        self.ids = {
            "automation_id": automation.id,
            "race_id": race.id,
            "receiver_id": receiver.id,
            "landing_id": landing.id,
            "approval_id": self.repository.approvals.create(kind="command", subject=SECRET).id,
            "port": 10_000,
            "repository_id": self.repository.id,
            "worktree_id": self.worktree.id,
            "chat_id": self.chat.id,
            "message_id": message["id"],
            "terminal_id": self.worktree.terminals.create(
                host=self.repository.host, name=SECRET
            ).id,
            "command_id": command["id"],
            "attachment_id": upload["id"],
            "request_id": Request.objects.get().id,
            "job_id": job.id,
            "clone_id": job.id,
            "review_id": self.review.id,
            "outcome_id": outcome.id,
            "host_id": self.repository.host_id,
            "worker_id": task_chat.worker.id,
            "token_id": requester.user.tokens.create(name=SECRET, hash="0").id,
            "op_id": "theirs",
            "name": "claude",
            "seq": seq,
            "field": "output",
            "block": 999,
            "number": check.number,
            "index": 0,
            "pid": 1,
        }


def every_row(*, but=()):
    """By table, and without `indexed`, which any search may change."""

    def rows(model):
        found = model._base_manager.values()
        for row in sorted(found, key=lambda row: str(row[model._meta.pk.attname])):
            yield {name: value for name, value in row.items() if name != "indexed"}

    models = apps.get_models(include_auto_created=True)
    return {model._meta.label: list(rows(model)) for model in models if model.__name__ not in but}
