"""Watching the primary at work, and giving it its next turn."""

from datetime import timedelta

from django.utils import timezone

from review_app import prompts
from review_app.controller.nodes import start_if_sole
from review_app.controller.pausing import pause
from review_app.controller.reviews import open_review
from review_app.controller.transaction import count, current_phase
from review_app.models import Task
from review_app.rules import plan
from review_app.rules.states import WORKING, Pause, Phase, ReviewKind
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.journal import clear_problem
from sessions_app.models import Attachment, Item, Turn

MOST_TURNS, TURNS_PER_NODE = 20, 10  # automatic ones, since the user last acted on the task


def count_turns(task: Task) -> None:
    ended = task.chat.turns.filter(id__gt=task.seen_turn).exclude(state=Turn.State.RUNNING)
    for turn in ended.select_related("prompt").order_by("id"):
        task.seen_turn = turn.id
        if current_phase(task) in WORKING and not task.is_news_to_the_agent:
            task.note("turn_ended", turn.state)
            _count_turn(task, turn)


def observe(task: Task) -> None:
    settings, chat, kind = task.settings, task.chat, _observation(task)
    if not kind or task.is_news_to_the_agent or (chat.in_turn and not settings.observe_long_turns):
        return
    results = chat.items.filter(seq__gt=task.observed_seq, kind=Item.Kind.TOOL)
    results = results.filter(state__in=[Item.State.DONE, Item.State.FAILED])
    states = "".join(state[0] for state in results.order_by("seq").values_list("state", flat=True))
    errors = max(map(len, states.split("d")))
    due_at = task.observed_at + timedelta(milliseconds=settings.observation_interval_ms)
    if (
        len(states) >= settings.observation_tool_calls
        or errors >= settings.observation_consecutive_errors
        or (states and timezone.now() >= due_at)
    ):
        open_review(task, kind, node=plan.running(task.nodes))
    elif states and chat.in_turn:
        task.due_at = due_at


def go_on(task: Task) -> None:
    chat = task.chat
    if chat.in_turn or chat.messages.due().exists():
        return
    if chat.reviews.under_way_alone().exists():
        return  # more work would void the /review that the user is waiting for
    if chat.messages.queued().exists():
        pause(task, Pause.HELD_MESSAGE)
        return
    if not (task.settings.automatic_continuation or task.turn_wanted):
        return
    if task.continued_revision == task.revision:  # it was prompted, and no turn came of it
        pause(task, Pause.AGENT_FAILED)
        return
    # Whatever the reviews say: an agent could replan and rework without end.
    if count(task, "turns", True) > MOST_TURNS + TURNS_PER_NODE * len(task.nodes):
        pause(task, Pause.LONG_RUN)
        return
    start_if_sole(task)
    request = Attachment.objects.filter(
        messages__chat=chat, messages__item__seq=task.request_seq, messages__origin="command"
    )
    first = task.turn_wanted and task.stage == Phase.PLANNING
    text, attachments = prompts.for_primary(task), request if first else ()
    by_command = chat.items.filter(seq=task.request_seq, message__origin="command").exists()
    typed = task.objective if by_command else ""  # or else the agent has worded it
    prompting.prompt(chat, text, users_words=typed, attachments=attachments)
    task.continued_revision, task.turn_wanted = task.revision, False


def _count_turn(task: Task, turn: Turn) -> None:
    settings, prompt = task.settings, turn.prompt
    calls = turn.items.filter(kind=Item.Kind.TOOL).exclude(data__tool="orca")
    worked = calls.filter(state__in=[Item.State.DONE, Item.State.FAILED]).exists()
    in_vain = count(task, "cut_short", turn.cut_short and not worked)
    if turn.cut_short:
        if not settings.truncation_recovery or in_vain >= settings.max_recovery_without_progress:
            pause(task, Pause.OUTPUT_LIMIT)
        else:
            clear_problem(task.chat)
        return
    if turn.state != Turn.State.COMPLETED:
        return
    if prompt and prompt.automatic and prompt.fence != task.chat.tools_fence:
        pause(task, Pause.NO_TOOLS)
        return
    automatic, most = (
        bool(prompt and prompt.automatic),
        settings.max_automatic_rounds_without_report,
    )
    rounds, kind = count(task, "rounds", automatic), _observation(task)
    # Or reviews that keep passing would let an agent that only talks go on for ever.
    if count(task, "idle", automatic and not worked) >= 2 * most:
        pause(task, Pause.NO_PROGRESS)
    elif kind and not task.open_review and (kind == ReviewKind.PLANNING or rounds >= most):
        open_review(task, kind, node=plan.running(task.nodes))
    elif not kind and rounds >= most:
        pause(task, Pause.NO_REPORT)


def _observation(task: Task) -> ReviewKind | None:
    if task.stage == Phase.PLANNING:
        return ReviewKind.PLANNING if task.settings.planning_supervision else None
    return ReviewKind.PROGRESS if task.settings.progress_review_mode == "current" else None
