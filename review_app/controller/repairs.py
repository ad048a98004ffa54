"""Reopening a complete task. The agent may only propose it."""

from orca_web.platform.english import _
from review_app.controller.transaction import start_afresh
from review_app.evidence.files import Files
from review_app.models import Task
from review_app.rules import plan
from review_app.rules.states import TaskMove
from sessions_app.actions.chats.journal import add_notice, call_for_attention, clear_problem
from sessions_app.rules.alerts import AlertEvent


def propose(
    task: Task, title: str, reason: str, roots: list[str], cited: list[int], files: Files
) -> None:
    affected = [node["id"] for node in plan.with_descendants(task.nodes, roots)]
    task.repair = {
        "title": title,
        "reason": reason,
        "root_node_ids": roots,
        "files": files.identity,
    }
    task.repair |= {"affected_node_ids": affected, "evidence_seqs": cited}
    task.note("repair_proposed", title)
    call_for_attention(task.chat, AlertEvent.NEEDS_YOU)


def reopen(task: Task, files: Files) -> None:
    repair, task.repair = task.repair, {}
    # A plain folder has no snapshots, and always counts as unchanged.
    if task.chat.worktree.repository.is_git and (
        not files.identity or files.identity != repair["files"]
    ):
        words = _("The task stays complete: the files have changed since the repair was proposed.")
        add_notice(task.chat, words, warning=True)
        task.note("repair_refused")
        return
    plan.rework(task.nodes, repair["root_node_ids"], repair["reason"], task.chat.last_seq + 1)
    task.move(TaskMove.REOPEN)
    start_afresh(task)
    clear_problem(task.chat)
    task.note("reopened", repair["title"])
