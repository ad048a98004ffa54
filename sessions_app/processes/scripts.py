"""Running a user's shell command so that it fails if any of its steps does.

`sh -e` is not enough. It passes over a failure before `&&` or `|`, and one after `!`.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

PRELUDE = (
    "set -e -o pipefail; shopt -s inherit_errexit 2>/dev/null || :; "
    # As a command of its own, this gives `-e` a status that it had passed over.
    "orca_status() { return $?; }; "
    # It never ends but by a broken pipe.
    'yes() { command yes "$@" || :; }; '
)
SEQUENCES = {
    *("program", "compound_statement", "subshell", "command_substitution", "do_group"),
    *("if_statement", "elif_clause", "else_clause", "case_item"),
}
STEPS = {"list", "negated_command", "redirected_statement", "pipeline"}
FAILS = re.compile(r"\b(?:exit(?! +0)|false)\b")
INNER_SHELL = re.compile(r"""(?:\S*/)?(?:ba|da|z)?sh +-l?c +(['"])(.*)\1""", re.DOTALL)


def strict(command: str) -> list[str]:
    """The arguments to run."""
    source = command.encode()
    steps = _steps_that_hide_a_failure(_parsed(command))
    ends = sorted({place for step in steps for place in _places_to_check(step)})
    pieces = [source[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    script = PRELUDE + b"\norca_status ".join(pieces).decode()
    return [shutil.which("bash") or "/bin/bash", "-c", script]


def may_hide_a_failure(command: str, *, run_strictly: bool = False) -> bool:
    """Whether it can end with status 0 though a step of it has failed."""
    root = _parsed(command)
    statements = [each for each in root.named_children if each.type != "comment"]
    stops = run_strictly or re.search(r"\bset -\w*e", command)
    if (len(statements) > 1 and not stops) or re.search(r"\bset \+[eo]", command):
        return True
    if root.children and root.children[-1].type == "&":
        return True
    for node in _all_within(root):
        if node.type == "||" and not FAILS.search(_text(node.next_sibling)):
            return True
        if node.type == "pipeline" and not (run_strictly or "pipefail" in command):
            return True
        inner = INNER_SHELL.fullmatch(_text(node)) if node.type == "command" else None
        if inner and may_hide_a_failure(inner[2]):
            return True
    return False


def parts_of_command(command: str) -> set[str]:
    """It, and each command or pipeline in it."""
    whole = {"command", *STEPS}
    return {command.strip(), *(_text(n) for n in _all_within(_parsed(command)) if n.type in whole)}


def _parsed(command: str) -> Node:
    import tree_sitter_bash  # late: they take memory, and only a check needs them
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(command.encode()).root_node


def _text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def _all_within(root: Node) -> Iterator[Node]:
    waiting = [root]  # not by recursion, since an agent chooses the depth
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children


def _places_to_check(step: Node) -> list[int]:
    """Its end, and before each `&&`, or `-e` would be off inside a loop or function there."""
    parts = list(_parts_of(step))
    if any(part.type in ("||", "heredoc_redirect") for part in parts):
        return [step.end_byte]
    return [*(part.start_byte for part in parts if part.type == "&&"), step.end_byte]


def _parts_of(step: Node) -> Iterator[Node]:
    for child in step.children:
        yield from _parts_of(child) if child.type in STEPS else [child]


def _steps_that_hide_a_failure(node: Node) -> Iterator[Node]:
    for child in node.children:
        text = child.text or b""
        is_step = node.type in SEQUENCES and child.type in STEPS and not child.has_error
        in_background = child.next_sibling and child.next_sibling.type == "&"
        if is_step and not in_background and (b"&&" in text or text.startswith(b"!")):
            yield child
        yield from _steps_that_hide_a_failure(child)
