"""An independent review: it says what it will check, checks it, and only then hears the agent."""

from collections.abc import Collection, Mapping, Sequence

from typing_extensions import TypedDict

from review_app.rules.decisions import check_faults
from review_app.rules.errors import refuse_if_any
from review_app.rules.plan import Criterion, repeated

MOST_PLANNED = 100
MEND = "Mend these, and call it again."
PROBES = ".orca-probes"  # the folder of a reviewer's own scripts, in each copy
METHOD_FOR = {"runtime": "run", "visual": "visual"}
CAPABILITY_FOR = {"text": "read", **METHOD_FOR}


class Planned(TypedDict):
    id: str
    criterion_id: str | None
    source: str
    basis: str
    fact: str
    method: str
    expected: str
    coverage: str


class Finding(TypedDict):
    id: str
    status: str
    paths: list[str]
    check_ids: list[int]


def check_plan(planned: Sequence[Planned], criteria: Sequence[Criterion]) -> None:
    """Of the whole plan, with what is being added to it."""
    methods: dict[str | None, set[str]] = {}
    for each in planned:
        methods.setdefault(each["criterion_id"], set()).add(each["method"])
    wanted = {criterion["id"]: METHOD_FOR.get(criterion["evidence_kind"]) for criterion in criteria}
    refuse_if_any(
        "plan_invalid",
        "The checks were not added.",
        MEND,
        duplicate_ids=repeated(each["id"] for each in planned),
        unknown_criteria=sorted(filter(None, set(methods) - set(wanted))),
        uncovered_criteria=[each for each in wanted if each not in methods],
        criteria_that_need_another_method=[
            f"{each} needs {method}"
            for each, method in wanted.items()
            if method and each in methods and method not in methods[each]
        ],
        too_many=[MOST_PLANNED] if len(planned) > MOST_PLANNED else [],
    )


def check_findings(
    findings: Sequence[Finding],
    unobserved: Sequence[Planned],
    files: Mapping[str, bool],
    checks: Mapping[int, bool | None],
) -> None:
    """`files` says of each that was read in full whether as an image; `checks`, if it succeeded."""
    methods = {each["id"]: each["method"] for each in unobserved}
    given = [each["id"] for each in findings]
    satisfied = [each for each in findings if each["status"] == "satisfied"]

    def is_unproved(finding: Finding) -> bool:
        if methods.get(finding["id"]) == "run":
            return all(checks.get(n, False) is None for n in finding["check_ids"])
        return methods.get(finding["id"]) == "visual" and not any(map(files.get, finding["paths"]))

    refuse_if_any(
        "observations_invalid",
        "Nothing was recorded. Give one finding for each check that lacks one, and the receipts.",
        MEND,
        missing_ids=[each for each in methods if each not in given],
        unknown_or_frozen_ids=sorted(set(given) - set(methods)),
        duplicate_ids=repeated(given),
        files_not_read_in_full=sorted({p for each in findings for p in each["paths"]} - set(files)),
        **check_faults([(each["status"], each["check_ids"]) for each in findings], checks),
        findings_without_evidence=[
            each["id"]
            for each in findings
            if each["status"] != "unverified" and not (each["paths"] or each["check_ids"])
        ],
        not_checked_by_the_planned_method=[each["id"] for each in satisfied if is_unproved(each)],
    )


def capabilities_needed(criteria: Sequence[Criterion], stated: Collection[str]) -> list[str]:
    return sorted({"read", *stated, *(CAPABILITY_FOR[each["evidence_kind"]] for each in criteria)})
