"""Laying out a plan's nodes, in columns by how many come before them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from review_app.rules.plan import Node, depths

HEIGHT, ROW, GAP = 24, 30, 22  # pixels
LETTER, PADDING, WIDEST = 7, 44, 190


@dataclass(frozen=True)
class Box:
    node: Node
    x: int
    y: int
    width: int


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    edges: list[str]  # as SVG paths
    width: int
    height: int


def lay_out(nodes: Sequence[Node]) -> Graph:
    depth = depths(nodes)
    widths = [0] * (max(depth.values()) + 1)
    for node in nodes:
        letters = len(node["title"]) + (3 if node["attempt"] > 1 else 0)
        column = depth[node["id"]]
        widths[column] = max(widths[column], min(letters * LETTER + PADDING, WIDEST))
    rows: Counter[int] = Counter()
    boxes = {}
    for node in nodes:
        column = depth[node["id"]]
        x = sum(widths[:column]) + GAP * column
        boxes[node["id"]] = Box(node, x, rows[column] * ROW, widths[column])
        rows[column] += 1
    height = max(rows.values()) * ROW - (ROW - HEIGHT)
    pairs = [(boxes[needed], box) for box in boxes.values() for needed in box.node["depends_on"]]
    room = ROW - HEIGHT if any(_skips_a_column(*pair) for pair in pairs) else 0
    width = sum(widths) + GAP * (len(widths) - 1)
    return Graph(list(boxes.values()), [_edge(*pair) for pair in pairs], width, height + room)


def _skips_a_column(source: Box, target: Box) -> bool:
    return target.x - source.x - source.width > GAP


def _edge(source: Box, target: Box) -> str:
    x, y, end = source.x + source.width, source.y + HEIGHT // 2, target.y + HEIGHT // 2
    if not _skips_a_column(source, target):
        return f"M{x} {y}{_bend(end - y)}"
    lane = source.y + (HEIGHT + ROW) // 2  # between two rows, so that it passes behind no node
    return f"M{x} {y}{_bend(lane - y)}H{target.x - GAP}{_bend(end - lane)}"


def _bend(down: int) -> str:
    return f"c{GAP // 2} 0 {GAP // 2} {down} {GAP} {down}"
