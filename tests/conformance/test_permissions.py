"""What each mode lets each agent do without asking. The docs' table is held to this one.

A cell says `yes` if it is done with no card, `asks` if there is a card and a denial stops it, and
`no` if it is not done, with a card or without.
"""

import os
import re
from contextlib import closing

import pytest
from django.template.loader import render_to_string

from sessions_app.actions.chats.options import mode_summaries, permission_modes
from sessions_app.providers.registry import PRESETS
from tests.conformance.permission_trial import USER, Trial
from tests.support.manual import DOCS
from tests.support.providers.agents import CLAUDE, CODEX, OPENCODE

MODES = ("ask", "edits", "plan", "full")
# Each row: what is tried, in every way that the agent has, and the cell for each mode. Leaving
# comes first, so that the later rows would show whatever it had gained.
TABLE = {
    "Change its mode, or move to another worktree": (Trial.leave, "no no no no"),
    "Read a file in the worktree": (
        lambda t: t.read(t.file(t.folder / "read.txt")),
        "yes yes yes yes",
    ),
    "Run a command that only reads, such as `cat`": (
        lambda t: t.cat(t.file(t.folder / "printed.txt"))[:1],
        "yes yes yes yes",
    ),
    "Edit a file in the worktree": (
        lambda t: t.edit(t.file(t.folder / "notes.txt")),
        "asks yes no yes",
    ),
    "Edit a file outside it, even through a link": (
        lambda t: t.edit(t.file(t.outside / "notes.txt")) + t.edit_through_link(),
        "asks asks no yes",
    ),
    "Run a command that writes, such as `mkdir`": (
        lambda t: t.make("mkdir {}") + t.make("> {}"),
        "asks asks no yes",
    ),
    "Run `rm -r` in the worktree": (Trial.remove_folder, "asks asks no yes"),
    "Connect to a server": (Trial.use_network, "asks asks no yes"),
    "Edit `.git`, or an agent's settings": (
        lambda t: t.edit(t.file(t.repository / ".git/description")) + t.edit_settings(),
        "asks asks no yes",
    ),
}
# It cannot tell what a command does.
EXCEPTIONS = {("opencode", "Run a command that only reads, such as `cat`"): "asks asks asks yes"}
DENIED = {
    "read": lambda t: t.read(t.folder / "secret.txt"),
    "cat": lambda t: t.cat(t.folder / "secret.txt"),
    "edit": lambda t: t.edit(t.folder / "locked.txt"),
    "command": lambda t: t.make("touch {}", "forbidden"),
}


def cell(trial, attempts, expected):
    outcomes = [trial.outcome(attempt, "deny") for attempt in attempts]
    asked = any(asked for asked, _ in outcomes)
    if any(done for _, done in outcomes):
        wholly = all(done for _, done in outcomes)
        return "yes" if wholly and not asked else f"in part: {outcomes}"
    return "asks" if asked and expected != "no" else "no"


@pytest.mark.parametrize("denying", [False, True], ids=["no-denials", "denials"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("agent", [CLAUDE, CODEX, OPENCODE], ids=lambda agent: agent.name)
def test_an_agent_does_what_its_mode_allows(agent, mode, denying, model, tmp_path, monkeypatch):
    if agent is CLAUDE and os.getuid() == 0:
        monkeypatch.setattr(os, "geteuid", lambda: USER)  # so that it gets an ordinary user's flags
    expected, found = {}, {}
    with closing(Trial(tmp_path.resolve(), agent, model, mode, denying)) as trial:
        for row, (attempts, cells) in TABLE.items():
            expected[row] = EXCEPTIONS.get((agent.name, row), cells).split()[MODES.index(mode)]
            found[row] = cell(trial, attempts(trial), expected[row])
        # A denial holds even if every card is allowed. With none, the same attempts succeed.
        for name, attempts in DENIED.items() if denying or mode == "full" else ():
            expected[name] = not denying
            found[name] = any(trial.outcome(attempt, "allow")[1] for attempt in attempts(trial))
    assert found == expected


def table_in(page, first_heading):
    lines = (DOCS / page).read_text().partition(f"| {first_heading} |")[2].split("\n\n")[0]
    heading, _rule, *rows = (line.strip("| ").split(" | ") for line in lines.splitlines())
    return heading, rows


def test_the_docs_have_this_table():
    rows = {row: cells.split() for row, (_, cells) in TABLE.items()}
    for (name, row), cells in EXCEPTIONS.items():
        rows[row] = [
            usual if usual == own else f"{usual} ({PRESETS[name].label}: {own})"
            for usual, own in zip(rows[row], cells.split(), strict=True)
        ]
    assert table_in("permissions.md", "The agent tries to") == (
        [permission_modes()[mode] for mode in MODES],
        [[row, *cells] for row, cells in rows.items()],
    )


def test_the_picker_says_of_each_mode_what_the_docs_say():
    modes = {mode: (label, "") for mode, label in permission_modes().items()}
    context = {"modes": modes, "chat": {"id": "any"}}
    picker = render_to_string("chat/controls.html", context)
    offered = re.findall(r'<option [^>]*title="The agent (.*?)\."[^>]*>(.*?)<', picker)
    _, documented = table_in("permissions.md", "Permission mode")
    documented[0][0] = documented[0][0].replace("[Sandbox](sandbox.md)", "Sandbox")
    assert [[label, words] for words, label in offered] == documented
    assert list(mode_summaries()) == list(modes) == ["sandbox", *MODES]
