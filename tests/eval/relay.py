"""A reviewer that someone else plays, through files. They see only what its model would be sent."""

import itertools
import json
from pathlib import Path

from tests.support.model_api.model_script import Request, Text
from tests.support.product import wait_until
from tests.support.supervised import orca


class Relay:
    """A request is `N.txt`. Its answer, `N.json`, has a `tool` and `arguments`, or a `text`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._numbers = folder, itertools.count(1)

    def __call__(self, request: Request):
        name = self._folder / f"{next(self._numbers):03}"
        tools = [t for t in request.body["tools"] if t["name"].startswith("mcp__orca__")]
        parts = {
            "SYSTEM": request.body["system"][-1]["text"],
            "TOOLS": "\n".join(map(json.dumps, tools)),
            "PROMPT": "\n\n".join(request.user_texts),
            "RESULTS OF YOUR CALLS SO FAR": "\n\n".join(each.text for each in request.tool_results),
        }
        name.with_suffix(".new").write_text(
            "".join(f"# {n}\n{text}\n\n" for n, text in parts.items())
        )
        name.with_suffix(".new").rename(name.with_suffix(".txt"))
        answer = wait_until(lambda: _read(name.with_suffix(".json")), "the answer", 600)
        if "tool" in answer:
            return orca(request, answer["tool"].removeprefix("mcp__orca__"), **answer["arguments"])
        return Text(answer["text"])


def _read(file: Path) -> dict | None:
    try:
        return json.loads(file.read_text())
    except (OSError, ValueError):  # it is not there yet, or not all of it
        return None
