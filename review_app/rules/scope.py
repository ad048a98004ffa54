"""What a review judges, and under what authority. Neither changes once its reviewer has begun."""

from typing import NotRequired

from typing_extensions import TypedDict

from review_app.rules.plan import Criterion, Node


class NamedCommand(TypedDict):
    criterion_id: str
    command: str


class Scope(TypedDict):
    task_id: str | None
    epoch: int
    requirements_version: int
    plan_version: int
    node_id: str | None
    attempt: int | None
    objective: str
    criteria: list[Criterion]  # those that apply
    nodes: list[Node]
    report: str
    commands: NotRequired[list[NamedCommand]]  # that the agent has named, for these criteria
    changes_tests: NotRequired[list[str]]  # the files that its plan names
    bound: list[int]  # the user's messages that the task rests on
    task_from: int
    attempt_from: int
    changes_from: int
    # Empty until the review begins, which is when the turn that asked for it is over.
    cutoff: int
    cut_at: str


class Pinned(TypedDict):
    """The files that a review judges."""

    tree: str
    base: str  # the commit that its changes are counted from
    unheld: list[str]  # nested repositories and large files, which a tree cannot hold
    unheld_stamp: str  # changes when they do


class SuiteChange(TypedDict):
    path: str
    status: str
    before_the_task: bool  # it differed from the base's then already
    blob: str
    hunks: str
    cut: bool


class Survey(TypedDict, total=False):
    """What Orca found by comparing the files with earlier ones. Empty without a snapshot."""

    since: str  # the tree when the attempt or the task began
    files: list[str]  # a line for each that has changed since
    unlisted: int
    hunks: list[tuple[str, str]]  # by path, each whole, as far as the budget goes
    base: str  # a tree, without the work
    # For each time, trees to try in turn, with the work's code and the tests as they were then.
    old_tests: list[list[str]]
    unknown_tests: list[list[str]]  # the same, for a time when no file was named like a test
    new_tests: str  # a tree, with the base's code and the work's tests
    suite_changes: list[SuiteChange]  # that no user has approved
    approved_changes: dict[str, str]  # each one's blob, by path


class Permit(TypedDict):
    running: bool
    requirements_version: int
    plan_version: int
    approved: bool
