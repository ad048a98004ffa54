"""What one piece of work needs now, in words, and the buttons that see to it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from django.template.defaultfilters import truncatechars
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from orca_web.platform.translating import translated
from review_app import wording
from review_app.models import Landing
from review_app.rules.landings import MOST_ROUNDS, Obstacle
from review_app.rules.states import NodeState, Pause, Phase, ReviewState, Verdict
from review_app.web.board.work import Work
from review_app.web.checks import address_of
from sessions_app.models import Chat, Repository, Request, Stoppage, Worktree
from sessions_app.queries.serializers import shown_state
from sessions_app.rules.messages import MessageState
from sessions_app.rules.status import Status, Supervision
from sessions_app.web.shell.feed import Row

LONGEST_APPROVAL = 240  # characters
LONGEST_NOTE = 160
MOST_NAMED = 4
PLAIN_TOOLS = ("command", "fetch", "read", "search")  # their subject is all that there is to them


class Stage(StrEnum):
    NEEDS_YOU = "needs_you"
    WORKING = "working"
    READY = "ready"
    LANDING = "landing"
    LANDED = "landed"
    IDLE = "idle"  # nothing to do, and nothing to land
    ARCHIVED = "archived"


@dataclass(frozen=True)
class Button:
    """It opens a dialog, posts a body, or leads to a page."""

    name: str  # with its row's id, it names the one thing that a press acts on
    words: str
    dialog: str = ""
    post: str = ""
    body: str = "{}"
    href: str = ""
    primary: bool = False


@dataclass(frozen=True)
class Standing:
    stage: Stage
    dot: str
    label: str  # a word or two, for the sidebar
    note: str = ""
    buttons: tuple[Button, ...] = ()
    approves: str = ""  # all that its Allow button allows
    since: datetime | None = None


def standing_of(work: Work) -> Standing:
    live = work.live
    if live and live.mark in (Status.NEEDS_INPUT, Status.ERROR):
        return _of_waiting_chat(work, live)
    if work.landing:
        return _of_landing(work.landing, work.repository)
    if work.is_archived:
        return Standing(Stage.ARCHIVED, "idle", "", _("Landed") if work.has_landed else "")
    return _at_work(work) or _at_rest(work)


def code_list(names: list[str]) -> SafeString:
    shown = format_html_join(", ", "<code>{}</code>", ((name,) for name in names[:MOST_NAMED]))
    return and_more(shown, len(names) - MOST_NAMED)


def and_more(shown: SafeString, rest: int) -> SafeString:
    return format_html(_("{names} and {n} more"), names=shown, n=rest) if rest > 0 else shown


def _of_waiting_chat(work: Work, live: Row) -> Standing:
    chat, request, task = live.chat, work.request, work.task
    page, words = chat.get_absolute_url(), _("Open")
    if live.mark == Status.ERROR and chat.stoppage and not chat.stoppage.renewable:
        return _of_stoppage(chat.stoppage, live)
    if live.mark == Status.ERROR:
        problem = shown_state(chat)[1]
        note = problem.message if problem else work.worktree.error or _why_unsent(chat)
        note = note or live.label.capitalize()
    elif request and work.only_staff_answer:
        note = _("Only staff can answer it, since its agent is outside the sandbox")
    elif request and _is_shown_whole(request):
        return _of_approval(request, live)
    elif request:
        note, words = _about_request(request)  # the agent's words, which are never translated
        button = Button("open", words, href=f"{page}?at={request.item.seq}")
        note = truncatechars(note, LONGEST_NOTE)
        return Standing(Stage.NEEDS_YOU, live.mark, live.label, note, (button,))
    elif task and task.pause_reason:
        unsent = _why_unsent(chat) if task.pause_reason == Pause.AGENT_FAILED else ""
        note = unsent or translated(wording.pause(task.pause_reason))
        if task.pause_reason == Pause.TESTS_CHANGED:
            button = Button("open", _("See the change"), href=page)
            return Standing(Stage.NEEDS_YOU, live.mark, _("changed tests"), note, (button,))
    elif chat.supervision == Supervision.APPROVAL:
        note, words = _("Its plan is ready for you to approve"), _("See the plan")
    else:
        note = _("Its review is waiting for you")
    button = Button("open", words, href=page)
    return Standing(Stage.NEEDS_YOU, live.mark, live.label, _short(note), (button,))


def _why_unsent(chat: Chat) -> str:
    last = chat.messages.order_by("-number").values_list("state", "cause").first()
    return last[1] if last and last[0] == MessageState.REJECTED else ""


def _of_stoppage(stoppage: Stoppage, live: Row) -> Standing:
    go_on, note = reverse("api:go_on", args=[live.chat.id]), _short(stoppage.item.text)
    words = _("Go on at the reset") if stoppage.resets_at else _("Go on in an hour")
    button = Button(f"go-on-{stoppage.pk}", _("Go on") if stoppage.has_reset else words, post=go_on)
    return Standing(Stage.NEEDS_YOU, live.mark, live.label, note, (button,))


def _is_shown_whole(request: Request) -> bool:
    """A row has room for one plain line. A diff, a script or a warning needs the whole card."""
    data = request.item.data
    if request.kind != "approval" or data.get("tool") not in PLAIN_TOOLS:
        return False
    if any(data.get(name) for name in ("risky", "diff", "arguments", "clipped")):
        return False
    subject = data["subject"]
    fits = len(subject + data["reason"]) <= LONGEST_APPROVAL
    return bool(subject.strip()) and subject.isprintable() and fits


def _of_approval(request: Request, live: Row) -> Standing:
    data, answer = request.item.data, reverse("api:answer_request", args=[request.id])
    wants = _("Wants to run") if data["tool"] == "command" else _("Wants to use %(name)s on") % data
    buttons = (
        Button(
            f"allow-{request.id}", _("Allow"), "", answer, '{"decision": "allow"}', primary=True
        ),
        Button(f"deny-{request.id}", _("Deny"), "", answer, '{"decision": "deny"}'),
    )
    why = translated(data["reason"])
    approves = format_html("{} <code>{}</code>", wants, data["subject"])
    return Standing(Stage.NEEDS_YOU, live.mark, live.label, why, buttons, approves)


def _about_request(request: Request) -> tuple[str, str]:
    if request.kind == "question":
        return request.item.text, _("Answer")
    if request.kind == "plan":
        return _("Its plan is ready for you to approve"), _("See the plan")
    return _("Needs your approval: %s") % request.item.text, _("See the request")


def _of_landing(landing: Landing, repository: Repository) -> Standing:
    dialog = reverse("landing", args=[landing.id])
    cancel = reverse("api:cancel_landing", args=[landing.id])
    take_out = Button(f"cancel-{landing.id}", _("Take out"), post=cancel)
    if landing.state == Landing.State.NEEDS_USER:
        # Its files are still noted after its agent has failed, or has resolved them.
        conflict = _conflict_in(landing) if landing.code == Obstacle.CONFLICT else ""
        note = conflict or _short(landing.reason)
        button = Button("landing", _("Resolve…"), dialog)
        return Standing(Stage.NEEDS_YOU, Status.NEEDS_INPUT, _("not landed"), note, (button,))
    buttons, since = (take_out,), None
    if landing.state == Landing.State.CHECKING:
        note = _("Merging")
        if check := landing.last_check:
            words, since = _("Running <code>{}</code> on the merged files"), check.started_at
            if repository.setup_command:
                words = _("Setting up the merged files, then running <code>{}</code>")
            note = format_html(words, truncatechars(str(check), 60))
        buttons = (Button("landing", _("Output"), dialog),)
    elif landing.state == Landing.State.WITH_AGENT:
        why = _conflict_in(landing) or _short(landing.reason)
        if landing.code == Obstacle.CHECK_FAILED and not landing.conflicts:
            why = _("The check failed on the merged files")
        words = _("{why} · round {n} of {most}")
        note = format_html(words, why=why, n=landing.rounds, most=MOST_ROUNDS)
    else:
        note = _short(landing.reason) or _("Waiting for its turn")
    return Standing(Stage.LANDING, Status.WORKING, _("landing"), note, buttons, since=since)


def _conflict_in(landing: Landing) -> str:
    files = landing.conflicts
    return format_html(_("Conflict in {}"), code_list(files)) if files else ""


def _at_work(work: Work) -> Standing | None:
    live, pull = work.live, work.pull_request
    if work.worktree.state == Worktree.State.CREATING:
        return Standing(Stage.WORKING, "starting", _("creating…"), _("Creating the worktree"))
    if live and (stoppage := live.chat.stoppage) and stoppage.goes_on_at:
        left = format_html(
            '<span data-until="{}"><time></time></span>', stoppage.goes_on_at.isoformat()
        )
        note = format_html(_("At a limit, and goes on by itself in {}"), left)
        return Standing(Stage.WORKING, "idle", live.label, note)
    if live and live.mark in (Status.WORKING, "starting"):
        doing = work.doing[0] if work.doing and live.mark == "starting" else live.label
        parts = [_step(work), _call(work.running) if work.running else doing.capitalize()]
        note = format_html_join(" · ", "{}", ((part,) for part in parts if part))
        return Standing(Stage.WORKING, live.mark, "", note)
    if work.doing:
        return Standing(Stage.WORKING, Status.WORKING, work.doing[0], work.doing[0].capitalize())
    if pull and pull.is_open and pull.is_with_agent:
        return Standing(Stage.WORKING, Status.WORKING, str(pull))
    return None


def _step(work: Work) -> str:
    if not (work.task and work.task.nodes) or work.task.phase == Phase.PLANNING:
        return ""
    nodes = work.task.nodes
    done = sum(node["state"] in (NodeState.PASSED, NodeState.SKIPPED) for node in nodes)
    return _("Step %(n)d of %(all)d") % {"n": min(done + 1, len(nodes)), "all": len(nodes)}


def _call(call: dict[str, Any]) -> str:
    verb = _("Running") if call.get("tool") == "command" else call.get("name", "")
    subject = truncatechars(call.get("subject", ""), 80)
    return format_html("{} <code>{}</code>", verb, subject) if subject else verb


def _at_rest(work: Work) -> Standing:
    worktree, pull = work.worktree, work.pull_request
    if work.has_landed:
        removal = reverse("remove_work", query={"worktree": worktree.id})
        note = _("Landed on %s") % (work.outlook and work.outlook.base)
        buttons = (Button("remove", _("Remove…"), removal),)
        return Standing(Stage.LANDED, "landed", _("landed"), note, buttons)
    if worktree.is_gone:
        return Standing(Stage.IDLE, Status.ERROR, _("missing"), _("Its folder is missing"))
    if pull and pull.needs_user:
        note = _short(pull.why_user_is_needed)
        return Standing(Stage.NEEDS_YOU, Status.NEEDS_INPUT, str(pull), note)
    if not work.has_changes:
        if work.live and work.live.unsent:
            return Standing(Stage.IDLE, "idle", "", _("Its last message was not sent"))
        if work.live and work.live.chat.unread:
            return Standing(Stage.IDLE, "unread", "", _("Finished, and not read yet"))
        return Standing(Stage.IDLE, "idle", "", "" if work.in_place else _("No changes"))
    return _found_wanting(work) or _ready(work)


def _found_wanting(work: Work) -> Standing | None:
    """Its agent has stopped, and the files as they are now have failed."""
    check, review = work.check, work.review
    if check and check.failed and not check.is_outdated:
        fails = format_html(_("<code>{}</code> fails"), truncatechars(str(check), 60))
        button = Button("output", _("Output"), address_of(check))
        return Standing(Stage.NEEDS_YOU, Status.ERROR, _("check failed"), fails, (button,))
    judged = review and review.state == ReviewState.APPLIED and not work.review_is_outdated
    if review and judged and review.verdict != Verdict.PASS and not review.skipped:
        button = Button("open", _("See the review"), href=reverse("chat", args=[review.chat_id]))
        note = _("The review did not pass it")
        return Standing(Stage.NEEDS_YOU, Status.NEEDS_INPUT, _("revise"), note, (button,))
    return None


def _ready(work: Work) -> Standing:
    outlook, pull, note = work.outlook, work.pull_request, ""
    if outlook and (n := outlook.behind) and not outlook.conflicts:
        words = ngettext("%(n)d commit behind %(base)s", "%(n)d commits behind %(base)s", n)
        note = words % {"n": n, "base": outlook.base}
        note = note if work.overlaps else _("%s, with no conflict") % note
    if pull and pull.is_open:
        return Standing(Stage.READY, "ready", str(pull), note)
    if work.repository.lands_by == "local":
        button = Button("land", _("Land…"), reverse("land", query={"worktree": work.id}))
    else:
        button = Button("pull", _("Pull request…"), reverse("pull_request", args=[work.id]))
    if work.conflicts:
        return Standing(Stage.READY, "clash", _("conflict"), note, (button,))
    return Standing(Stage.READY, "ready", _("ready"), note, (button,))


def _short(text: str) -> str:
    return str(truncatechars(translated(text), LONGEST_NOTE))
