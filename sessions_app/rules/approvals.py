"""What a repository can remember of an approval. A rule fits a call only if the two are equal."""

import re
from dataclasses import dataclass
from enum import StrEnum

from orca_web.platform.english import _

# An edit to one of these changes what runs unasked, so it is never an ordinary edit.
SETTINGS = frozenset(
    {".git", ".mcp.json", ".agents", ".claude", ".codex", ".gemini", ".qwen"}
    | {".opencode", "opencode.json", "opencode.jsonc"}
)
# An agent's own program changes its settings too, as with `claude mcp add`.
ABOUT_SETTINGS = SETTINGS | {".claude.json", "claude", "codex", "gemini", "qwen", "opencode"}
LONGEST_SUBJECT, MOST_RULES = 500, 500


class RuleKind(StrEnum):
    COMMAND = "command"  # one command line, to the letter
    EDITS = "edits"  # the ordinary ones, within the chat's worktree
    FETCH = "fetch"  # from one host
    TOOL = "tool"  # every use of one tool of an MCP server


@dataclass(frozen=True)
class Rule:
    kind: RuleKind
    subject: str = ""

    @property
    def fault(self) -> str:
        """Why it cannot be remembered, if it cannot."""
        subject = self.subject
        if self.kind == RuleKind.EDITS:
            return _("A rule for edits takes no subject.") if subject else ""
        if not (subject.strip() and subject.isprintable() and len(subject) <= LONGEST_SUBJECT):
            return _("A rule is one line of up to %(most)s characters.") % {"most": LONGEST_SUBJECT}
        if self.kind == RuleKind.FETCH:
            is_host = re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)*", subject)
            return "" if is_host else _("Give a host's name alone, such as docs.python.org.")
        if self.kind == RuleKind.TOOL:
            is_tool = re.fullmatch(r"mcp__[\w-]+__[\w.-]+", subject)
            return "" if is_tool else _("Give the tool's whole name, such as mcp__tracker__search.")
        names = re.split(r"[^\w.-]+", re.sub(r"[\"'\\]", "", subject.lower()))
        if named := ABOUT_SETTINGS.intersection(names):
            return _(
                "A command that names %(named)s may change what runs unasked, so it must ask."
            ) % {"named": min(named)}
        return ""
