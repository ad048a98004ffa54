"""A task's agents and its worker, played by hand through the real tools and the real controller."""

import html
import json
import re
from datetime import timedelta
from uuid import uuid4

from django.db.models import F
from django.utils import timezone
from django.utils.html import strip_tags

from review_app import actions
from review_app.models import Attempt, Review, Task
from review_app.tools import calls
from sessions_app.actions.ledger import Requester
from sessions_app.actions.provider import endings, leases
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.models import Chat
from sessions_app.providers import events
from sessions_app.rules.lease import Claim
from sessions_app.supervision import supervisor
from sessions_app.web.chat import regions, transcript
from tests.support import records
from tests.support.supervised import Brief, criterion, node

PLAN = {
    "criteria": [criterion("c1", "It runs"), criterion("c2", "It is fast")],
    "nodes": [node("n1", "Build", "c1"), node("n2", "Tune", "c2")],
}

LONG = "3 passed\n" * 100  # too long for a brief to have it whole


class Agent:
    def __init__(self, task_chat, chat_id):
        self.task_chat, self.id = task_chat, chat_id
        self.told = ""

    @property
    def chat(self):
        return Chat.objects.select_related("lease").get(id=self.id)

    @property
    def claim(self):
        return Claim(self.id, self.chat.lease.fence)

    def hear(self, *news):
        return records.hear(self.claim, *news)

    def obey(self):
        """Ends, or ends its turn, if it has been told to."""
        if not self.chat.lease.released:
            orders = self.hear()
            if orders.end or orders.stop == "force":
                self.exit()
            elif orders.stop:
                self.hear(events.TurnEnded("stopped"))

    def exit(self, ending=None):
        endings.settle(self.claim, ending or Ending(), Evidence.NEVER_READ)

    def begin(self, *, connects=True):
        """Takes the message that waits for it."""
        self.obey()
        if self.chat.lease.released:
            claim = leases.reserve(self.id, self.task_chat.worker.id, "boot").claim
            leases.go_live(claim, records.NO_SUCH_PID, 1.0)
            if connects:
                leases.list_tools(claim)
            known = events.ConversationKnown(self.chat.conversation_id or str(uuid4()))
            self.hear(known, events.Ready(can_steer=True))
        message = self.hear().message
        if self is self.task_chat.primary:
            self.task_chat.begin_turn()
        self.hear(events.Acknowledged(str(message.id)), events.TurnStarted())
        self.told = message.text
        return self

    def end(self, outcome="completed", failure=None, **more):
        self.hear(events.TurnEnded(outcome, failure, **more))
        self.task_chat.tick()

    def fail(self, words, code="provider_error"):
        self.end("failed", events.Failure(code, words))

    def use(self, call, output="", **how):
        """Returns its seq."""
        key = uuid4().hex
        self.hear(events.ToolStarted(key, call), events.ToolFinished(key, output, **how))
        return self.chat.last_seq

    def run(self, command="pytest", output="3 passed", exit_code=None):
        call = events.ToolCall("Bash", "command", command)
        return self.use(call, output, failed=bool(exit_code), exit_code=exit_code)

    def say(self, text):
        self.hear(events.TextFinished(uuid4().hex, "assistant", text))
        return self.chat.last_seq

    def call(self, tool, /, **arguments):
        if tool in ("task_review_decision", "task_review_observations"):
            seen = (
                call.data.get("output", "") for call in self.chat.items.filter(data__tool="orca")
            )
            arguments.setdefault("receipts", re.findall(r'"receipt": "(\w+)', "".join(seen)))
        reply = calls.call(self.claim, tool, arguments)
        self.use(events.ToolCall(tool, "orca", ""), reply.text, failed=reply.failed)
        answer = json.loads(reply.text)
        assert reply.failed == ("error" in answer)
        return answer

    def do(self, tool, /, **arguments):
        answer = self.call(tool, **arguments)
        assert "error" not in answer, answer
        return answer

    def refused(self, tool, /, **arguments):
        return self.call(tool, **arguments)["error"]

    @property
    def brief(self):
        return Brief(self.chat.messages.filter(text__contains="Review kind:").latest("number").text)

    def read(self, *seqs):
        return self.do("read_task_evidence_batch", items=[{"seq": seq} for seq in seqs])["items"]

    def decide(self, verdict="pass", finding="It holds.", **more):
        self.read(*self.brief.proof)
        self.do("task_review_decision", **self.brief.decision(verdict, finding) | more)
        return self


class TaskChat:
    doubles_tasks = False  # whether each is checked to change nothing the second time

    def __init__(self, chat=None):
        """By default in a plain folder, so that no review needs git."""
        chat = chat or records.make_chat(
            records.make_worktree(records.make_repository(kind="folder"))
        )
        self.worker = records.make_worker(chat.worktree.repository.host)
        self.primary, self.requester = Agent(self, chat.id), Requester(chat.creator)
        self.set(review_fault_retry_delay_ms=0)

    @property
    def task(self):
        return Task.objects.filter(chat=self.primary.id).latest("number")

    @property
    def latest_review(self):
        return Review.objects.filter(chat=self.primary.id).order_by("card__seq").last()

    @property
    def reviewer(self):
        return Agent(self, self.latest_review.reviewer_id)

    @property
    def standing(self):
        return self.task.pause_reason or self.task.phase

    @property
    def nodes(self):
        return [(each["state"], each["attempt"]) for each in self.task.nodes]

    @property
    def faults(self):
        return list(self.latest_review.faults.values_list("kind", "response"))

    @property
    def waiting(self):
        """What is queued for the primary."""
        return [message.text for message in self.primary.chat.messages.queued()]

    def set(self, **settings):
        actions.change_settings(self.requester, self.primary.chat.worktree.repository_id, settings)

    def say(self, text):
        message = records.send(self.primary.chat, text)
        self.tick()
        return message

    def tick(self):
        """The worker reconciles, and reviewers that were dismissed exit."""
        self._deliver_task()
        running = self.primary.chat.children.exclude(lease__state="released")
        for reviewer in running.filter(provider_outdated=True):
            Agent(self, reviewer.id).obey()
            self._deliver_task()

    def begin_turn(self):
        """A plain folder has no snapshot to take."""

    def reconcile(self):
        supervisor().reconcile(self.primary.id, self.worker.id)

    def _deliver_task(self):
        self.reconcile()
        if not self.doubles_tasks:
            return
        revisions = Task.objects.order_by("id").values_list("revision")
        once = list(revisions.all())
        Task.objects.update(seen_revision=0)
        self.reconcile()
        assert list(revisions.all()) == once

    def let_pass(self, **time):
        span = timedelta(**time)
        Attempt.objects.filter(ended_at=None).update(
            started_at=F("started_at") - span, deadline_at=F("deadline_at") - span
        )
        Review.objects.update(due_at=F("due_at") - span)
        Task.objects.update(observed_at=F("observed_at") - span, due_at=timezone.now())
        self.tick()

    def submit_plan(self, plan=PLAN, objective="Make it run fast"):
        if objective:
            self.say(f"/task {objective}")
        self.primary.begin().do("task_submit_plan", **plan)
        self.primary.end()
        return self

    def review(self, verdict="pass", finding="It holds.", **more):
        self.reviewer.begin().decide(verdict, finding, **more).end()

    def activate(self, plan=PLAN, **how):
        self.submit_plan(plan, **how).review()
        self.say("/task approve")
        return self

    def report(self, node_id="n1", attempt=1, work=lambda primary: primary.run(), **more):
        """Returns what the work does."""
        primary, which = self.primary.begin(), {"node_id": node_id, "attempt": attempt}
        primary.do("task_start_node", **which)
        done = work(primary)
        primary.do("task_report_node", **which, evidence="It works.", **more)
        primary.end()
        return done

    def complete(self):
        self.activate()
        for name in ("n1", "n2"):
            self.report(name)
            self.review()
        return self


def card_html(task_chat, review=None):
    block = (review or task_chat.latest_review).card.block
    return transcript.draw_blocks(task_chat.primary.chat, [block]).blocks[block]


def card(task_chat, review=None):
    """The words on it."""
    return " ".join(html.unescape(strip_tags(card_html(task_chat, review))).split())


def dock(task_chat):
    return regions.draw(task_chat.primary.chat)["task"]
