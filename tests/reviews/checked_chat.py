"""A task's chat in a real repository, whose checks really run."""

import subprocess
import threading
from contextlib import closing, suppress

from django.conf import settings
from django.db import OperationalError, connection

from review_app.controller.checks import CHECK as CHECK_JOB
from review_app.controller.checks import USERS_CHECK
from review_app.evidence.files import snapshots_of
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.actions.provider.leases import worker_mark
from sessions_app.actions.worktrees import commands
from sessions_app.models import HostJob, Repository
from sessions_app.processes.process_tree import find_tree
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from tests.reviews.task_chat import TaskChat
from tests.support import records
from tests.support.product import wait_until
from tests.support.repositories import make_repository, write_files
from tests.support.supervised import criterion, node

ONE_NODE = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Build", "c1")]}
PLAN = ONE_NODE | {"nodes": [node("n1", "Build", "c1"), node("n2", "Tune", "c1")]}
FILES = {"app.sh": "echo hello\n", ".gitignore": "deps\n.env\n"}
CHECK = {"id": "k1", "criterion_id": "c1", "fact": "It runs", "method": "run", "expected": "0"}


class CheckedChat(TaskChat):
    def __init__(self, folder, files=FILES):
        self.folder = make_repository(folder, files)
        self.repository = Repository.objects.create(
            host=records.make_host(), path=folder, kind="git"
        )
        super().__init__(
            records.make_chat(records.make_worktree(self.repository, path=str(folder)))
        )
        self.set(review_verification="independent")
        self.context, self._begun = Context(settings.ORCA, worker_id=self.worker.id), set()

    def claim_checks(self):
        claimed = claim_jobs(self.worker.id, self.worker.host_id)
        return list(
            HostJob.objects.filter(id__in=claimed, kind__in=[CHECK_JOB, USERS_CHECK]).values_list(
                "id", flat=True
            )
        )

    def reconcile(self):
        """It also starts each check whose turn has come, as a worker's sweep would."""
        super().reconcile()
        for job_id in set(self.claim_checks()) - self._begun:
            self._begun.add(job_id)
            threading.Thread(target=self._run_job, args=[job_id], name="check", daemon=True).start()

    def _run_job(self, job_id):
        while True:
            run_job(self.context, job_id)
            with suppress(OperationalError), closing(connection):
                if not HostJob.objects.open().filter(id=job_id).exists():
                    return

    def configure(self, **how):
        commands.change_repository(self.requester, self.repository.id, how)

    def finish_checks(self):
        """And those that follow from them."""
        while True:
            self.tick()
            begun = len(self._begun)
            wait_for_check_threads()
            self.tick()
            if len(self._begun) == begun:
                return

    def begin_turn(self):
        """With the snapshot that a worker takes first."""
        moment = snapshots_of(self.primary.chat.worktree).take("turn").moment
        self.primary.chat.messages.sending().update(tree_before=moment)

    def begin_review(self, planned=True, plan=PLAN):
        self.activate(plan).report()
        self.finish_checks()
        reviewer = self.reviewer.begin()
        if planned:
            reviewer.do("task_review_check_plan", checks=[CHECK])
        return reviewer

    def submit(self, *steps, named=(), node_id="n1"):
        """The agent writes each dictionary of files, runs each command, and reports."""

        def work(agent):
            for step in steps:
                if isinstance(step, dict):
                    self.write(step)
                else:
                    ran = subprocess.run(
                        step, shell=True, cwd=self.folder, capture_output=True, text=True
                    )
                    agent.run(step, ran.stdout, ran.returncode or None)

        commands = [{"criterion_id": "c1", "command": each} for each in named]
        self.report(node_id, work=work, commands=commands)
        self.finish_checks()
        return self

    def write(self, files):
        """None deletes one."""
        write_files(self.folder, {name: text for name, text in files.items() if text is not None})
        for name in (name for name, text in files.items() if text is None):
            (self.folder / name).unlink()

    def pass_laxly(self):
        """If Orca has called a reviewer at all."""
        if self.latest_review.reviewer_id:
            reviewer = self.reviewer.begin()
            reviewer.call("task_review_decision", **reviewer.brief.lax_pass())
            reviewer.end()
        return self

    @property
    def runs(self):
        return [(each.purpose, each.exit_code) for each in self.latest_review.checks.all()]

    def run(self, line, **how):
        number = self.reviewer.do("run_review_check", argv=["sh", "-c", line], **how)["check_id"]
        self.finish_checks()
        return self.reviewer.do("read_review_evidence", check_id=number)

    def processes(self):
        return find_tree(worker_mark(self.worker.id))


def wait_for_check_threads():
    wait_until(lambda: not any(t.name == "check" for t in threading.enumerate()), "checks to end")
