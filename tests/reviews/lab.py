"""A court with a real repository, whose checks really run."""

import threading

from review_app.models import Check
from sessions_app.actions import repositories
from sessions_app.actions.leases import worker_mark
from sessions_app.models import Repository
from sessions_app.runtime.process_tree import find_tree
from tests.reviews.court import Court
from tests.support import records
from tests.support.product import wait_until
from tests.support.repositories import make_repository
from tests.support.supervised import criterion, node

PLAN = {"criteria": [criterion("c1", "It runs")], "nodes": [node("n1", "Build", "c1")]}
CHECK = {"id": "k1", "criterion_id": "c1", "fact": "It runs", "method": "run", "expected": "0"}


class Lab(Court):
    def __init__(self, folder):
        self.folder = make_repository(
            folder, {"app.sh": "echo hello\n", ".gitignore": "deps\n.env\n"}
        )
        self.repository = Repository.objects.create(
            host=records.make_host(), path=folder, kind="git"
        )
        super().__init__(
            records.make_chat(records.make_worktree(self.repository, path=str(folder)))
        )
        self.set(review_verification="independent")

    def configure(self, **how):
        repositories.change_repository(self.asker, self.repository.id, **how)

    def finish_checks(self):
        self.tick()
        wait_until(lambda: not Check.objects.filter(state="running").exists(), "the check to end")
        self.tick()

    def begin_review(self, planned=True):
        self.activate(PLAN).report()
        self.finish_checks()
        reviewer = self.reviewer.begin()
        if planned:
            reviewer.do("task_review_check_plan", checks=[CHECK])
        return reviewer

    def run(self, line, **how):
        number = self.reviewer.do("run_review_check", argv=["sh", "-c", line], **how)["check_id"]
        self.finish_checks()
        return self.reviewer.do("read_review_evidence", check_id=number)

    def processes(self):
        return find_tree(worker_mark(self.worker.id))


def wait_for_check_threads():
    wait_until(lambda: not any(t.name == "check" for t in threading.enumerate()), "checks to end")
