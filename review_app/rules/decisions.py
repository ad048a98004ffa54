"""Whether a reviewer's decision rests on what it really read."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import StrEnum

from review_app.rules.errors import refuse_if_any
from review_app.rules.plan import Criterion, repeated
from review_app.rules.states import OBSERVATIONS, ReviewKind, Verdict


class Shows(StrEnum):
    """What an event is able to prove."""

    NOTHING = "nothing"  # a message, a notice, or whatever the agent says
    FAILURE = "failure"
    TEXT = "text"  # such as a file read or written
    RUNTIME = "runtime"
    IMAGE = "image"


PROVED_BY = {
    "text": (Shows.TEXT, Shows.RUNTIME, Shows.IMAGE),
    "runtime": (Shows.RUNTIME,),
    "visual": (Shows.IMAGE,),
}
NEEDED = {
    "text": "a file, or a tool call of this attempt such as an edit; prose proves nothing",
    "runtime": "a check that succeeded, or a command of this attempt whose row has no caveat",
    "visual": "an image, read with read_task_image",
}


@dataclass(frozen=True)
class Citable:
    shows: frozenset[Shows]
    ours: bool  # it is within the task, or a message that the task rests on


@dataclass(frozen=True)
class Outcome:
    requirement: str
    criterion_id: str | None
    source: str
    basis: str
    method: str
    status: str
    finding: str
    coverage: str
    limitations: str
    evidence_seqs: list[int]
    check_ids: list[int]
    paths: list[str]

    @property
    def blocks_a_pass(self) -> bool:
        return self.basis == "explicit" and self.status != "satisfied"


def basis_of(source: str, stated: str | None) -> str:
    if source == "user":
        return "explicit"
    return stated or ("derived" if source == "implementation" else "explicit")


def check(
    kind: str,
    verdict: str,
    cited: Sequence[int],
    outcomes: Sequence[Outcome],
    criteria: Sequence[Criterion],
    citable: Mapping[int, Citable],
    checks: Mapping[int, bool | None],
    files: Mapping[str, bool],
) -> None:
    """`checks` says of each citable one whether it succeeded, or None if it ran on other files.

    `files` says of each that was read in full whether as an image.
    """
    judges = kind not in OBSERVATIONS
    wanted = {criterion["id"]: criterion for criterion in criteria} if judges else {}
    given = [outcome.criterion_id for outcome in outcomes if outcome.criterion_id is not None]
    satisfied = [outcome for outcome in outcomes if outcome.status == "satisfied"]
    every = {*cited, *(seq for outcome in outcomes for seq in outcome.evidence_seqs)}
    supporting = {seq for outcome in satisfied for seq in outcome.evidence_seqs}
    supporting |= set(cited) if verdict == Verdict.PASS else set()
    read = {seq: citable[seq] for seq in sorted(supporting) if seq in citable}

    faults: dict[str, Sequence[object]] = {
        "missing_ids": [each for each in wanted if each not in given],
        "extra_ids": sorted(set(given) - set(wanted)),
        "duplicate_ids": repeated(given),
        "unread_seqs": sorted(every - set(citable)),
        "seqs_outside_this_task": [seq for seq, event in read.items() if not event.ours],
        "failed_calls_cited_as_support": [
            seq for seq, event in read.items() if judges and Shows.FAILURE in event.shows
        ],
        "files_not_read_in_full": sorted({p for each in outcomes for p in each.paths} - set(files)),
        **check_faults([(each.status, each.check_ids) for each in outcomes], checks),
        "outcomes_without_evidence": [
            _name(each)
            for each in outcomes
            if each.status != "unverified"
            and not (each.evidence_seqs or each.check_ids or each.paths)
        ],
        "evidence_of_the_wrong_kind": []
        if kind == ReviewKind.PLAN
        else _unproved(satisfied, wanted, read, checks, files),
        "explicit_requirements_not_satisfied": [
            _name(each) for each in outcomes if verdict == Verdict.PASS and each.blocks_a_pass
        ],
    }
    refuse_if_any(
        "decision_invalid",
        "The decision was not recorded.",
        "Read what you cite, and give the receipts of your reads and one outcome for each "
        "criterion. An explicit requirement that is failed or unverified forbids a pass.",
        **faults,
    )


def check_faults(
    cited: Sequence[tuple[str, Sequence[int]]], checks: Mapping[int, bool | None]
) -> dict[str, Sequence[object]]:
    """`cited` has each outcome's status and checks."""
    support = {number for status, numbers in cited if status == "satisfied" for number in numbers}
    return {
        "unread_or_uncitable_checks": sorted({n for _s, ids in cited for n in ids} - set(checks)),
        "failed_checks_cited_as_support": sorted(n for n in support if checks.get(n) is False),
    }


def _unproved(
    satisfied: Sequence[Outcome],
    wanted: Mapping[str, Criterion],
    read: Mapping[int, Citable],
    checks: Mapping[int, bool | None],
    files: Mapping[str, bool],
) -> list[str]:
    faults = []
    for outcome in satisfied:
        criterion = wanted.get(outcome.criterion_id or "")
        kind = criterion["evidence_kind"] if criterion else "text"
        shown: list[Set[Shows]] = [read[seq].shows for seq in outcome.evidence_seqs if seq in read]
        shown += [{Shows.RUNTIME if checks.get(n) else Shows.NOTHING} for n in outcome.check_ids]
        shown += [{Shows.IMAGE if files.get(path) else Shows.TEXT} for path in outcome.paths]
        if shown and all(each.isdisjoint(PROVED_BY[kind]) for each in shown):
            faults.append(f"{_name(outcome)} needs {NEEDED[kind]}")
    return faults


def _name(outcome: Outcome) -> str:
    return outcome.criterion_id or outcome.requirement[:80]
