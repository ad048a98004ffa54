"""What both sides had after the last exchange. It is kept out of the sandbox's reach."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

Stamp = list[int]


@dataclass
class Record:
    own: str = ""  # the real git folder that all this is about
    branch: str = ""  # a full ref, or "HEAD" if it is detached
    tip: str = ""  # empty before the first commit
    offered: str = ""  # noted before the real branch moves to it, in case we are killed then
    merging: list[str] = field(default_factory=list)
    under_way: str = ""  # what the real git folder may have a note of
    inner_index: Stamp = field(default_factory=list)
    outer_index: Stamp = field(default_factory=list)
    outer_head: list[str] = field(default_factory=list)  # its branch and tip, as of `refs`
    refs: dict[str, Stamp] = field(default_factory=dict)  # by file or folder
    settings: dict[str, Stamp] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)  # commits that are on no real branch
    refused: str = ""  # what was last left out of the index, in words
    trouble: str = ""  # why the last exchange failed
    news: list[str] = field(default_factory=list)  # that the user has yet to be told

    @classmethod
    def read(cls, file: Path) -> "Record":
        try:
            return cls(**json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return cls()

    def write(self, file: Path) -> None:
        replace_file(file, json.dumps(vars(self)))


def replace_file(file: Path, text: str) -> None:
    new = file.with_name(f"{file.name}.new")
    new.write_bytes(os.fsencode(text))
    new.replace(file)
