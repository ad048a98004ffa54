"""Running a user's shell command so that it fails if any of its steps does.

`sh -e` is not enough. It passes over a failure before `&&` or `|`, and one after `!`.
"""

import shutil
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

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


def strict(command: str) -> list[str]:
    """The arguments to run."""
    source = command.encode()
    tree = Parser(Language(tree_sitter_bash.language())).parse(source)
    steps = _steps_that_hide_a_failure(tree.root_node)
    ends = sorted({place for step in steps for place in _places_to_check(step)})
    pieces = [source[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    script = PRELUDE + b"\norca_status ".join(pieces).decode()
    return [shutil.which("bash") or "/bin/bash", "-c", script]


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
