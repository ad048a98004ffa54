"""What the user is told about tasks and reviews, in one place."""

import json
from collections.abc import Callable, Sequence

from orca_web.platform.english import _
from review_app.models import Check, Review, Task
from review_app.rules import plan
from review_app.rules.commands import Command
from review_app.rules.faults import FaultKind
from review_app.rules.states import (
    CheckState,
    NodeState,
    Pause,
    Phase,
    Proof,
    Purpose,
    ReviewKind,
    ReviewState,
    Verdict,
)
from sessions_app.models import Chat, Item


def kind(review: Review) -> str:
    return {
        ReviewKind.PLANNING: _("Planning review"),
        ReviewKind.PLAN: _("Plan review"),
        ReviewKind.PROGRESS: _("Progress review"),
        ReviewKind.NODE: _("Step review"),
        ReviewKind.FINAL: _("Final review"),
        ReviewKind.CHANGE: _("Review of the changes"),
    }[ReviewKind(review.kind)]


def title(review: Review, say: Callable[[str], str] = str) -> str:
    if not review.node_title or review.kind == ReviewKind.FINAL:
        return say(kind(review))
    attempt = _("attempt %(attempt)d") % review.scope
    return " · ".join([say(kind(review)), review.node_title, say(attempt)])


def standing(review: Review) -> tuple[str, str]:
    """Its status, and the class that colours it."""
    if review.skipped:
        return _("Skipped"), "stale"
    if review.proof and review.kind != ReviewKind.NODE and review.is_outdated:
        return _("Passed"), "stale"
    if review.state == ReviewState.APPLIED:
        return {
            Verdict.PASS: (_("Passed"), "ok"),
            Verdict.REVISE: (_("Revise"), "warn"),
            Verdict.NEEDS_USER: (_("Needs you"), "warn"),
        }[Verdict(review.verdict)]
    if review.state == ReviewState.STALE and review.details.get("cancelled"):
        return _("Cancelled"), "stale"
    if review.state == ReviewState.STALE and review.details.get("tests_rejected"):
        return _("Sent back"), "warn"
    if review.state == ReviewState.SUBMITTED and review.owner.pause_reason == Pause.TESTS_CHANGED:
        return _("Needs you"), "warn"
    if review.state == ReviewState.QUEUED and review.owner.pause_reason:
        return _("Paused"), ""
    if review.state == ReviewState.QUEUED and review.snapshot and not review.reviewer_id:
        return _("Checking"), "accent"
    if review.state == ReviewState.QUEUED and review.reviewer_id:
        return _("Recovering"), "recovery"
    return {
        ReviewState.QUEUED: (_("Queued"), "accent"),
        ReviewState.RUNNING: (_("Reviewing"), "accent"),
        ReviewState.REPAIRING: (_("Repairing"), "recovery"),
        ReviewState.SUBMITTED: (_("Awaiting application"), "accent"),
        ReviewState.STALE: (_("Invalidated"), "stale"),
        ReviewState.FAILED: (_("Failed"), "bad"),
    }[ReviewState(review.state)]


def as_text(review: Review) -> str:
    outdated = " (outdated)" if review.proof and review.is_outdated else ""
    return f"{title(review)}: {standing(review)[0]}{outdated}\n{review.finding}".strip()


def proof(review: Review | None) -> tuple[str, str] | None:
    """What its pass rests on, and the class that colours that."""
    if not (review and (rests_on := review.proof)):
        return None
    words, colour = {
        Proof.CHECKS_PASSED: (_("checks passed"), "ok"),
        Proof.TESTS_CHANGED: (_("checks passed, with changed tests"), "warn"),
        Proof.CHECK_FAILED: (_("the check still fails"), "warn"),
        Proof.CHECK_WAIVED: (_("reviewed, check waived"), "warn"),
        Proof.NOT_RUN: (_("reviewed, not run"), "dim"),
    }[rests_on]
    if not review.is_outdated:
        return words, colour
    if review.kind == ReviewKind.NODE:  # as they will, with the next node
        return _("%(result)s, on earlier files") % {"result": words}, "stale"
    return _("outdated: %(result)s") % {"result": words}, "stale"


def remarks(review: Review) -> list[str]:
    """What Orca's own runs come to."""
    rests_on, new_tests = review.proof, review.last_run(Purpose.NEW_TESTS)
    base = review.last_run(Purpose.BASE)
    at_runtime = any(each["evidence_kind"] == "runtime" for each in review.scope["criteria"])
    found = {
        _("The check fails on the base too, without this work."): review.fails_on_base_too,
        _("The check was waived for this task."): review.check_waived,
        _(
            "A step can pass while the check fails, since a later one may fix that. "
            "The task cannot complete until it succeeds."
        ): rests_on == Proof.CHECK_FAILED,
        _("The agent's own commands were the evidence. Orca did not repeat them."): (
            rests_on == Proof.NOT_RUN and at_runtime
        ),
        _("The files have changed since this review."): (
            rests_on and review.kind != ReviewKind.NODE and review.is_outdated
        ),
    }
    if new_tests and new_tests.succeeded:
        found[_("The new tests pass without this work too, so they do not show its effect.")] = True
    elif new_tests and new_tests.failed and base and base.failed:
        found[_("The new tests fail without this work, but so do the old ones.")] = True
    elif new_tests and new_tests.failed:
        found[_("The new tests fail without this work, as they should.")] = True
    return [words for words, holds in found.items() if holds]


def refusal(text: str) -> str:
    """A tool's refusal is JSON, for a model. This has it in sentences, and leaves other text be."""
    before, brace, rest = text.partition('{"')
    try:
        body = json.JSONDecoder().raw_decode(brace + rest)[0]
        body = body.get("error", body)
        sentences = [before + body["message"]]
    except (ValueError, LookupError, AttributeError, TypeError):
        return text
    for name, value in body.items():
        if name not in ("code", "message", "next_step", "example"):
            sentences.append(f"{name.replace('_', ' ').capitalize()}: {_in_words(value)}.")
    return " ".join(sentences)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(map(_in_words, value.values()))
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else str(value)


def phase(task: Task) -> tuple[str, str]:
    return {
        Phase.PLANNING: (_("Planning"), "accent"),
        Phase.AWAITING_APPROVAL: (_("Awaiting approval"), "warn"),
        Phase.ACTIVE: (_("Active"), "accent"),
        Phase.REVIEWING: (_("Reviewing"), "accent"),
        Phase.PAUSED: (_("Paused"), "bad" if task.pause_reason == Pause.FAULT else "warn"),
        Phase.COMPLETE: (_("Complete"), "ok"),
        Phase.CLEARED: (_("Cleared"), ""),
    }[Phase(task.phase)]


def node_state(state: str) -> tuple[str, str, str]:
    """Its name, class and mark."""
    return {
        NodeState.PENDING: (_("pending"), "dim", ""),
        NodeState.RUNNING: (_("running"), "accent", "▸"),
        NodeState.REVIEWING: (_("under review"), "accent", "◎"),
        NodeState.PASSED: (_("passed"), "ok", "✓"),
        NodeState.NEEDS_REVISION: (_("needs revision"), "warn", "↻"),
        NodeState.AWAITING_USER: (_("waits for you"), "warn", "?"),
        NodeState.SKIPPED: (_("skipped"), "stale", "»"),
    }[NodeState(state)]


def pause(reason: str) -> str:
    return {
        Pause.USER: _("It was paused by hand."),
        Pause.OFF: _("Tasks are off in this chat."),
        Pause.STOPPED: _("The agent was stopped."),
        Pause.REWOUND: _(
            "The chat was rewound, so steps that passed may no longer hold. "
            "If the objective went with it, edit or clear the task."
        ),
        Pause.RESTART: _("Orca restarted, or lost its worker."),
        Pause.FAULT: _("The review failed, so nothing was judged."),
        Pause.RECOVERED: _("The review has recovered, and its result is kept."),
        Pause.STALE: _("The files or the task changed under the review, so it is void."),
        Pause.NO_SNAPSHOT: _("The files could not be compared with those that were reviewed."),
        Pause.NEEDS_USER: _("The reviewer needs your word. Answer in the chat, then resume."),
        Pause.REVISIONS: _("This was sent back three times in a row."),
        Pause.NO_PROGRESS: _("The agent is making no progress."),
        Pause.NO_REPORT: _("The agent has had several turns, and submitted nothing."),
        Pause.LONG_RUN: _("The agent has had many turns since anyone looked in."),
        Pause.HELD_MESSAGE: _("A queued message is paused. Send or remove it first."),
        Pause.OUTPUT_LIMIT: _("The agent keeps reaching its output limit."),
        Pause.AGENT_FAILED: _("The agent could not take its turn."),
        Pause.NO_TOOLS: _("The agent did not connect to Orca's tools. Its settings may bar MCP."),
        Pause.TESTS_CHANGED: _("The work changes the project's tests, and fails the earlier ones."),
        Pause.BLOCKER: _("The agent cannot go on as asked. Answer in the chat, then resume."),
        Pause.LIMIT: _("A usage limit was reached."),
        Pause.BUDGET: _("The budget is spent."),
    }[Pause(reason)]


def reviewer_limited(reviewer: Chat, cause: str) -> str:
    words = _("The reviewer, %(agent)s, has reached a usage limit: %(cause)s")
    return words % {"agent": reviewer.agent_label, "cause": cause}


def fault(kind: str) -> str:
    return {
        FaultKind.TIMEOUT: _("The reviewer ran out of time."),
        FaultKind.PROVIDER: _("The reviewer's model could not be reached."),
        FaultKind.PROTOCOL_MISSING: _("The reviewer ended without a decision."),
        FaultKind.DECISION_INVALID: _("The reviewer's decision was refused."),
        FaultKind.EVIDENCE_READ: _("The reviewer failed to read the evidence."),
        FaultKind.AUTHENTICATION: _("The reviewer is not signed in."),
        FaultKind.CONFIGURATION: _("The reviewer is not set up to work."),
        FaultKind.PERMISSION: _("The reviewer did something that it may not."),
        FaultKind.SNAPSHOT: _("The files could not be pinned for review."),
        FaultKind.CHECK_INFRASTRUCTURE: _("A check could not be run."),
        FaultKind.CANCELLED: _("The reviewer was interrupted."),
        FaultKind.UNKNOWN: _("The reviewer failed."),
    }[FaultKind(kind)]


def term(name: str) -> str:
    """A word of a plan or of an outcome."""
    return {
        "satisfied": _("satisfied"),
        "failed": _("failed"),
        "unverified": _("unverified"),
        "derived": _("derived"),
        "added": _("added"),
        "modified": _("modified"),
        "deleted": _("deleted"),
        "user": _("from the request"),
        "project": _("from the project"),
        "implementation": _("the agent's choice"),
        "text": _("shown by text"),
        "runtime": _("shown by running"),
        "visual": _("shown by an image"),
        "retry": _("Retried."),
        "supplement": _("It was reminded."),
        "correction": _("It was asked to correct that."),
        "none": "",
    }[name]


def button(command: Command) -> str:
    return {
        Command.APPROVE: _("Approve plan"),
        Command.RETRY_REVIEW: _("Retry review"),
        Command.RESUME: _("Resume"),
        Command.SKIP_REVIEW: _("Skip review"),
        Command.PAUSE: _("Pause"),
        Command.AUTO_APPROVE_ON: _("Approve in advance"),
        Command.AUTO_APPROVE_OFF: _("Revoke advance approval"),
        Command.LAND_ON: _("Land when complete"),
        Command.LAND_OFF: _("Do not land when complete"),
        Command.CLEAR: _("Clear task"),
        Command.REPAIR: _("Reopen and repair"),
        Command.RESTORE: _("Undo"),
        Command.APPROVE_TESTS: _("Approve these changes"),
        Command.REJECT_TESTS: _("Send back"),
        Command.WAIVE_CHECK: _("Waive the check"),
    }[command]


def status(task: Task | None) -> str:
    if task is None:
        return _("This chat has no open task. Start one with /task and an objective.")
    parts = [_("Task “%(task)s”: %(phase)s.") % {"task": task, "phase": phase(task)[0]}]
    if task.pause_reason:
        parts.append(pause(task.pause_reason))
    if task.nodes:
        counts = {
            "done": len(task.nodes) - len(plan.unresolved(task.nodes)),
            "all": len(task.nodes),
        }
        parts.append(_("Steps done: %(done)d of %(all)d.") % counts)
    if rests_on := proof(task.result):
        parts.append(_("Result: %(result)s.") % {"result": rests_on[0]})
    return " ".join(parts)


def commands_help() -> str:
    return _(
        "`/task OBJECTIVE` starts a task, and `/task edit OBJECTIVE` plans it anew. "
        "After `/task` you can also type: %(commands)s."
    ) % {"commands": ", ".join(c for c in Command if c not in ("", Command.NEW, Command.EDIT))}


def not_allowed(command: Command, task: Task | None, allowed: Sequence[Command]) -> str:
    if task is None or task.finished:
        return status(None)
    words = {"command": command, "status": status(task), "allowed": ", ".join([*allowed, "edit"])}
    return _("“%(command)s” does not apply now. %(status)s You can use: %(allowed)s.") % words


def advance_approval(given: bool) -> str:
    if given:
        return _("A plan that passes its review is approved without asking you.")
    return _("The plan will wait for your approval.")


def lacking(task: Task) -> str:
    trouble = task.chat.worktree.repository.host.sandbox_trouble
    reasons = {
        "read": _("A plain folder has no snapshot to read."),
        "run": _("Nothing can be run: %(why)s") % {"why": trouble or _("there is no snapshot.")},
        "visual": _("The reviewer takes no images."),
    }
    mend = _("Fix that, allow unsandboxed checks, or have reviewers read the transcript instead.")
    why = [reasons[each] for each in task.lacking]
    return " ".join([_("This plan could not be checked independently."), *why, mend])


def check_purpose(check: Check) -> str:
    return {
        Purpose.CHECK: _("the project's check"),
        Purpose.NAMED: _("named by the agent"),
        Purpose.REVIEWER: _("the reviewer's"),
        Purpose.BASE: _("without this work"),
        Purpose.OLD_TESTS: _("with the earlier tests"),
        Purpose.NEW_TESTS: _("new tests, without this work"),
        Purpose.TRIAL: _("with other tests than its own"),
        Purpose.LANDING: _("on the merged files"),
    }[Purpose(check.purpose)]


def check_result(check: Check) -> tuple[str, str]:
    if check.state == CheckState.DONE and check.purpose in (Purpose.BASE, Purpose.NEW_TESTS):
        return _("exit %(code)d") % {"code": check.exit_code}, "dim"  # it only informs
    if check.state == CheckState.DONE:
        return _("exit %(code)d") % {"code": check.exit_code}, "bad" if check.exit_code else "ok"
    return {
        CheckState.QUEUED: (_("queued"), "dim"),
        CheckState.RUNNING: (_("running"), "accent"),
        CheckState.TIMED_OUT: (_("timed out"), "bad"),
        CheckState.OVERFLOWED: (_("over a limit") if check.remark else _("too much output"), "bad"),
        CheckState.ALTERED: (_("changed the files"), "bad"),
        CheckState.CANCELLED: (_("cancelled"), "dim"),
        CheckState.BROKEN: (_("could not run"), "bad"),
    }[CheckState(check.state)]


def no_tools(reviewer: Chat) -> str:
    return _("%(agent)s did not connect to Orca's tools.") % {"agent": reviewer.agent_label}


def outside_tool(reviewer: Chat, call: Item) -> str:
    words = _("%(agent)s used a tool of its own (%(call)s). Choose another reviewer.")
    return words % {"agent": reviewer.agent_label, "call": call.text[:200]}
