"""One provider's life under one claim, from its spawn until the chat is settled.

A single task does everything, and waits only for its inbox and the database. Writes never block
and replies come back through the inbox, so a Stop gets through whatever state the provider is in.
"""

import asyncio
import logging
import math
import time
from contextlib import closing, suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import cast

from django.conf import settings
from django.db import connection

from orca_web.platform.english import _
from orca_web.platform.text import secrets_in
from sessions_app.actions.provider import endings, leases
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.actions.provider.recording import News, OptionSkipped
from sessions_app.actions.provider.sync import Orders, Situation, repeatable_sync
from sessions_app.models import Message
from sessions_app.processes import first_starts
from sessions_app.processes.command_logs import CommandLogs
from sessions_app.processes.launcher import Command
from sessions_app.processes.provider_process import Exit, Frame, ProviderProcess
from sessions_app.processes.servers import find_servers
from sessions_app.processes.threads import on_own_thread
from sessions_app.providers import events
from sessions_app.providers.agents import AgentMissing
from sessions_app.providers.contract import Errand, Output, Write
from sessions_app.providers.our_tools import recognised
from sessions_app.queries import problems
from sessions_app.rules.domains import CARD
from sessions_app.rules.lease import LeaseLost
from sessions_app.rules.lifecycle import Move
from sessions_app.rules.problems import Problem
from sessions_app.runtime.context import Context
from sessions_app.runtime.provider.attachments import unpack_attachments
from sessions_app.runtime.provider.carrying import Carrying
from sessions_app.runtime.provider.crossing import Crossing
from sessions_app.runtime.provider.handover import Handover
from sessions_app.runtime.provider.launching import launch_for
from sessions_app.runtime.provider.open_texts import OpenTexts
from sessions_app.runtime.provider.sandboxing import NoSandbox, RunSandbox
from sessions_app.runtime.provider.secrets import Secrets
from sessions_app.runtime.provider.startup_gate import StartupGate
from sessions_app.runtime.provider.turn_snapshots import TurnSnapshots
from sessions_app.runtime.worker.keeping import keep_conversation
from sessions_app.runtime.worker.recovery import look_in_transcript

logger = logging.getLogger(__name__)

INBOX_SIZE = 64  # a provider that outruns the database is made to wait
SPARED_FOR = 300  # seconds
HEED_EVERY = 0.25  # seconds
STDERR_SHOWN = 1500  # characters
# In place of a message that the agent already has, which would be in the model's context twice.
RETRY_PROMPT = (settings.PROMPTS_DIR / "retry.txt").read_text(encoding="utf-8").strip()


class RunState(StrEnum):
    WAITING = "waiting"  # it has no process yet
    LIVE = "live"
    ENDING = "ending"
    EXITED = "exited"


RUNNING = (RunState.LIVE, RunState.ENDING)


class RunMove(Move):
    SPAWN = (RunState.WAITING,), RunState.LIVE
    END = (RunState.LIVE,), RunState.ENDING
    EXIT = RUNNING, RunState.EXITED


class Run:
    def __init__(self, context: Context, reservation: leases.Reservation) -> None:
        self._context = context
        self._reservation = reservation
        self.claim = reservation.claim
        self._agent = reservation.agent
        inherited = secrets_in(context.config.user_environment)
        self._carrying = Carrying(context, reservation.sandboxed_in, self.wake)
        admitting = (self.claim, self._carrying.before_our_tool)
        self._tools = context.tools.admit(*admitting) if reservation.has_tools else None
        token = [self._tools.token] if self._tools else []
        self._secrets = Secrets(inherited, [*self._agent.secrets, *token])
        self.confined = bool(reservation.instructions)
        worktree = reservation.sandboxed_in
        self._sandbox = (
            RunSandbox(context, worktree, self._agent, self.claim) if worktree else NoSandbox()
        )
        self._crossing = Crossing(context, reservation, lambda: self.ending)
        self._takes_images = True
        self._conversation = ""
        self._inbox: asyncio.Queue[Frame | Exit | None] = asyncio.Queue(INBOX_SIZE)
        self._process = ProviderProcess(self._inbox.put)
        self._gate = StartupGate(context.timings.option_patience)
        self.texts = OpenTexts(self.claim, context.timings)
        self._handover = Handover(context.config.data.handover(reservation.mark))
        self._logs = CommandLogs(context.config.data, reservation.mark)
        self._snapshots = TurnSnapshots(context, reservation, self.wake, self._carrying)
        self._news: list[News] = []
        self._woken = True
        self._retire = False
        self._giving_way = False
        self._stop_deadline = math.inf
        self._written: tuple[str, int] | None = None  # the last message, and where its bytes begin
        self._ending: Ending | None = None
        self._disowned = False  # it is not the provider we asked for, so its output is not ours
        self._exit: Exit | None = None
        self._state: str = RunState.WAITING
        self.idle = False
        self.active_at = time.monotonic()
        self.spared_until = -math.inf  # for a server that would end with it

    @property
    def used(self) -> bool:
        return self._written is not None

    @property
    def pid(self) -> int | None:
        return self._process.root.pid if self._state in RUNNING else None

    @property
    def ending(self) -> bool:
        return self._ending is not None

    @property
    def leaving(self) -> bool:
        return self.ending or self._giving_way

    def wake(self) -> None:
        self._woken = True
        with suppress(asyncio.QueueFull):
            self._inbox.put_nowait(None)

    def retire_if_unwanted(self) -> None:
        self._retire, self.idle = True, False
        self.wake()

    def give_way(self) -> None:
        """End as soon as the chat is not busy, even if it is held or has messages queued."""
        if not self.leaving:
            self._giving_way, self.idle = True, False
            self.wake()

    def interrupt(self, problem: Problem) -> None:
        self._end(Ending(if_in_turn=problem))

    async def live(self) -> None:
        try:
            await self._spawn()
            while self._state in RUNNING:
                await self._step()
        except LeaseLost:
            logger.warning("The chat has another owner, or was deleted; ending our provider.")
            await self._abandon(Ending())
            self._handover.discard()
            return
        except Exception as error:
            logger.exception("The chat met a fault in Orca.")
            cause = _("Orca met a fault of its own (%(type)s).") % {"type": type(error).__name__}
            await self._abandon(self._failure(cause))
        finally:
            first_starts.end(self._agent, self, self._sandbox.home, ready=False)
            self._logs.discard_all()
            self._sandbox.close()
            if self._tools:
                self._context.tools.revoke(self._tools)
        if self._reservation.sandboxed_in:
            await self._keep_conversation()
        with suppress(LeaseLost):
            ending = self._ending or self._unexpected_exit()
            await self._context.db.at_once(
                endings.settle, self.claim, ending, await self._evidence()
            )
        logger.info("Released the lease: %s", self._exit.how if self._exit else "no process")
        self._handover.discard()
        await self._snapshots.close()
        await self._sandbox.clear(self._reservation.mark)

    async def _spawn(self) -> None:
        while not (self._ending or first_starts.may_begin(self._agent, self, self._sandbox.home)):
            await asyncio.sleep(0.05)
            if self._woken:
                self._follow(await self._sync_with_database())
        if self._ending or not await self._try_spawn():
            return
        self._state = RunMove.SPAWN.after(self._state)
        logger.info(
            "Started %s as pid %s, at fence %d", self._agent.name, self.pid, self.claim.fence
        )
        self._handover.begin()
        self._snapshots.warm()
        root = self._process.root
        await self._context.db(leases.go_live, self.claim, root.pid, root.started)
        self._carry_out(self._adapter.open())
        if self._ending:
            self._end(self._ending)
        self.wake()

    async def _try_spawn(self) -> bool:
        wanted = self._reservation
        if wanted.folder_error:
            self._end(Ending(if_starting=problems.start_failed(self._agent, wanted.folder_error)))
        elif not await asyncio.to_thread(Path(wanted.folder).is_dir):
            self._end(Ending(if_starting=problems.folder_gone(self._agent, wanted.folder)))
        else:
            try:
                command = await self._heeding_orders(on_own_thread(self._command))
                if not self._ending:
                    await self._process.spawn(command)
                    return True
            except (AgentMissing, OSError) as error:
                cause = self._secrets.redact(str(error))
                self._end(Ending(if_starting=problems.start_failed(self._agent, cause)))
        return False

    async def _heeding_orders(self, preparing: asyncio.Future[Command]) -> Command:
        """Moving a conversation into or out of a sandbox can take minutes, and a Stop ends it."""
        try:
            while (await asyncio.wait([preparing], timeout=HEED_EVERY))[1]:
                if self._woken:
                    self._follow(await self._sync_with_database())
        except Exception:
            await asyncio.wait([preparing])  # or what it opens would never be closed
            raise
        return preparing.result()

    def _command(self) -> Command:
        with closing(connection):
            launch = launch_for(self._context, self._reservation, self._tools)
            launch = self._crossing.prepared(self._sandbox.prepared(launch))
            self._agent.protocol.prepare(launch)
            adapter = self._adapter = self._agent.protocol.adapter(launch)
            environment, mark = adapter.environment(), self._reservation.mark
            command = Command(adapter.command(), launch.folder, environment, mark)
            return self._sandbox.confined(launch, command)

    async def _step(self) -> None:
        for frame in await self._frames():
            self._carry_out(self._adapter.receive(frame))
        now = time.monotonic()
        if now >= self.texts.publish_at:
            self.texts.publish()
        if now >= self._stop_deadline:
            self._end(Ending(), gently=False)
        self._news += map(OptionSkipped, self._gate.skip_overdue())
        if self._exit:
            await self._carrying.close()
        if self._news or self._woken or self._exit:
            orders = await self._sync_with_database()
            self._follow(orders)
            if orders.message and not self._ending:
                await self._write(orders.message)
        self._sandbox.keep_signed_in(working=not self.idle)

    async def _frames(self) -> list[Frame]:
        """Empties the inbox. An exit is noted here, so that a fault over a frame cannot lose it."""
        due = min(self.texts.publish_at, self._gate.deadline, self._stop_deadline)
        wait = 0 if self._news else due - time.monotonic()
        arrivals = []
        with suppress(TimeoutError):
            async with asyncio.timeout(None if wait == math.inf else max(wait, 0)):
                arrivals.append(await self._inbox.get())
        while not self._inbox.empty():
            arrivals.append(self._inbox.get_nowait())
        for arrival in arrivals:
            self._note_if_exit(arrival)
        return [each for each in arrivals if isinstance(each, dict)]

    def _note_if_exit(self, arrival: Frame | Exit | None) -> None:
        if isinstance(arrival, Exit):
            self._state, self._exit = RunMove.EXIT.after(self._state), arrival

    async def _sync_with_database(self) -> Orders:
        if self._retire and await self._has_a_server():
            self._retire, self.spared_until = False, time.monotonic() + SPARED_FOR
        news, self._news = self._carrying.storable([*self._news, *self.texts.take_unstored()]), []
        lapsed = self._woken and self._sandbox.has_lapsed()
        situation = Situation(
            ready=self._gate.ready,
            gate_open=self._gate.open,
            sandboxed=self._reservation.sandboxed_in is not None,
            ending=self._ending is not None
            or (self._state != RunState.WAITING and self._process.exited),
            woken=self._woken,
            retire_if_unwanted=self._retire,
            restart_when_free=self._gate.mode_in_doubt or self._giving_way or lapsed,
            takes_snapshots=self._snapshots.wanted,
            baseline=self._snapshots.hand_over_baseline(),
        )
        self._woken = self._retire = False
        # A death is not to wait behind the output of twenty living chats.
        db = self._context.db.at_once if self._exit else self._context.db
        orders = await db(repeatable_sync(self.claim, news, situation))
        if any(isinstance(each, events.TurnEnded) for each in news):
            self._sandbox.turn_ended()  # only now would a new connection be refused
        return orders

    async def _has_a_server(self) -> bool:
        """An agent does not report one that it put in the background with `&`."""
        marks = {self._reservation.mark: self.pid}
        return bool(await asyncio.to_thread(find_servers, marks, self._sandbox.holder))

    def _follow(self, orders: Orders) -> None:
        self.idle = orders.idle
        if orders.abort:
            self._disowned = True
            self._end(Ending(if_starting=orders.abort, if_in_turn=orders.abort))
        elif orders.end:
            self._end(Ending(replace_if_held=True))  # a hold may come while it is on its way out
        elif orders.stop == "force":
            self._end(Ending(), gently=False)
        if self._ending:
            return
        self._snapshots.ask_for_baseline(orders.snapshot_for)
        if not orders.stop:
            self._stop_deadline = math.inf
        elif self._stop_deadline == math.inf:
            self._stop_deadline = time.monotonic() + self._context.timings.stop_grace
            self._carry_out(self._adapter.cancel())
        for reply in orders.replies:
            if reply.kind == CARD:
                self._sandbox.card_settled()
                continue
            decision = cast(events.Decision, reply.decision or "deny")
            self._secrets.learn(each for given in reply.secret_answers.values() for each in given)
            answers = reply.answers | reply.secret_answers
            self._carry_out(self._adapter.answer(reply.key, decision, answers, reply.note))
        for name, value in orders.options.items():
            if name == "permission_mode":
                value = self._sandbox.mode_for_agent(value)
            self._gate.asked(name, value)
            self._carry_out(self._adapter.set_option(name, value))

    async def _write(self, message: Message) -> None:
        if self._written and self._written[0] == str(message.id):
            return
        if not await self._sandbox.ready_for(message.id, self.wake):
            return
        folder, has_snapshot = Path(self._reservation.folder), bool(message.tree_before)
        if not (has_snapshot or await asyncio.to_thread(folder.is_dir)):
            self._end(Ending())  # the message is taken back, and the next start names the folder
            return
        try:
            attachments = await unpack_attachments(self._context, message.id, self._takes_images)
            if attachments:
                await self._sandbox.lend_attachments()
        except OSError as error:
            self._end(Ending(if_in_turn=problems.attachment_unsaved(str(error)), unexpected=True))
            return
        if message.tree_before:
            self._snapshots.turn_began(message.id, message.tree_before)
        else:
            await self._carrying.before_message()
        self._handover.about_to_write(str(message.id))
        self._written = (str(message.id), self._process.bytes_written)
        text, attachments = (RETRY_PROMPT, []) if message.known_in else (message.text, attachments)
        self._carry_out(self._adapter.send(str(message.id), message.context + text, attachments))

    def _carry_out(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, Write):
                self._process.write(output.frame)
            elif isinstance(output, Errand):
                self._process.run_errand(output.do)
            elif isinstance(output, events.RequestOpened) and self.confined:
                self._carry_out(self._adapter.answer(output.key, "deny", {}, ""))
            elif isinstance(output, events.RequestOpened) and self._sandbox.allows(output):
                self._carry_out(self._adapter.answer(output.key, "allow", {}, ""))
            elif not self._disowned or isinstance(output, events.Acknowledged):
                self.active_at = time.monotonic()
                self._hear(self._secrets.kept_from(output))

    def _hear(self, event: events.Event) -> None:
        match event:
            case events.TextDelta():
                if self.texts.add(event):
                    self._news += self.texts.take_unstored()
                return
            case events.TextFinished():
                self.texts.close(event.key)
            case events.ToolStarted() if self._tools:
                event = replace(event, call=recognised(event.call))
            case events.ToolPrinted():
                self._logs.add(event.key, event.text)
                return
            case events.ToolFinished():
                self._logs.discard(event.key)
                self._carrying.tool_finished()
            case events.ConversationKnown() if not self._sandbox.may_have(event.conversation_id):
                self._disowned = True
                self._end(self._failure(_("it named a conversation that is not its own.")))
                return
            case events.ConversationKnown():
                self._conversation = event.conversation_id
                self._news += self._crossing.opened(event.conversation_id)
            case events.Acknowledged():
                self._handover.acknowledged(event.message_id)
            case events.Ready():
                self._gate.ready, self._takes_images = True, event.takes_images
                first_starts.end(self._agent, self, self._sandbox.home, ready=True)
            case events.OptionAnswered():
                self._gate.answered(event.name, event.value)
            case events.StartRefused():
                self._end(Ending(if_starting=problems.start_refused(self._agent, event.failure)))
            case events.TurnStarted():
                self._snapshots.agent_began()
            case events.TurnEnded():
                self._news += self.texts.close_all()
                self._carrying.turn_ended()
                self._snapshots.turn_ended()
                self._keep_conversation()
                if self._ending and event.outcome != "completed":
                    return  # we cut it short, and the ending says why
                if event.failure and event.failure.code == "signed_out":
                    self._end(Ending())  # only a fresh process sees a new sign-in
        self._news.append(self._sandbox.as_shown(event))

    def _keep_conversation(self) -> asyncio.Future[None]:
        worktree = self._reservation.sandboxed_in
        return keep_conversation(self._context, self._agent, self._conversation, worktree)

    def _end(self, ending: Ending, *, gently: bool = True) -> None:
        """The first reason stands. The exit comes back through the inbox like any other."""
        self._ending = self._ending or ending
        self.idle, self._stop_deadline = False, math.inf
        if self._state == RunState.LIVE:
            self._state = RunMove.END.after(self._state)
            timings = self._context.timings
            if self._gate.ready:
                for output in self._adapter.cancel():
                    if isinstance(output, Write):
                        self._process.write(output.frame)
            grace = timings.end_of_input_grace if gently else 0
            self._ender = asyncio.create_task(self._process.end(grace, timings.sigterm_grace))

    async def _abandon(self, ending: Ending) -> None:
        self._end(ending, gently=False)
        while self._state in RUNNING:
            self._note_if_exit(await self._inbox.get())

    def _failure(self, cause: str) -> Ending:
        return Ending(
            if_starting=problems.start_failed(self._agent, cause),
            if_in_turn=problems.process_exited(self._agent, cause),
            unexpected=True,
        )

    def _unexpected_exit(self) -> Ending:
        assert self._exit
        printed = self._agent.protocol.explain_exit(self._exit.stderr)
        # Redacted before it is cut, or the cut could leave half a secret that nothing matches.
        words = self._secrets.redact(printed).strip()[-STDERR_SHOWN:]
        return self._failure(f"{words} ({self._exit.how})" if words else f"{self._exit.how}.")

    async def _evidence(self) -> Evidence:
        message = await self._context.db.at_once(endings.message_in_flight, self.claim)
        if message is None:
            return Evidence.NONE
        if not (self._written and self._written[0] == str(message.id)):
            return Evidence.NEVER_READ
        if self._handover.evidence(str(message.id)) is Evidence.ACKNOWLEDGED:
            return Evidence.ACKNOWLEDGED  # a fault kept it from being stored
        if self._exit and self._exit.bytes_read <= self._written[1]:
            return Evidence.NEVER_READ
        return await look_in_transcript(self._context, message)
