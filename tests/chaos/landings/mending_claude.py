"""The scripted Claude, as an agent that mends what the merge queue sends back. It runs no git."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import scripted_claude

answer = scripted_claude.take_turn


def keep_both_sides():
    for log in Path("logs").iterdir():
        lines = log.read_text().splitlines(keepends=True)
        write(log, "".join(line for line in lines if line[0] not in "<=>"))


def follow_renames():
    for use in Path("uses").iterdir():
        name = use.read_text().strip()
        if not Path("names", name).exists():
            write(use, f"{name}-new\n")


def write(file, text):
    """In one step, so that no kill leaves half a file."""
    if text != file.read_text():
        draft = Path(scripted_claude.PROJECT, "draft")
        draft.write_text(text)
        draft.replace(file)


def take_turn(prompt):
    stubborn = Path(scripted_claude.PROJECT, "stubborn")
    text = prompt["message"]["content"]
    if text.startswith("Mend nothing"):
        stubborn.touch()
    if "merge queue" in text and not stubborn.exists():
        time.sleep(0.2)
        keep_both_sides()
        follow_renames()
    answer(prompt)


scripted_claude.take_turn = take_turn
scripted_claude.main()
