"""What the user can do with a task, by typing `/task …` or by pressing a button."""

from collections.abc import Callable

from orca_web.platform.english import _
from review_app import wording
from review_app.controller import landings, reviews, verdicts
from review_app.controller.pausing import pause
from review_app.controller.transaction import (
    commit,
    current_phase,
    latest_task,
    open_task,
    start_afresh,
)
from review_app.models import NextTask, Review, Task
from review_app.rules import plan
from review_app.rules.commands import LONGEST_OBJECTIVE, Command, parse
from review_app.rules.states import (
    WORKING,
    NodeMove,
    NodeState,
    Pause,
    Phase,
    Purpose,
    ReviewKind,
    ReviewState,
    TaskMove,
    Verdict,
)
from sessions_app.actions.chats import prompting
from sessions_app.actions.chats.delivery import move, withdraw_prompts
from sessions_app.actions.chats.journal import add_notice, clear_problem
from sessions_app.actions.chats.messages import require_open
from sessions_app.actions.chats.stoppages import stay_stopped
from sessions_app.actions.transaction import call_supervisor
from sessions_app.models import Chat, Message
from sessions_app.rules.messages import MessageMove, title_from
from sessions_app.rules.refusals import BadInput, Refusal
from sessions_app.rules.worktrees import WhenDone


def take(chat: Chat, message: Message) -> bool:
    asked = parse(message.text)
    if not asked and chat.has_tools and not message.text.lstrip().startswith("/"):
        awaited = NextTask.objects.filter(chat=chat, awaits_objective=True).exists()
        asked = (Command.NEW, message.text.strip()) if awaited else None
    if not asked:
        return False
    move(chat, message, MessageMove.CARRY_OUT)
    command, objective = asked
    if command == Command.NEW:
        commit(create(chat, objective, chat.last_seq))
    elif command == Command.EDIT:
        _edit(chat, objective)
    else:
        carry_out(chat, command)
    call_supervisor(chat)
    return True


def create(chat: Chat, objective: str, request_seq: int) -> Task:
    check_objective(objective)
    before = latest_task(chat)
    if before and not before.finished:
        message = _("This chat has an unfinished task. Use `/task edit …` or `/task clear` first.")
        raise Refusal("task_open", message)
    _enable(chat)
    _drop_repair(before)
    place = {"first_seq": request_seq, "request_seq": request_seq}
    task = chat.tasks.create(
        number=before.number + 1 if before else 1, objective=objective, **place
    )
    task.auto_approve = task.settings.execution_approval == "after_review"
    worktree = chat.worktree
    may_land = bool(worktree.repository.check_command) and landings.lands_locally(worktree)
    task.lands = may_land and worktree.when_done == WhenDone.LAND
    if wishes := NextTask.objects.filter(chat=chat).first():
        if wishes.auto_approve is not None:
            task.auto_approve = wishes.auto_approve
        wishes.delete()
    chat.title = chat.title or title_from(objective)
    _go(task, "created")
    return task


def carry_out(chat: Chat, command: Command) -> None:
    """For the commands that take no objective."""
    task = open_task(chat)
    if command == Command.ON:
        _enable(chat)
        if task and task.pause_reason == Pause.OFF:
            pause(task, Pause.USER)
            commit(task)
        add_notice(chat, _("Tasks are on: the agent may make one when you ask it to."))
    elif command == Command.HELP:
        add_notice(chat, wording.commands_help())
    elif command in (Command.BARE, Command.STATUS) and (task or command == Command.STATUS):
        add_notice(chat, wording.status(latest_task(chat)))
    elif task is None and command in WITHOUT_A_TASK:
        _prepare(chat, command)
    else:
        apply(task or latest_task(chat), command)


def apply(task: Task | None, command: Command) -> None:
    if task and command in (Command.PAUSE, Command.OFF, Command.CLEAR):
        stay_stopped(task.chat)
    if task and command == Command.PAUSE and command not in allowed(task):
        return  # nothing is going on, which is all that was asked
    if task is None or command not in allowed(task):
        raise Refusal("not_allowed", wording.not_allowed(command, task, allowed(task)))
    ACTIONS[command](task)
    commit(task)


def allowed(task: Task | None) -> list[Command]:
    """In the order of their buttons."""
    if task and task.stage == Phase.CLEARED:
        return [Command.RESTORE]
    if task is None or task.finished:
        return [Command.REPAIR] if task and task.repair and "confirmed" not in task.repair else []
    phase, paused = current_phase(task), bool(task.pause_reason)
    if paused and task.lost_its_request:
        return [Command.OFF, Command.CLEAR]
    by_hand = phase in WORKING and not (task.settings.automatic_continuation or task.chat.in_turn)
    about_tests = task.pause_reason == Pause.TESTS_CHANGED
    valid = {
        Command.APPROVE: task.stage == Phase.AWAITING_APPROVAL
        and not (task.open_review or task.failed_review),
        Command.RETRY_REVIEW: task.failed_review,
        Command.APPROVE_TESTS: about_tests,
        Command.REJECT_TESTS: about_tests,
        Command.RESUME: (paused and not (task.failed_review or about_tests)) or by_hand,
        Command.WAIVE_CHECK: _may_waive(task),
        Command.SKIP_REVIEW: _blocking_review(task),
        Command.LAND_ON: not task.lands and landings.lands_locally(task.chat.worktree),
        Command.LAND_OFF: task.lands,
    }
    always = [Command.PAUSE, Command.AUTO_APPROVE_ON, Command.AUTO_APPROVE_OFF, Command.OFF]
    return [*(command for command, is_valid in valid.items() if is_valid), *always, Command.CLEAR]


def approve_next_plan(chat: Chat) -> None:
    NextTask.objects.update_or_create(chat=chat, defaults={"auto_approve": True})


def _prepare(chat: Chat, command: Command) -> None:
    wishes = NextTask.objects.filter(chat=chat)
    if command == Command.BARE:
        _enable(chat)
        wishes.update_or_create(chat=chat, defaults={"awaits_objective": True})
        add_notice(chat, _("Your next message becomes the task's objective."))
    elif command in (Command.AUTO_APPROVE_ON, Command.AUTO_APPROVE_OFF):
        given = command == Command.AUTO_APPROVE_ON
        wishes.update_or_create(chat=chat, defaults={"auto_approve": given})
        add_notice(chat, wording.advance_approval(given))
    else:
        wishes.delete()
        if command == Command.OFF:
            prompting.offer_tools(chat, False)
        _drop_repair(latest_task(chat))
        add_notice(chat, _("Tasks are off.") if command == Command.OFF else wording.status(None))


def _edit(chat: Chat, objective: str) -> None:
    check_objective(objective)
    task = open_task(chat)
    if task is None:
        raise Refusal("not_allowed", wording.not_allowed(Command.EDIT, None, []))
    _enable(chat)
    _halt(task)
    task.objective, task.request_seq = objective, chat.last_seq
    task.requirements_version += 1
    task.plan_version += 1
    task.criteria, task.nodes, task.facts, task.unknowns = [], [], [], []
    task.move(TaskMove.EDIT)
    task.approved, task.continued_revision = False, 0
    task.changes_tests, task.approved_tests, task.waived_check = [], {}, ""
    task.auto_approve = task.settings.execution_approval == "after_review"
    _go(task, "edited")
    commit(task)


def _approve(task: Task) -> None:
    if task.lacking:
        raise Refusal("capability_missing", wording.lacking(task))
    _enable(task.chat)
    verdicts.approve(task, "by the user")
    _go(task, "resumed")


def _approve_in_advance(task: Task, given: bool) -> None:
    task.auto_approve = given
    task.note("advance_approval", str(given))
    add_notice(task.chat, wording.advance_approval(given))
    review = task.review
    passed = (
        review
        and review.kind == ReviewKind.PLAN
        and review.verdict == Verdict.PASS
        and not review.skipped
    )
    if given and passed and not task.lacking and current_phase(task) == Phase.AWAITING_APPROVAL:
        _approve(task)


def _land_when_complete(task: Task, wanted: bool) -> None:
    task.lands = wanted
    task.note("lands", str(wanted))
    if wanted:
        add_notice(task.chat, _("Once the task is complete, its work is committed and landed."))
    else:
        add_notice(task.chat, _("The task's work will not land by itself."))


def _turn_off(task: Task) -> None:
    pause(task, Pause.OFF)
    prompting.offer_tools(task.chat, False)


def _clear(task: Task) -> None:
    _halt(task)
    task.move(TaskMove.CLEAR)
    task.pause_reason = ""
    task.note("cleared")


def _restore(task: Task) -> None:
    """It comes back paused, as far along as it was."""
    _enable(task.chat)
    task.move(TaskMove.RESTORE)
    stood = (
        task.events.filter(phase__in=[Phase.PLANNING, Phase.AWAITING_APPROVAL])
        .order_by("revision")
        .last()
    )
    if task.approved or (stood and stood.phase == Phase.AWAITING_APPROVAL):
        task.move(TaskMove.ACCEPT_PLAN)
    if task.approved:
        task.move(TaskMove.APPROVE)
    task.note("restored")
    pause(task, Pause.USER)


def _approve_tests(task: Task) -> None:
    assert task.open_review
    changes = verdicts.unapproved_tests(task, task.open_review)
    task.approved_tests |= {each["path"]: each["blob"] for each in changes}
    task.note("tests_approved", "\n".join(each["path"] for each in changes))
    resume(task)


def _reject_tests(task: Task) -> None:
    assert task.open_review
    task.open_review.details["tests_rejected"] = True
    reviews.void(task)
    task.note("tests_rejected")
    resume(task)


def _may_waive(task: Task) -> bool:
    command = task.chat.worktree.repository.check_command
    if task.stage != Phase.ACTIVE or not command or task.has_waived_the_check:
        return False
    of_work = task.reviews.filter(checks__purpose=Purpose.CHECK, checks__ended_at__isnull=False)
    latest = of_work.defer("survey").order_by("created_at").last()
    return bool(latest and latest.check_command == command and latest.fails_on_base_too)


def _waive_check(task: Task) -> None:
    task.waived_check = task.chat.worktree.repository.check_command
    task.note("check_waived", task.waived_check)
    add_notice(task.chat, _("The check was waived for this task, since it fails on the base too."))
    if task.pause_reason in (Pause.REVISIONS, Pause.BLOCKER, Pause.NEEDS_USER):
        resume(task)


def resume(task: Task) -> None:
    _enable(task.chat)
    for node in task.nodes:
        if node["state"] == NodeState.AWAITING_USER:
            plan.move(node, NodeMove.SEND_BACK)
    _go(task, "resumed")
    if review := task.open_review:
        review.permit = reviews.permit_now(task)


def _retry(task: Task) -> None:
    failed = task.failed_review
    assert failed
    _enable(task.chat)
    _go(task, "review_retried")
    task.turn_wanted = False
    if not reviews.retry_in_place(failed):
        reviews.open_again(task, failed)


def _skip(task: Task) -> None:
    review = _blocking_review(task)
    assert review
    _enable(task.chat)
    reviews.void(task)
    review.skipped = True
    if review.kind == ReviewKind.PLAN:
        verdicts.accept_plan(task, review, approved=False)
    elif review.kind == ReviewKind.NODE:
        plan.move(plan.find(task.nodes, review.scope["node_id"]), NodeMove.SKIP)
    _go(task, "review_skipped")


def _confirm_repair(task: Task) -> None:
    _enable(task.chat)
    task.repair["confirmed"] = True  # a worker has yet to see that the files are unchanged
    task.note("repair_confirmed")


def _drop_repair(task: Task | None) -> None:
    if task and task.repair:
        task.repair = {}
        task.note("repair_dropped")
        commit(task)


def _blocking_review(task: Task) -> Review | None:
    review = task.review
    if (
        not (review and task.pause_reason and review.fits(task))
        or review.skipped
        or review.kind == ReviewKind.FINAL
    ):
        return None
    objected = task.pause_reason in (Pause.NEEDS_USER, Pause.REVISIONS)
    return review if objected or review.state in (ReviewState.FAILED, ReviewState.QUEUED) else None


def _go(task: Task, what: str) -> None:
    start_afresh(task)
    clear_problem(task.chat)
    task.note(what)


def _halt(task: Task) -> None:
    withdraw_prompts(task.chat)
    prompting.stop_automatic_turn(task.chat)
    reviews.void(task)


def _enable(chat: Chat) -> None:
    require_open(chat)
    if chat.background_tasks and not chat.has_tools and prompting.lacks_tools(chat):
        message = _(
            "The agent must restart to get its task tools. Stop its background tasks first."
        )
        raise Refusal("chat_busy", message)
    prompting.offer_tools(chat, True)


def check_objective(objective: str) -> None:
    if not objective:
        raise BadInput("objective_empty", _("Say what the task is to achieve."))
    if len(objective) > LONGEST_OBJECTIVE:
        message = _("An objective holds up to %(limit)s characters. Attach the rest as a file.")
        raise BadInput("objective_too_long", message % {"limit": f"{LONGEST_OBJECTIVE:,}"})


WITHOUT_A_TASK = (
    *(Command.BARE, Command.AUTO_APPROVE_ON, Command.AUTO_APPROVE_OFF),
    *(Command.OFF, Command.CLEAR),
)
ACTIONS: dict[Command, Callable[[Task], None]] = {
    Command.APPROVE: _approve,
    Command.AUTO_APPROVE_ON: lambda task: _approve_in_advance(task, True),
    Command.AUTO_APPROVE_OFF: lambda task: _approve_in_advance(task, False),
    Command.LAND_ON: lambda task: _land_when_complete(task, True),
    Command.LAND_OFF: lambda task: _land_when_complete(task, False),
    Command.PAUSE: lambda task: pause(task, Pause.USER),
    Command.OFF: _turn_off,
    Command.CLEAR: _clear,
    Command.RESUME: resume,
    Command.RETRY_REVIEW: _retry,
    Command.SKIP_REVIEW: _skip,
    Command.REPAIR: _confirm_repair,
    Command.RESTORE: _restore,
    Command.APPROVE_TESTS: _approve_tests,
    Command.REJECT_TESTS: _reject_tests,
    Command.WAIVE_CHECK: _waive_check,
}
