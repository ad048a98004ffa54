"""One chat's workers and providers, played by hand. They keep their own record of what they got."""

from dataclasses import dataclass, field
from uuid import uuid4

from sessions_app.actions.provider import endings, leases
from sessions_app.actions.provider.endings import Ending, Evidence
from sessions_app.actions.provider.sync import Situation, repeatable_sync
from sessions_app.models import Chat, Message
from sessions_app.providers import events
from sessions_app.providers.registry import PRESETS
from sessions_app.queries import problems
from sessions_app.rules.lease import Claim
from tests.support import records

CRASH = Ending(
    if_starting=problems.start_failed(PRESETS["claude"], "signal 9."),
    if_in_turn=problems.process_exited(PRESETS["claude"], "signal 9."),
    unexpected=True,
)
WORKER_LOST = Ending(if_in_turn=problems.worker_lost(), unexpected=True)
SHUTDOWN = Ending(if_in_turn=problems.shut_down())
ON_ORDERS = Ending()

# What became of the message in the pipe: whether it was read, and what the worker can prove.
FATES = [
    (False, Evidence.NEVER_READ),
    (False, Evidence.NONE),
    (True, Evidence.NONE),
    (True, Evidence.IN_TRANSCRIPT),
]


@dataclass
class Provider:
    claim: Claim
    spawned: bool = False
    ready: bool = False
    expired: bool = False
    pipe: Message | None = None  # written, and not yet read
    taken: bool = False  # acknowledged, and its turn has not begun
    working: bool = False
    asking: set[str] = field(default_factory=set)
    cancelled: bool = False
    doomed: bool = False

    @property
    def busy(self):
        return bool(self.pipe or self.taken or self.working)


class World:
    def __init__(self):
        self.chat = records.make_chat()
        self.workers = [records.make_worker(), records.make_worker()]
        self.provider = None
        self.old_claims = []
        self.handed = []  # (id, text), in the order in which providers read them
        self.replies = []
        self.look()

    def look(self):
        self.chat = Chat.objects.select_related("lease", "error_item").get(id=self.chat.id)
        self.messages = {str(m.id): m for m in self.chat.messages.order_by("number")}

    def reserve(self, worker):
        reservation = leases.reserve(self.chat.id, self.workers[worker].id, "boot")
        if reservation:
            assert self.provider is None, "two providers at once"
            self.provider = Provider(reservation.claim)
        return reservation

    def spawn(self):
        leases.go_live(self.provider.claim, records.NO_SUCH_PID, 1.0)
        self.provider.spawned, self.provider.expired = True, False
        self.sync()

    def become_ready(self):
        self.provider.ready = True
        self.sync(events.Ready(can_steer=True))

    def sync(self, *news):
        provider = self.provider
        situation = Situation(provider.ready, gate_open=provider.ready, ending=provider.doomed)
        orders = repeatable_sync(provider.claim, news, situation)()
        provider.expired = False
        provider.doomed |= orders.end or orders.stop == "force"
        provider.cancelled = orders.stop == "cancel"
        for reply in orders.replies:
            self.replies.append(reply.key)
            provider.asking.discard(reply.key)
        if orders.message:
            assert provider.ready, "written before the gate opened"
            assert provider.pipe in (None, orders.message), "two messages in flight"
            provider.pipe = orders.message

    def read(self):
        message, self.provider.pipe = self.provider.pipe, None
        self.handed.append((str(message.id), message.text))
        return str(message.id)

    def acknowledge(self):
        self.provider.taken = not self.provider.working
        self.sync(events.Acknowledged(self.read()))

    def start_turn(self):
        self.provider.taken, self.provider.working = False, True
        self.sync(events.TurnStarted())

    def ask(self):
        self.provider.asking.add(key := uuid4().hex)
        self.sync(events.RequestOpened(key, "plan", plan="Do it."))

    def end_turn(self, outcome, *before):
        self.provider.taken = self.provider.working = False
        self.provider.asking.clear()
        self.sync(*before, events.TurnEnded(outcome))

    def exit(self, ending, fate=FATES[0]):
        read, evidence = fate
        endings.settle(self.provider.claim, ending, evidence)
        self.lose_provider(read)

    def lose_provider(self, read):
        if read and self.provider.pipe:
            self.read()
        self.old_claims.append(self.provider.claim)
        self.provider = None
