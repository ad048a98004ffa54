"""A plan: criteria, and a graph of nodes that meet them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from review_app.rules.errors import ToolError, refuse_if_any
from review_app.rules.states import NodeMove, NodeState

RESOLVED = (NodeState.PASSED, NodeState.SKIPPED)
STARTABLE = NodeMove.START.sources


class Provenance(TypedDict):
    source: str
    reference: str
    source_seq: int | None


class Criterion(TypedDict):
    id: str
    text: str
    evidence_kind: str
    provenance: Provenance


class Node(TypedDict):
    id: str
    title: str
    description: str
    criterion_ids: list[str]
    depends_on: list[str]
    state: str
    attempt: int
    began_at_seq: int | None  # of this attempt
    rework_reasons: list[str]


def nodes_of(criteria: Sequence[Criterion], drafts: Sequence[Mapping[str, Any]]) -> list[Node]:
    """Refuses a plan that is unsound, and names every fault at once."""
    nodes: list[Node] = []
    for draft in drafts:
        previous = [node["id"] for node in nodes[-1:]]
        needed = previous if draft.get("depends_on") is None else draft["depends_on"]
        nodes.append(
            Node(
                id=draft["id"],
                title=draft["title"],
                description=draft["description"],
                criterion_ids=list(dict.fromkeys(draft["criterion_ids"])),
                depends_on=list(dict.fromkeys(needed)),
                state=NodeState.PENDING,
                attempt=1,
                began_at_seq=None,
                rework_reasons=[],
            )
        )
    criterion_ids, node_ids = [c["id"] for c in criteria], [n["id"] for n in nodes]
    assigned = {each for node in nodes for each in node["criterion_ids"]}
    faults = {
        "duplicate_criteria": repeated(criterion_ids),
        "duplicate_nodes": repeated(node_ids),
        "unknown_criteria": sorted(assigned - set(criterion_ids)),
        "unknown_nodes": sorted({each for n in nodes for each in n["depends_on"]} - set(node_ids)),
        "unassigned_criteria": sorted(set(criterion_ids) - assigned),
        "cycle": _cycle(nodes),
    }
    refuse_if_any("plan_invalid", "The plan is unsound.", "Mend it and resubmit.", **faults)
    if not any(criterion["provenance"]["source"] == "user" for criterion in criteria):
        raise ToolError("plan_invalid", "No criterion comes from the user's request.")
    return nodes


def repeated(ids: Iterable[str]) -> list[str]:
    return [each for each, count in Counter(ids).items() if count > 1]


def find(nodes: Sequence[Node], node_id: str) -> Node:
    for node in nodes:
        if node["id"] == node_id:
            return node
    ids = [node["id"] for node in nodes]
    raise ToolError("unknown_node", "The plan has no such node.", field="node_id", valid=ids)


def move(node: Node, how: NodeMove) -> None:
    node["state"] = how.after(node["state"])


def running(nodes: Sequence[Node]) -> Node | None:
    return next((node for node in nodes if node["state"] == NodeState.RUNNING), None)


def unresolved(nodes: Sequence[Node]) -> list[str]:
    return [node["id"] for node in nodes if node["state"] not in RESOLVED]


def ready(nodes: Sequence[Node]) -> list[Node]:
    waited_for = set(unresolved(nodes))
    return [n for n in nodes if n["state"] in STARTABLE and waited_for.isdisjoint(n["depends_on"])]


def with_descendants(nodes: Sequence[Node], roots: Iterable[str]) -> list[Node]:
    reached, depth = set(roots), depths(nodes)
    for node in sorted(nodes, key=lambda node: depth[node["id"]]):
        if not reached.isdisjoint(node["depends_on"]):
            reached.add(node["id"])
    return [node for node in nodes if node["id"] in reached]


def rework(nodes: Sequence[Node], roots: Sequence[str], reason: str, at_seq: int) -> list[Node]:
    affected = with_descendants(nodes, roots)
    for node in affected:
        move(node, NodeMove.REWORK)
        node["began_at_seq"] = at_seq
        node["attempt"] += 1
        if node["id"] in roots:
            node["rework_reasons"].append(reason)
    return affected


def depths(nodes: Sequence[Node]) -> dict[str, int]:
    """How many nodes lie before each, on its longest way from a root."""
    graph = {node["id"]: node["depends_on"] for node in nodes}
    depth: dict[str, int] = {}
    for each in TopologicalSorter(graph).static_order():
        depth[each] = max((depth[needed] + 1 for needed in graph.get(each, ())), default=0)
    return depth


def confirmed(criteria: Sequence[Criterion], nodes: Sequence[Node]) -> set[str]:
    """The criteria whose nodes have all passed. A skipped node confirms nothing."""
    doubted = {c for n in nodes if n["state"] != NodeState.PASSED for c in n["criterion_ids"]}
    return {criterion["id"] for criterion in criteria} - doubted


def _cycle(nodes: Sequence[Node]) -> list[str]:
    try:
        depths(nodes)
    except CycleError as error:
        return list(error.args[1])
    return []
