"""A repository on the stand-in for GitHub. The test is its worker, and plays its agent."""

from django.conf import settings
from django.utils import timezone

from review_app.models import PullRequest
from review_app.pulls import actions, kinds
from sessions_app import job_kinds
from sessions_app.actions import jobs
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.models import HostJob, Repository, Worker
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from tests.reviews.task_chat import TaskChat
from tests.support import records
from tests.support.repositories import add_worktree, commit, make_repository, write_files

OURS = {job_kinds.REMOVE, job_kinds.RECREATE, job_kinds.CHECKOUT, job_kinds.SETUP, "users_check"}


class Shop(TaskChat):
    def __init__(self, folder, github):
        self.github, self.project, self.main = github, github.project, make_repository(folder)
        github.host(folder)
        self.repository = Repository.objects.create(
            host=records.make_host(), path=folder, kind="git"
        )
        self.worktree, self.folder = self.new_worktree("totals")
        super().__init__(records.make_chat(self.worktree))
        self.context = Context(settings.ORCA, worker_id=self.worker.id)

    def new_worktree(self, branch):
        folder = add_worktree(self.main, branch)
        commit(folder, {"cart.py": "total = 1\n"}, "Add up the cart")
        about = {"path": str(folder), "branch": branch, "base": "main", "start": "main"}
        return self.repository.worktrees.create(**about), folder

    @property
    def pull(self):
        return PullRequest.objects.get(worktree=self.worktree)

    @property
    def looks(self):
        return HostJob.objects.filter(kind=kinds.WATCH)

    def work(self):
        """Runs the jobs that are due, but for those that only measure."""
        while due := HostJob.objects.filter(id__in=claim_jobs(self.worker.id, self.worker.host_id)):
            for job in due:
                if job.kind in OURS or job.kind.startswith("pull_"):
                    run_job(self.context, job.id)
                else:
                    job.delete()
            # So that a slow machine does not bring the next look about.
            self.looks.filter(run_after__gt=timezone.now()).update(run_after="2100-01-01T00:00Z")

    def show_life(self):
        Worker.objects.update(heartbeat_at=timezone.now())

    def ask(self, action, *arguments, worktree=None):
        self.show_life()
        return action(self.requester, (worktree or self.worktree).id, *arguments)

    def do(self, action, *arguments, worktree=None):
        return self.outcome_of(self.ask(action, *arguments, worktree=worktree))["result"]

    def outcome_of(self, job):
        self.work()
        return jobs.outcome_of(job)

    def open(self, *options, worktree=None):
        """Returns it as GitHub has it."""
        what = ((worktree or self.worktree).branch, "main", "Totals", "Why.", *options)
        return self.project.pulls[
            self.do(actions.open_pull_request, *what, worktree=worktree)["number"]
        ]

    def look(self):
        """When the time for the next one has come."""
        assert self.looks.update(run_after=timezone.now()) == 1
        self.work()
        return self.pull

    def play_turn(self, files=None, says="Done.", outcome="completed"):
        """Returns what the agent was told."""
        agent = self.primary.begin()
        write_files(self.folder, files or {})
        agent.say(says)
        agent.end(outcome)
        self.work()
        return agent.told
