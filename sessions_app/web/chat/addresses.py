"""Finding the web addresses in an agent's text."""

import re

from linkify_it import LinkifyIt
from linkify_it.main import Match

# Up to a space, a full-width punctuation mark, or the end of bold text.
ADDRESS = re.compile(r"(?:(?!\*\*)[^\s\u3001\u3002\u3008-\u3011\uff01-\uff0f\uff1a-\uff1f]){,8000}")
LONGEST_SEARCHED = 4000  # characters of a paragraph, for the few that the parser does not come upon


class Addresses(LinkifyIt):  # type: ignore[misc]
    def __init__(self) -> None:
        # Or "setup.py" and "README.md" would be links to Paraguay and Moldova.
        super().__init__(options={"fuzzy_link": False, "fuzzy_email": False})

    def match_at_start(self, text: str) -> Match | None:
        address = ADDRESS.match(text)
        return super().match_at_start(address[0] if address else text)

    def pretest(self, text: str) -> bool:
        return len(text) <= LONGEST_SEARCHED and ("://" in text or "mailto:" in text)
