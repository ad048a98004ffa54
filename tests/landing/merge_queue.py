"""A repository with a check, whose branches are landed by a real worker."""

from pathlib import Path
from uuid import UUID

from review_app.landing import actions
from review_app.models import Check, Landing
from sessions_app.actions.worktrees import commands
from sessions_app.models import HostJob, Worktree
from tests.reviews.proof import calculator
from tests.support.product import wait_until
from tests.support.repositories import commit, git

LOG = "CHANGES.md"
RENAMES = {
    "calc.sh": "plus() { echo $(($1 + $2)); }\n",
    "tests/add.sh": "test $(plus 2 2) = 4\n",
    "tests/zero.sh": "test $(plus 0 0) = 0\n",
}
USES_THE_OLD_NAME = {"triple.sh": "triple() { add $1 $(add $1 $1); }\n"} | {
    "tests/triple.sh": ". ./triple.sh\ntest $(triple 2) = 6\n"
}


class Branch:
    def __init__(self, queue, files):
        self.queue, (self.worktree, self.folder) = queue, queue.project.new_worktree()
        self.name, self.id = self.worktree.branch, self.worktree.id
        Worktree.objects.filter(id=self.id).update(base="main", start=queue.tip)
        if files:
            commit(self.folder, files, f"Work of {self.name}")

    def give_an_agent(self):
        """One that has done the work, and is idle."""
        self.chat = self.queue.project.worker_host.new_chat(self.worktree)
        self.agent = self.chat.begin_turn(f"Do {self.name}")
        self.agent.end_turn()
        self.chat.wait_for_turns("completed")
        return self

    def land(self, **wish) -> UUID:
        return UUID(actions.land(self.queue.requester, self.id, actions.Wish(**wish))["id"])

    def merge(self, squash=False):
        how = (self.name, "main", squash, "Squashed")
        return self.queue.project.do(actions.merge_into_base, self.id, *how)["result"]

    def retry(self, **choice):
        actions.retry_landing(self.queue.requester, self.landing.id, **choice)

    def take_out(self):
        actions.cancel_landing(self.queue.requester, self.landing.id)

    @property
    def landing(self) -> Landing:
        return self.worktree.landings.latest("created_at")

    def wait_for(self, state) -> Landing:
        def reached():
            landing = self.landing
            assert landing.state == state or landing.is_under_way, (landing.state, landing.reason)
            return landing if landing.state == state else None

        return wait_until(reached, f"{self.name} to be {state}")

    def prompt(self) -> str:
        """Begins the agent's turn for the next one."""
        self.agent.begin_turn()
        return self.agent.received[-1]


class MergeQueue:
    def __init__(self, project):
        self.project, self.requester, self.folder = project, project.requester, project.folder
        commit(self.folder, calculator.FILES | {LOG: "# Changes\n"})
        self.repository = project.worker_host.repository
        self.configure(check_command=calculator.TESTS)

    def configure(self, **how):
        commands.change_repository(self.requester, self.repository.id, how)

    def branch(self, files=None) -> Branch:
        return Branch(self, files)

    def land_together(self, *branches, **wish):
        actions.land_all(self.requester, [(each.id, actions.Wish(**wish)) for each in branches])

    def add_remote(self) -> Path:
        """Returns a colleague's clone."""
        self.remote, clone = self.folder.with_name("remote.git"), self.folder.with_name("colleague")
        git(self.folder, "clone", "--bare", ".", self.remote)
        git(self.folder, "remote", "add", "origin", self.remote)
        git(self.folder, "push", "--set-upstream", "origin", "main")
        identity = ("--config=user.name=Colleague", "--config=user.email=colleague@example.com")
        git(self.folder, "clone", *identity, self.remote, clone)
        return clone

    @property
    def tip(self) -> str:
        return git(self.folder, "rev-parse", "main")

    @property
    def runs(self) -> list[bool]:
        """Whether each succeeded."""
        return [each.succeeded for each in Check.objects.filter(reused=False).order_by("id")]

    def wait_until_at_rest(self):
        ours = HostJob.objects.open().filter(run_after=None)
        wait_until(lambda: not ours.exists(), "the jobs to end")
