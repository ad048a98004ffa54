"""The board: work grouped by what it needs. The sidebar takes its marks from the same reading."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import get_language, ngettext
from django.utils.translation import gettext as _

from review_app.models import Entrant, Landing, PullRequest, Race
from review_app.rules.states import CheckState, ReviewState, Verdict
from review_app.web.board.standing import Stage, Standing, and_more, code_list, standing_of
from review_app.web.board.work import Work, read_work
from review_app.web.checks import address_of
from sessions_app.queries.budgets import dollars
from sessions_app.supervision import Call, Mark
from sessions_app.templatetags.shell import age
from sessions_app.web.shell.feed import Overview

REMEMBERED_ROWS = 500
MOST_OTHERS = 3  # pieces of work that a forecast names
MOST_IDLE_CHATS = 8  # of those in a checkout; the sidebar has the rest
TONES = {"needs_input": "warn", "clash": "warn", "error": "bad", "ready": "ok", "landed": "dim"}
IN_ORDER_OF_ARRIVAL = (Stage.NEEDS_YOU, Stage.WORKING, Stage.READY)  # so that rows stay put


class Chip(NamedTuple):
    words: str
    tone: str
    dialog: str = ""


@dataclass(frozen=True)
class Entry:
    work: Work
    standing: Standing


class Board:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview
        self.entries = sorted((Entry(w, standing_of(w)) for w in read_work(overview)), key=_place)

    @cached_property
    def needs_you(self) -> list[Call]:
        """The sidebar lists them, and every count is of them."""
        calls = [
            Call(row.chat.id, str(row.chat), row.chat.get_absolute_url(), row.mark, row.label)
            for row in self._overview.rows
            if row.needs_you
        ]
        return calls + [
            Call(e.work.id, e.work.title, _address(e.work), e.standing.dot, e.standing.label)
            for e in self.entries
            if e.standing.stage == Stage.NEEDS_YOU and e.work.operated and not e.work.calling
        ]

    @cached_property
    def marks(self) -> dict[UUID, Mark]:
        return {e.work.id: _mark(e.work, e.standing) for e in self.entries if not e.work.in_place}

    @property
    def removable(self) -> list[Work]:
        """All that has landed, and has had nothing happen to it since."""
        at_rest = (
            e.work for e in self.entries if e.standing.stage in (Stage.LANDED, Stage.ARCHIVED)
        )
        return [work for work in at_rest if work.has_landed and work.operated]

    def draw(self) -> str:
        access, day_ago = self._overview.access, timezone.now() - timedelta(days=1)
        landed = Landing.objects.filter(state=Landing.State.LANDED, ended_at__gt=day_ago)
        merged = PullRequest.objects.filter(merged_at__gt=day_ago)
        lately = access.limit(landed, "worktree__repository").count()
        lately += access.limit(merged, "worktree__repository").count()
        racing = Entrant.objects.filter(chat__archived_at=None, chat__worktree__state="ready")
        races = Race.objects.filter(is_settled=False, id__in=racing.values("race"))
        races = access.limit(races, "repository")
        context = {
            "groups": self._groups(),
            "races": races.defer("summary").order_by("created_at"),
            "landed_lately": lately,
            "may_clean_up": bool(self.removable),
        }
        return render_to_string("board/groups.html", context)

    def _groups(self) -> list[dict[str, Any]]:
        named, groups = len(self._overview.places) > 1, []
        for stage, title in self._titles().items():
            entries = [each for each in self.entries if each.standing.stage == stage]
            if stage == Stage.IDLE:
                read = [e for e in entries if e.work.in_place and e.standing.dot == "idle"]
                entries = [each for each in entries if each not in read[MOST_IDLE_CHATS:]]
            calls = self.needs_you if stage == Stage.NEEDS_YOU else []
            group = {"stage": stage.value, "title": title, "count": len(calls or entries)}
            group_rows = [_row(each.work, each.standing, named) for each in entries]
            ticks = any(each.work.operated for each in entries)
            groups.append({**group, "rows": group_rows, "ticks": ticks})
        return groups

    def _titles(self) -> dict[Stage, str]:
        queued = (e.work.landing for e in self.entries if e.standing.stage == Stage.LANDING)
        bases = {landing.base for landing in queued if landing}
        return {
            Stage.NEEDS_YOU: _("Needs you") if self.needs_you else _("Needs an operator"),
            Stage.WORKING: _("Working"),
            Stage.READY: _("Ready"),
            Stage.LANDING: _("Landing on %s") % bases.pop() if len(bases) == 1 else _("Landing"),
            Stage.LANDED: _("Landed"),
            Stage.IDLE: _("Nothing to land"),
            Stage.ARCHIVED: _("Archived"),
        }


def _place(entry: Entry) -> tuple[int, float]:
    work, stage = entry.work, entry.standing.stage
    if stage in IN_ORDER_OF_ARRIVAL:
        order = work.worktree.created_at.timestamp()
    elif work.landing:
        order = work.landing.created_at.timestamp()
    else:
        order = -work.last_activity_at.timestamp()
    return list(Stage).index(stage), order


def _mark(work: Work, standing: Standing) -> Mark:
    if work.worktree.is_gone:  # the cause of whatever else is wrong with it
        return Mark("error", _("missing"), "bad")
    tone = "accent" if standing.stage == Stage.LANDING else TONES.get(standing.dot, "dim")
    return Mark(standing.dot, standing.label, tone)


def _address(work: Work) -> str:
    return (
        reverse("chat", args=[work.chat_id]) if work.chat_id else f"/?worktree={work.worktree.id}"
    )


def _row(work: Work, standing: Standing, named: bool) -> str:
    worktree, pull, count = work.worktree, work.pull_request, len(work.chats)
    chats = ngettext("%d chat", "%d chats", count) % count if count > 1 else ""
    if (n := work.calling) > 1:
        chats = ngettext("%(n)d chat needs you", "%(n)d chats need you", n) % {"n": n}
    about = [
        standing.note,
        work.repository.name if named else "",
        _("in %s") % worktree if work.in_place else "",
        _("pull request %s") % pull if pull and pull.is_open else "",
        chats,
    ]
    if not (work.in_place or standing.approves or any(about)):
        about.append(str(worktree) if work.title != str(worktree) else "")
    lands = work.has_changes and not (work.landing or worktree.is_gone)
    has_lines = not work.in_place and (worktree.lines_added or worktree.lines_removed)
    agents = work.agents
    facts = {
        "id": f"work-{work.id}",
        "tick": f"{'chat' if work.in_place else 'worktree'}={work.id}" if work.operated else "",
        "base": work.outlook.base if work.outlook and lands and _lands_here(work) else "",
        "title": work.title,
        "href": _address(work),
        "unread": bool(work.live and work.live.chat.unread),
        "dot": standing.dot,
        "approves": standing.approves,
        "note": format_html_join(" · ", "{}", ((part,) for part in about if part)),
        "since": standing.since.isoformat() if standing.since else "",
        "forecasts": tuple(_forecasts(work, standing)),
        "agent": _("%d agents") % len(agents) if len(agents) > 1 else "".join(agents),
        "added": str(worktree.lines_added) if has_lines else "",
        "removed": str(worktree.lines_removed),
        "chips": tuple(_chips(work)),
        "pull_chips": _of_pull("chips", work),
        "pull_button": _of_pull("action", work) if work.operated and not standing.buttons else "",
        "cost": dollars(work.cost_usd) + "+" * work.is_unpriced if work.cost_usd else "",
        "age": age(work.last_activity_at),
        "buttons": tuple(b for b in standing.buttons if work.operated or b.href),
    }
    return _drawn(get_language(), **facts)


@lru_cache(REMEMBERED_ROWS)
def _drawn(_language: str, **facts: object) -> str:
    """The whole board is drawn at each change, which leaves most rows as they were."""
    return render_to_string("board/row.html", facts)


def _of_pull(part: str, work: Work) -> str:
    pull = work.pull_request
    return (
        render_to_string(f"pulls/{part}.html", {"pull_request": pull, "opens": True})
        if pull
        else ""
    )


def _lands_here(work: Work) -> bool:
    return work.repository.lands_by == "local"


def _forecasts(work: Work, standing: Standing) -> list[str]:
    lines: list[str] = []
    if standing.stage == Stage.ARCHIVED:
        return lines
    if work.outlook and work.conflicts and not (work.landing and work.landing.conflicts):
        words = _("Conflicts with {base} in {files}")
        lines.append(format_html(words, base=work.outlook.base, files=code_list(work.conflicts)))
    if work.overlaps:
        titles = ((other.title,) for other, _files in work.overlaps[:MOST_OTHERS])
        others = and_more(format_html_join(", ", "“{}”", titles), len(work.overlaps) - MOST_OTHERS)
        files = sorted({path for _other, paths in work.overlaps for path in paths})
        words = _("Would conflict with {others} in {files}")
        lines.append(format_html(words, others=others, files=code_list(files)))
    return lines


def _chips(work: Work) -> list[Chip]:
    if work.landing and work.landing.state == Landing.State.CHECKING:
        return [Chip(_("Checking"), "accent")]
    if work.landing and work.landing.state == Landing.State.WITH_AGENT:
        return [Chip(_("With its agent"), "accent")]
    if work.has_landed:
        return []
    return [chip for chip in (_check_chip(work), _review_chip(work)) if chip]


def _check_chip(work: Work) -> Chip | None:
    if not (check := work.check):
        unchecked = work.has_changes and work.repository.check_command
        return Chip(_("Not checked"), "dim") if unchecked else None
    if check.unfinished:
        words, tone = _("Checking"), "accent"
    elif check.state == CheckState.BROKEN:
        words, tone = _("Check could not run"), "warn"
    elif check.is_outdated:
        words, tone = _("Check outdated"), "dim"
    else:
        words, tone = (_("✓ Check"), "ok") if check.succeeded else (_("✕ Check failed"), "bad")
    return Chip(words, tone, address_of(check))


def _review_chip(work: Work) -> Chip | None:
    if not (review := work.review) or review.skipped:
        return None
    if review.is_open:
        return Chip(_("In review"), "accent")
    if review.state == ReviewState.FAILED:
        return Chip(_("Review could not finish"), "warn")
    if work.review_is_outdated:
        return Chip(_("Review outdated"), "dim")
    return (
        Chip(_("✓ Review"), "ok") if review.verdict == Verdict.PASS else Chip(_("Revise"), "warn")
    )
