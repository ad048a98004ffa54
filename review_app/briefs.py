"""A reviewer's first prompt. Whatever it gives whole can be cited with no further read."""

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from review_app.evidence import citations, events, index
from review_app.evidence.delivery import Delivery
from review_app.models import Check, Review
from review_app.prompts import render
from review_app.rules import plan
from review_app.rules.states import OF_WORK, NodeState, Purpose, ReviewKind, ReviewState, Verdict
from sessions_app.rules.messages import Origin

MESSAGES_BUDGET, PASSING_OUTPUT = 16_000, 500  # characters
FAILED_REVIEWS = 8
DRAFTED = ("id", "title", "description", "criterion_ids", "depends_on", "state")
LISTINGS: dict[str, str] = {ReviewKind.NODE: "current-attempt", ReviewKind.PROGRESS: "changes"}


def deliver(review: Review, time: timedelta) -> str:
    """Whole on every attempt, since an agent that was cut off may have saved nothing."""
    scope, survey, delivery = review.scope, review.survey, Delivery(review)
    said = events.events_of(review).filter(seq__gt=scope["task_from"], message__origin=Origin.USER)
    later = set(said.values_list("seq", flat=True)) - set(scope["bound"])
    page: dict[str, Any] = {}
    if not review.independent:
        listing = LISTINGS.get(review.kind, "current-task")
        page = index.page(review, listing, limit=index.MOST_ROWS, in_brief=delivery)
    runs = list(review.checks.all())
    brief = {
        "objective": scope["objective"],
        "user_messages": _messages(delivery, {*scope["bound"], *later}),
        **_of_the_plan(review),
        "report": "" if review.freezes and not review.observations else scope["report"],
        "earlier_finding": _earlier_finding(review),
        "checks": [_described(review, run) for run in runs if run.purpose != Purpose.REVIEWER],
        "your_check_plan": review.check_plan,
        "frozen_observations": {name: each["status"] for name, each in review.observations.items()},
        "your_runs": [_described(review, run) for run in runs if run.purpose == Purpose.REVIEWER],
        "changed_files": survey.get("files"),
        "more_changed_files": survey.get("unlisted"),
    }
    for path, hunks in survey.get("hunks", ()):
        delivery.of_whole(hunks, source="diff", path=path)
    delivery.store(citations.IN_THE_BRIEF)
    read = citations.own_reads(review).filter(source="event").values_list("seq", flat=True)
    return render(
        "reviewer",
        review=review,
        scope=scope,
        of_work=review.kind in OF_WORK,
        again=review.attempts.exists(),
        read=_listed(read),
        said=_listed(later),
        bound=_listed(scope["bound"]),
        seconds=round(time.total_seconds()),
        # As JSON, so that nothing in it can pass for a part of this prompt.
        brief=[_line({name: value}) for name, value in brief.items() if value],
        diffs=[
            (_line({"diff_of": path}), _plain(hunks)) for path, hunks in survey.get("hunks", ())
        ],
        index=page and page | {"rows": list(map(_line, page["rows"]))},
        check=review.repository_check,
    )


def failed_reviews(review: Review) -> list[dict[str, Any]]:
    if not review.task:
        return []
    earlier = review.task.reviews.filter(state=ReviewState.APPLIED).exclude(verdict=Verdict.PASS)
    return [
        {"kind": e.kind, "node_id": e.scope["node_id"], "verdict": e.verdict, "finding": e.finding}
        for e in earlier.order_by("-created_at")[:FAILED_REVIEWS]
    ]


def _messages(delivery: Delivery, seqs: set[int]) -> list[dict[str, Any]]:
    shown, room = [], MESSAGES_BUDGET
    for item in events.events_of(delivery.review).filter(seq__in=seqs):
        if len(text := events.text_of(item)) > room:
            shown.append({"seq": item.seq, "too_long": "read it with read_task_input"})
            continue
        room -= len(text)
        delivery.of_whole(text, seq=item.seq)
        shown.append({"seq": item.seq, "text": text})
    return shown


def _of_the_plan(review: Review) -> dict[str, object]:
    scope = review.scope
    node = plan.find(scope["nodes"], scope["node_id"]) if scope["node_id"] else None
    alone = node if review.kind == ReviewKind.NODE else None
    resolved = [
        {name: each[name] for name in ("id", "title", "state")} | {"seqs": _cited(review, each)}
        for each in scope["nodes"]
        if each["state"] in plan.RESOLVED and (alone is None or each["id"] in alone["depends_on"])
    ]
    planning = review.task if review.kind == ReviewKind.PLANNING else None
    return {
        "criteria": scope["criteria"],
        "nodes": [
            {n: each.get(n) for n in DRAFTED} for each in ([alone] if alone else scope["nodes"])
        ],
        "existing_tests_that_the_plan_changes": scope.get("changes_tests"),
        "resolved_nodes": resolved,
        "known_facts": planning and planning.facts,
        "open_unknowns": planning and planning.unknowns,
    }


def _earlier_finding(review: Review) -> str:
    """Of the last review of the same thing, if that sent it back."""
    same = review.chat.reviews.filter(task=review.task, kind=review.kind, state=ReviewState.APPLIED)
    for earlier in same.order_by("-created_at")[:1]:
        about = ("node_id", "requirements_version", "epoch")
        if all(earlier.scope[name] == review.scope[name] for name in about):
            return "" if earlier.verdict == Verdict.PASS else earlier.finding
    return ""


def _described(review: Review, check: Check) -> dict[str, object]:
    about = {"check_id": check.number, "command": check.command, "state": check.state}
    about |= {"exit_code": check.exit_code}
    if check.purpose == Purpose.REVIEWER:
        return about
    if check.purpose == Purpose.NAMED:
        named = review.scope["commands"]
        about["named_for"] = [e["criterion_id"] for e in named if e["command"] == check.command]
    shown = check.plain_tail[-PASSING_OUTPUT:] if check.succeeded else check.plain_tail
    is_all = len(shown) >= len((check.stdout + check.stderr).strip())
    return about | {"purpose": check.purpose, "output" if is_all else "output_ends": shown}


def _cited(review: Review, node: plan.Node) -> list[int]:
    if node["state"] != NodeState.PASSED or review.independent or not review.task:
        return []
    passes = review.task.reviews.filter(
        kind__in=OF_WORK, state=ReviewState.APPLIED, scope__node_id=node["id"]
    )
    return [each["seq"] for each in passes.latest("created_at").evidence]


def _plain(hunks: str) -> str:
    """Git marks each line's start, but only after the kind of line break that it knows."""
    return "\n".join(" ".join(line.splitlines()) for line in hunks.rstrip("\n").split("\n"))


def _listed(seqs: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(seqs))))


def _line(value: object) -> str:
    return json.dumps(events.redacted_within(value), ensure_ascii=False)
