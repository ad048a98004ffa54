"""The primary's tools. They submit and ask; none of them accepts anything."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, cast

from pydantic import Field

from review_app import prompts, wording
from review_app.controller import commands, repairs, verdicts
from review_app.controller.nodes import beginning_of_work, start, start_if_sole
from review_app.controller.pausing import pause
from review_app.controller.reviews import open_review, void
from review_app.controller.transaction import current_phase, latest_task, start_afresh
from review_app.evidence import events, files
from review_app.evidence.files import Files
from review_app.models import Review, Task
from review_app.rules import plan, scope
from review_app.rules.commands import is_plain_approval
from review_app.rules.errors import ToolError
from review_app.rules.states import NodeState, Pause, Phase, ReviewKind
from review_app.tools import naming
from review_app.tools.catalog import Arguments, Id, Json, Line, Prose, Remark, Seq, Tool
from sessions_app.git.browsing.paths import resolve
from sessions_app.git.errors import GitError
from sessions_app.models import Chat, Item
from sessions_app.rules.messages import MessageState, Origin

MOST = 100  # criteria, or nodes
RECENT_EVENTS = 15


class PrimaryTool(Tool):
    def prepare(self, chat: Chat) -> None:
        """What is too slow to do under the chat's lock."""

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        """The task to commit, and the answer."""
        raise NotImplementedError


class Status(PrimaryTool):
    name, read_only = "task_status", True
    task_id: str = ""

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = latest_task(chat)
        if self.task_id:
            task = next(
                (each for each in chat.tasks.all() if str(each.id) == self.task_id),
                None,
            )
            if task is None:
                raise ToolError("unknown_task", "This chat has no such task.", "Omit task_id.")
        said = _latest_message(chat)
        answer: Json = {"latest_user_seq": said.seq if said else None}
        if task is None:
            return None, answer | {"next": "There is no task. If the user wants one: task_create."}
        shown = ("id", "title", "state", "attempt", "criterion_ids", "depends_on")
        answer |= {
            "objective": task.objective,
            "criteria": task.criteria,
            "nodes": [{name: node[name] for name in shown} for node in task.nodes],
        }
        if task.stage == Phase.COMPLETE:
            recent = events.journal(chat).reverse()[:RECENT_EVENTS]
            answer["recent_events"] = [[each.seq, each.kind, each.text[:100]] for each in recent]
        return None, _standing(task) | answer


class Create(PrimaryTool):
    name = "task_create"
    objective: Prose
    user_message_seq: Seq

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        message = _require_latest(chat, self.user_message_seq).message
        task = latest_task(chat)
        if task is None or task.request_seq != self.user_message_seq:
            if task and message and message.accepted_at < task.events.latest("revision").at:
                words = "The user has asked for no task since the last one."
                raise ToolError("not_latest_message", words, prompts.next_action(task))
            task = commands.create(chat, self.objective, self.user_message_seq)
            task.turn_wanted = False  # this turn is its first
        return task, _standing(task)


class Provenance(Arguments):
    source: Literal["user", "project", "implementation"]
    reference: Remark = ""
    source_seq: Seq | None = None


class Criterion(Arguments):
    id: Id
    text: Line
    evidence_kind: Literal["text", "runtime", "visual"]
    provenance: Provenance


class Node(Arguments):
    id: Id
    title: Annotated[Line, Field(max_length=120)]
    description: Remark = ""
    criterion_ids: Annotated[list[Id], Field(min_length=1, max_length=MOST)]
    depends_on: Annotated[list[Id], Field(max_length=MOST)] | None = None


class SubmitPlan(PrimaryTool):
    name, ends_turn = "task_submit_plan", True
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=MOST)]
    nodes: Annotated[list[Node], Field(min_length=1, max_length=MOST)]
    changes_tests: Annotated[list[Line], Field(max_length=MOST)] = []

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.PLANNING, Phase.AWAITING_APPROVAL, Phase.ACTIVE)
        for provenance in (criterion.provenance for criterion in self.criteria):
            if provenance.source == "user":
                provenance.source_seq = provenance.source_seq or task.request_seq
        cited = {seq for each in self.criteria if (seq := each.provenance.source_seq)}
        said = events.journal(chat).filter(kind=Item.Kind.USER, seq__in=cited)
        if unsaid := cited - set(said.values_list("seq", flat=True)):
            raise ToolError(
                "plan_invalid",
                "A source_seq is not a message of the user's.",
                f"Omit it, or use {task.request_seq}.",
                seqs=list(unsaid),
            )
        criteria = [cast(plan.Criterion, each.model_dump()) for each in self.criteria]
        nodes = plan.nodes_of(criteria, [each.model_dump() for each in self.nodes])
        typed = (path.removeprefix(f"{chat.worktree.path}/") for path in self.changes_tests)
        tests = list(dict.fromkeys(map(os.path.normpath, typed)))
        if loose := [p for p in tests if "*" in p or _is_folder(chat.worktree.path, p)]:
            message = "changes_tests has a folder or a pattern."
            raise ToolError("plan_invalid", message, "Name each file.", not_files=loose)
        return _submitted(open_review(task, ReviewKind.PLAN, proposed=(criteria, nodes, tests)))


def _is_folder(worktree: str, path: str) -> bool:
    """The answer goes to the agent, so it must say nothing of what is outside."""
    with suppress(GitError):
        return Path(worktree, *resolve(worktree, path)).is_dir()
    return False


class Approve(PrimaryTool):
    name = "task_approve"
    task_id: str
    plan_version: int
    user_message_seq: Seq

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.AWAITING_APPROVAL)
        _require(task, task_id=self.task_id, plan_version=self.plan_version)
        message = _require_latest(chat, self.user_message_seq).message
        assert message
        assert task.plan_accepted_at
        if message.accepted_at < task.plan_accepted_at or not is_plain_approval(message.text):
            raise ToolError(
                "no_approval",
                "That message is not plain assent, sent after the plan passed.",
                "If it asks for changes, submit a new plan. Otherwise ask for /task approve.",
            )
        if task.lacking:
            raise ToolError("capability_missing", wording.lacking(task), "Tell the user.")
        verdicts.approve(task, f"in message {self.user_message_seq}")
        start_afresh(task)
        start_if_sole(task)
        task.turn_wanted = False
        return task, _standing(task)


class StartNode(PrimaryTool):
    name = "task_start_node"
    node_id: Id
    attempt: int

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.ACTIVE)
        _start(task, _node_at(task, self.node_id, self.attempt))
        return task, _standing(task)


class NamedCommand(Arguments):
    criterion_id: Id
    command: Annotated[Prose, Field(max_length=2000)]


class Submission(PrimaryTool):
    ends_turn = True
    evidence: Prose
    commands: Annotated[list[NamedCommand], Field(max_length=MOST)] = []

    def submit(self, task: Task, kind: ReviewKind, node: plan.Node | None) -> tuple[Task, Json]:
        given = [cast(scope.NamedCommand, each.model_dump()) for each in self.commands]
        ids = node["criterion_ids"] if node and kind == ReviewKind.NODE else None
        naming.note(task, given, [c for c in task.criteria if ids is None or c["id"] in ids])
        return _submitted(open_review(task, kind, node=node, report=self.evidence))


class ReportNode(Submission):
    name = "task_report_node"
    node_id: Id
    attempt: int

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.ACTIVE)
        node = _node_at(task, self.node_id, self.attempt)
        if node["state"] == NodeState.PENDING:
            raise ToolError("node_not_started", "It was not started.", prompts.next_action(task))
        _start(task, node)  # one that was sent back need not be started again
        # The last node's review and the final one would judge the same files.
        is_last = plan.unresolved(task.nodes) == [node["id"]]
        return self.submit(task, ReviewKind.FINAL if is_last else ReviewKind.NODE, node)


class ReworkNode(PrimaryTool):
    name = "task_rework_node"
    node_id: Id
    reason: Line

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.ACTIVE)
        if plan.find(task.nodes, self.node_id)["state"] == NodeState.PENDING:
            raise ToolError("node_not_started", "It is pending already.", prompts.next_action(task))
        void(task)
        affected = plan.rework(task.nodes, [self.node_id], self.reason, beginning_of_work(chat))
        task.note("node_reworked", self.node_id)
        start_if_sole(task)
        return task, _standing(task) | {"reset": {each["id"]: each["attempt"] for each in affected}}


class RequestCompletion(Submission):
    name = "task_request_completion"

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.ACTIVE)
        if left := plan.unresolved(task.nodes):
            advice = prompts.next_action(task)
            raise ToolError("nodes_open", "Some nodes have not passed.", advice, open=left)
        return self.submit(task, ReviewKind.FINAL, None)


class ReportBlocker(PrimaryTool):
    name, ends_turn = "task_report_blocker", True
    reason: Annotated[Prose, Field(max_length=4000)]

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.PLANNING, Phase.ACTIVE)
        task.blocker = self.reason
        task.note("blocker_reported", self.reason)
        pause(task, Pause.BLOCKER)
        return task, {"next": "The user has been told. End your turn."}


class ProposeRepair(PrimaryTool):
    name = "task_propose_repair"
    task_id: str
    task_revision: int
    title: Annotated[Line, Field(max_length=120)]
    reason: Line
    root_node_ids: Annotated[list[Id], Field(min_length=1, max_length=MOST)]
    evidence_seqs: Annotated[list[Seq], Field(min_length=1, max_length=MOST)]
    _files: Files = Files()

    def prepare(self, chat: Chat) -> None:
        self._files = files.files_now(chat.worktree)

    def run(self, chat: Chat) -> tuple[Task | None, Json]:
        task = _task_in(chat, Phase.COMPLETE)
        _require(task, task_id=self.task_id, task_revision=self.task_revision)
        roots = [plan.find(task.nodes, each)["id"] for each in self.root_node_ids]
        found = (
            events.journal(chat).filter(seq__in=self.evidence_seqs).values_list("seq", flat=True)
        )
        if unknown := sorted(set(self.evidence_seqs) - set(found)):
            raise ToolError("no_such_event", "No such events.", "See task_status.", seqs=unknown)
        repairs.propose(task, self.title, self.reason, roots, list(found), self._files)
        advice = "End your turn, and change no files. The user confirms with /task repair."
        return task, {"affected_node_ids": task.repair["affected_node_ids"], "next": advice}


TOOLS = (
    *(Status, Create, SubmitPlan, Approve, StartNode),
    *(ReportNode, ReworkNode, RequestCompletion, ReportBlocker, ProposeRepair),
)


def _standing(task: Task) -> Json:
    return {
        "task_id": str(task.id),
        "phase": current_phase(task),
        "task_revision": task.revision,
        "requirements_version": task.requirements_version,
        "plan_version": task.plan_version,
        "ready": {node["id"]: node["attempt"] for node in plan.ready(task.nodes)},
        "next": prompts.next_action(task),
    }


def _submitted(review: Review) -> tuple[Task, Json]:
    assert review.task
    return review.task, {"job_id": str(review.id), "next": prompts.next_action(review.task)}


def _task_in(chat: Chat, *phases: Phase) -> Task:
    task = latest_task(chat)
    if task is None:
        raise ToolError("no_task", "There is no task.", "If the user wants one: task_create.")
    if (phase := current_phase(task)) not in phases:
        message = f"The task is {phase}, and this tool needs it to be {' or '.join(phases)}."
        raise ToolError("wrong_phase", message, prompts.next_action(task))
    return task


def _require(task: Task, **given: object) -> None:
    standing = _standing(task)
    for name, value in given.items():
        if value != standing[name]:
            message = f"The {name} is not the current one."
            raise ToolError(
                "out_of_date", message, "Check task_status.", field=name, valid=standing[name]
            )


def _node_at(task: Task, node_id: str, attempt: int) -> plan.Node:
    node = plan.find(task.nodes, node_id)
    if attempt != node["attempt"]:
        message, advice = "That is not the node's current attempt.", prompts.next_action(task)
        raise ToolError("wrong_attempt", message, advice, field="attempt", valid=node["attempt"])
    return node


def _start(task: Task, node: plan.Node) -> None:
    if node["state"] == NodeState.RUNNING:
        return
    if plan.running(task.nodes) or node not in plan.ready(task.nodes):
        message = f"It is {node['state']}, and cannot start now."
        raise ToolError("node_not_ready", message, prompts.next_action(task))
    start(task, node)


def _latest_message(chat: Chat) -> Item | None:
    # One that is being sent may have reached the agent before its receipt reached us.
    heard = (MessageState.DELIVERED, MessageState.SENDING)
    said = chat.shown_items.filter(kind=Item.Kind.USER, message__state__in=heard)
    return said.filter(message__origin=Origin.USER).order_by("seq").last()


def _require_latest(chat: Chat, seq: int) -> Item:
    said = _latest_message(chat)
    if said is None or said.seq != seq:
        message, valid = "That is not the user's latest message.", said.seq if said else None
        raise ToolError("not_latest_message", message, field="user_message_seq", valid=valid)
    return said
