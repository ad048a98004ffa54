"""A run of reasoning and tool calls, arranged to be read at a glance."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from sessions_app.models import Item, Request


@dataclass
class Step:
    item: Item
    children: list["Step"] = field(default_factory=list)  # a subagent's own steps
    approval: Request | None = None

    @property
    def state(self) -> str:
        """The item's state, or what its approval says instead: "asking" or "denied"."""
        if self.approval and self.approval.state == Request.State.OPEN:
            return "asking"
        if self.approval and self.approval.decision == "deny":
            return "denied"
        return self.item.state


@dataclass(frozen=True)
class Fold:
    steps: list[Step]
    cards: list[Item]  # approvals that wait, which are drawn outside the fold
    unanswered: list[Request]  # those that the agent stopped waiting for
    notes: list[str]  # what the user said to do instead, which is drawn outside too
    summary: str
    active: bool
    states: Counter[str]
    seconds: float

    @property
    def only_reasoning(self) -> bool:
        return all(step.item.kind == Item.Kind.REASONING for step in self.steps)


def fold_of(items: list[Item], *, growing: bool) -> Fold:
    steps: dict[int | None, Step] = {}
    top: list[Step] = []
    cards = []
    for item in items:
        parent = steps.get(item.parent_id)
        if item.kind != Item.Kind.REQUEST:
            steps[item.id] = Step(item)
            (parent.children if parent else top).append(steps[item.id])
        elif parent:
            parent.approval = item.request
            if parent.state == "asking":
                cards.append(item)
    approvals = [step.approval for step in steps.values() if step.approval]
    active = growing or any(item.state == Item.State.OPEN for item in items)
    return Fold(
        steps=top,
        cards=cards,
        unanswered=[each for each in approvals if each.state == Request.State.INTERRUPTED],
        notes=[each.note for each in approvals if each.note],
        summary=_summary(top),
        active=active,
        states=Counter(step.state for step in steps.values()),
        seconds=(max(item.updated_at for item in items) - items[0].created_at).total_seconds(),
    )


def _summary(steps: list[Step]) -> str:
    """Only what really happened: a command that failed did run, but a failed edit did not."""
    calls = [step for step in steps if step.item.kind == Item.Kind.TOOL]
    happened = [
        step.item.data
        for step in calls
        if step.state == Item.State.DONE
        or (step.state == Item.State.FAILED and step.item.data.get("exit_code"))
    ]
    counts = Counter(call["tool"] for call in happened)
    for kind in counts.keys() & {"read", "edit"}:
        counts[kind] = len({call["subject"] for call in happened if call["tool"] == kind})
    if summary := ", ".join(_phrase(kind, count) % {"n": count} for kind, count in counts.items()):
        return summary[:1].upper() + summary[1:]
    if calls:
        return ngettext("%(n)d tool call", "%(n)d tool calls", len(calls)) % {"n": len(calls)}
    return _("Subagent") if steps[0].item.parent_id else _("Reasoning")


def _phrase(kind: str, n: int) -> str:
    match kind:
        case "read":
            return ngettext("read %(n)d file", "read %(n)d files", n)
        case "edit":
            return ngettext("edited %(n)d file", "edited %(n)d files", n)
        case "command":
            return ngettext("ran %(n)d command", "ran %(n)d commands", n)
        case "search":
            return ngettext("ran %(n)d search", "ran %(n)d searches", n)
        case "fetch":
            return ngettext("fetched %(n)d page", "fetched %(n)d pages", n)
        case "agent":
            return ngettext("used %(n)d subagent", "used %(n)d subagents", n)
        case "orca":
            return ngettext("made %(n)d call to Orca", "made %(n)d calls to Orca", n)
        case "todo":
            return _("updated the to-do list")
        case _:
            return ngettext("used %(n)d tool", "used %(n)d tools", n)
