"""What Claude's own slash commands print. Most of it is meant for a terminal, not for Markdown."""

import re

from orca_web.platform.text import fenced, without_escapes

MARKDOWN = re.compile(r"^(#{1,6} |```|\|.*\|$|[-*] |\d+\. )|\*\*\w", re.MULTILINE)
LAID_OUT = re.compile(r"^ |\S {2,}\S", re.MULTILINE)  # in columns, or indented


def as_markdown(printed: str) -> str:
    text = without_escapes(printed).strip("\n").rstrip()
    if "\n" not in text:
        return text.strip()
    if MARKDOWN.search(text):
        return text
    return fenced(text) if LAID_OUT.search(text) else re.sub(r"(?<=.)\n(?=.)", "  \n", text)
