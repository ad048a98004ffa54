"""A real repository with a check. Its races' agents, and its worker, are played by hand."""

import json
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import F
from django.test import Client
from django.utils import timezone

from review_app.models import Entrant, Race
from review_app.races import actions
from review_app.races.serializers import serialize_entrant
from review_app.races.store import STEP
from sessions_app.actions.job_queue import claim_jobs
from sessions_app.actions.ledger import Requester
from sessions_app.actions.worktrees import commands
from sessions_app.models import Chat, HostJob, Item, Repository, Worker
from sessions_app.providers import events
from sessions_app.runtime.context import Context
from sessions_app.runtime.jobs.runner import run_job
from sessions_app.supervision import supervisor
from tests.reviews.proof import calculator
from tests.reviews.task_chat import Agent, TaskChat
from tests.support import records
from tests.support.repositories import make_repository, write_files

ADD = calculator.ADDS["calc.sh"]
GOOD = calculator.DOUBLES | calculator.NEW_TEST
# It passes its own test, and fails that of the good one.
SQUARES = {"calc.sh": ADD + "double() { echo $(($1 * $1)); }\n"} | {
    "tests/two.sh": "test $(double 2) = 4\n"
}
BROKEN = calculator.SUBTRACTS
NOT_NEEDED = ("diff_stats", "forecast", "fetch")


class Player(Agent):
    def call(self, tool, /, **arguments):
        reply = supervisor().call(self.claim, tool, arguments)
        self.use(events.ToolCall(tool, "orca", ""), reply.text, failed=reply.failed)
        return json.loads(reply.text)


class Runner(TaskChat):
    """One entrant."""

    def __init__(self, track, chat_id):
        self.worker, self.requester = track.worker, track.requester
        self.primary = self.agent = Player(self, chat_id)
        self.id, self.letter = chat_id, self.row.letter

    @property
    def row(self):
        return Entrant.objects.whole().get(chat=self.primary.id)

    @property
    def shown(self):
        return serialize_entrant(self.row)

    @property
    def worktree(self):
        return self.row.chat.worktree

    @property
    def folder(self):
        return Path(self.worktree.path)

    def finish(self, files):
        if not self.agent.chat.in_turn:
            self.agent.begin()
        write_files(self.folder, files)
        self.agent.end()

    def place(self, good_enough=True, path="calc.sh", quote="double()"):
        cited = [{"path": path, "quote": quote}]
        judged = {"good_enough": good_enough, "finding": "It doubles.", "citations": cited}
        return {"entrant": self.letter, **judged}


class Track:
    def __init__(self, folder):
        self.folder, host = make_repository(folder, calculator.FILES), records.make_host()
        self.repository = Repository.objects.create(host=host, path=folder, name="calc", kind="git")
        self.worker, self.requester = records.make_worker(host), Requester(records.make_user())
        Worker.objects.update(heartbeat_at=timezone.now() + timedelta(hours=1))
        self.context = Context(settings.ORCA, worker_id=self.worker.id)
        self.set_check(calculator.TESTS)

    def set_check(self, command):
        commands.change_repository(self.requester, self.repository.id, {"check_command": command})

    def enter(self, *agents, text="Add double", **terms):
        """Outside the sandbox, which an agent that is played by hand has no use for."""
        entrants = [(each, {"permission_mode": "ask"}) for each in agents or ("claude", "codex")]
        wish = (self.repository.id, text, entrants, actions.Terms(**terms))
        made = actions.start_race(self.requester, *wish)
        self.id = made["id"]
        return [Runner(self, each["chat"]) for each in made["entrants"]]

    def start(self, *agents, **how):
        runners = self.enter(*agents, **how)
        self.work()
        return runners

    def run(self, *works):
        """A race in which each has finished with those files, up to the judge's brief."""
        runners = self.start(*("claude", "codex", "opencode")[: len(works)])
        for runner, files in zip(runners, works, strict=True):
            runner.finish(files)
        self.work()
        return runners

    @property
    def race(self):
        return Race.objects.get(id=self.id)

    @property
    def outcome(self):
        return self.race.state, self.race.result

    def step(self):
        """The race's next step, if it has one, and no other job."""
        HostJob.objects.filter(kind=STEP).update(run_after=None)
        self.run_jobs(STEP)

    def run_jobs(self, kind):
        self._run(HostJob.objects.filter(kind=kind))

    def work(self):
        """Every job, until a step has brought nothing new."""
        others = HostJob.objects.open().exclude(kind=STEP)
        while True:
            self._end_stopped_agents()
            while self._run(others):
                self._end_stopped_agents()
            before = list(Race.objects.values())
            self.step()
            if before == list(Race.objects.values()) and not others.filter(run_after=None):
                return

    def _run(self, jobs):
        HostJob.objects.filter(kind__in=NOT_NEEDED).delete()
        due = list(jobs.filter(id__in=claim_jobs(self.worker.id, self.worker.host_id)))
        for job in due:
            run_job(self.context, job.id)
        return due

    def _end_stopped_agents(self):
        for chat in Chat.objects.with_provider():
            if chat.stop_requested_at or chat.provider_outdated or chat.archived_at:
                Agent(self, chat.id).exit()

    def let_pass(self, **time):
        self.move_back(**time)
        self.work()

    def move_back(self, **time):
        span = timedelta(**time)
        Race.objects.update(judge_by=F("judge_by") - span)
        Entrant.objects.update(ended_at=F("ended_at") - span)
        Entrant.objects.update(running_since=F("running_since") - span)
        Chat.objects.update(last_activity_at=F("last_activity_at") - span)
        Item.objects.update(updated_at=F("updated_at") - span)

    # What an `Agent` asks of its owner.
    primary = None

    def tick(self):
        pass

    @property
    def judge(self):
        return Player(self, self.race.judge_id)

    def decide(self, *ranking):
        judge = self.judge if self.judge.chat.in_turn else self.judge.begin()
        judge.do("race_decision", summary="The first is best.", ranking=list(ranking))
        judge.end()
        self.work()

    def judge_now(self):
        actions.judge_now(self.requester, self.id)

    def keep(self, runner, land=False, requester=None):
        return actions.keep(requester or self.requester, self.id, runner and runner.id, land)

    def client(self, user=None):
        client = Client()
        client.force_login(user or self.requester.user)
        return client

    def page(self, user=None):
        response = self.client(user).get(f"/races/{self.id}?body")
        assert response.status_code == 200
        return response.text
