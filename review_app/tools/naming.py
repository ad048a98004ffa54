"""The commands that an agent names as its proof, for Orca to run on the final files."""

import re
from collections.abc import Sequence

from review_app.controller.proving import without_a_command
from review_app.evidence import events
from review_app.models import Task
from review_app.rules.errors import refuse_if_any
from review_app.rules.plan import Criterion
from review_app.rules.scope import NamedCommand
from sessions_app.models import Item
from sessions_app.processes.scripts import may_hide_a_failure, parts_of_command

MOST_COMMANDS, LATEST_RUNS = 20, 500
CHANGE_OF_FOLDER = re.compile(r"\Acd [\w./-]+ && ")


def note(task: Task, given: Sequence[NamedCommand], judged: Sequence[Criterion]) -> None:
    """They take the place of any that were named for the same criteria before."""
    ids, commands = {each["criterion_id"] for each in given}, sorted({e["command"] for e in given})
    task.named_commands = [
        *(e for e in task.named_commands if e["criterion_id"] not in ids),
        *given,
    ]
    different = {each["command"] for each in task.named_commands}
    # Orca asks nobody before it runs one, so it repeats only what the agent was allowed to run.
    allowed = _commands_run(task) if given else set()
    refuse_if_any(
        "commands_invalid",
        "Nothing was submitted.",
        "For each runtime criterion, run a command that fails if the criterion does not hold. "
        "Then call this again with that command in `commands`, exactly as you ran it.",
        runtime_criteria_without_a_command=without_a_command(task, judged),
        unknown_criteria=sorted(ids - {criterion["id"] for criterion in task.criteria}),
        commands_that_you_have_not_run_with_success=[
            each for each in commands if allowed.isdisjoint([each, CHANGE_OF_FOLDER.sub("", each)])
        ],
        commands_that_cannot_fail=[c for c in commands if may_hide_a_failure(c, run_strictly=True)],
        more_different_commands_than=[MOST_COMMANDS] if len(different) > MOST_COMMANDS else [],
    )


def _commands_run(task: Task) -> set[str]:
    # Codex's searches are commands. Another agent's are patterns, which were never run.
    tools = ["command", "search"] if task.chat.profile.protocol.name == "codex" else ["command"]
    calls = events.journal(task.chat).filter(seq__gte=task.first_seq, state=Item.State.DONE)
    ran = calls.filter(kind=Item.Kind.TOOL, data__tool__in=tools).reverse()[:LATEST_RUNS]
    succeeded = (call.data.get("subject", "") for call in ran if not call.data.get("exit_code"))
    return {part for command in succeeded for part in parts_of_command(command)}
