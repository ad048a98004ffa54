"""A real repository with an automation. The test is its clock, its worker and its agents."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from orca_web.platform.data_folder import DataFolder
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.models import Chat, Repository, Worker
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from tests.reviews.task_chat import TaskChat
from tests.support import records
from tests.support.repositories import make_repository

HOURLY = {"schedule": "0 * * * *", "timezone": "UTC", "text": "Tidy up", "agent": "claude"}


class Shop:
    def __init__(self, api, folder, calendar):
        self.api, self.calendar = api, calendar
        self.folder = make_repository(folder / "shop", {"README.md": "Hi\n", ".gitignore": "*.log"})
        self.host = records.make_host()
        self.repository = Repository.objects.create(
            host=self.host, path=self.folder, name="shop", kind="git"
        )
        self.config = replace(settings.ORCA, data=DataFolder(folder / "data"))
        self.worker = records.make_worker(self.host)

    def automate(self, **terms):
        usual = HOURLY | {"repo": str(self.repository.id), "permission_mode": "edits"}
        made = self.api.post("/automations", **usual | terms)
        self.route = f"/automations/{made['id']}"
        return made

    def member(self, name, role):
        """Returns a browser that is signed in."""
        user, browser = User.objects.create(username=name), Client()
        self.repository.members.create(user=user, role=role)
        browser.force_login(user)
        return browser

    def let_pass(self, **time):
        self.calendar.now += timedelta(**time)
        self.work()

    def work(self, worker=None):
        """Runs the jobs that are due, and those that follow from them."""
        worker = worker or self.worker
        Worker.objects.update(heartbeat_at=timezone.now())
        while due := claim_jobs(worker.id, self.host.id):
            run_job(Context(self.config, worker_id=worker.id), due[0])

    @property
    def runs(self):
        """Oldest first."""
        return self.api.get(f"{self.route}/runs")["runs"][::-1]

    @property
    def history(self):
        return [run["state"] or run["outcome"] for run in self.runs]

    @property
    def chat(self):
        return Chat.objects.latest("created_at")

    @property
    def tree(self):
        return Path(self.chat.worktree.path)

    def begin(self):
        """The latest run's agent, in its first turn."""
        return TaskChat(self.chat).primary.begin()

    def finish(self, agent=None):
        agent = agent or self.begin()
        agent.end()
        agent.exit()
