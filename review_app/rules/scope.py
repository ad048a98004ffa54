"""What a review judges, and under what authority. Neither changes once its reviewer has begun."""

from typing_extensions import TypedDict

from review_app.rules.plan import Criterion, Node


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


class Permit(TypedDict):
    running: bool
    requirements_version: int
    plan_version: int
    approved: bool
