"""A chat from the user's side: what they can do with it, and what they are shown."""

from datetime import timedelta
from uuid import UUID, uuid4

from django.utils import timezone

from sessions_app.actions.chats import controls, messages, viewings
from sessions_app.actions.ledger import Requester
from sessions_app.models import Chat, Item, Lease, Message, Turn, Viewing
from sessions_app.queries.serializers import ChatDetailAnswer, serialize_chat_in_detail
from tests.support.product import wait_until
from tests.support.providers.puppet import Puppet, Puppets


class OpenChat:
    def __init__(self, chat_id: str, requester: Requester, puppets: Puppets) -> None:
        self.id, self._asker, self._puppets = UUID(chat_id), requester, puppets

    def send(self, text: str, **more) -> UUID:
        return UUID(messages.send_message(self._asker, self.id, text, **more)["id"])

    def retry(self, message_id: UUID) -> UUID:
        return UUID(messages.retry_message(self._asker, message_id)["id"])

    def send_now(self, message_id: UUID) -> None:
        messages.send_message_now(self._asker, message_id)

    def start(self) -> None:
        controls.start_chat(self._asker, self.id)

    def stop(self, force: bool = False) -> dict:
        return controls.stop_chat(self._asker, self.id, force)

    def choose(self, **options: str) -> None:
        controls.update_chat(self._asker, self.id, options=options)

    def archive(self) -> None:
        controls.update_chat(self._asker, self.id, archived=True)

    def hold(self) -> UUID:
        viewing = uuid4()
        viewings.begin(viewing, self.id)
        viewings.hold(viewing, self.id, typed=False)
        # As its socket would keep renewing it.
        Viewing.objects.filter(id=viewing).update(expires_at=timezone.now() + timedelta(hours=1))
        return viewing

    def warm(self) -> Puppet:
        """A provider that is ready, with no hold on it and no message sent."""
        self.start()
        agent = self._puppets.next().ready()
        self.wait_for(phase="ready")
        return agent

    def begin_turn(self, text: str = "first") -> Puppet:
        """A new provider, in the middle of its turn for this message."""
        self.send(text)
        agent = self._puppets.next().ready().begin_turn()
        self.wait_for_turn()
        return agent

    def expire_lease(self) -> None:
        Lease.objects.filter(chat=self.id).update(expires_at=timezone.now())

    @property
    def row(self) -> Chat:
        return Chat.objects.select_related("lease", "error_item").get(id=self.id)

    @property
    def shown(self) -> ChatDetailAnswer:
        return serialize_chat_in_detail(self.row)

    @property
    def messages(self) -> list[Message]:
        return list(Message.objects.filter(chat=self.id).order_by("number"))

    @property
    def states(self) -> list[str]:
        return ["paused" if message.paused else message.state for message in self.messages]

    @property
    def turns(self) -> list[str]:
        turns = Turn.objects.filter(chat=self.id).order_by("id")
        return list(turns.values_list("state", flat=True))

    def items(self, *kinds: str) -> list[Item]:
        return list(Item.objects.filter(chat=self.id, kind__in=kinds or Item.Kind).order_by("seq"))

    def texts(self, *kinds: str) -> list[str]:
        return [item.text for item in self.items(*kinds)]

    @property
    def failures(self) -> list[str]:
        return [item.problem.code for item in self.items("status") if item.problem]

    @property
    def starts(self) -> int:
        """How often its lease has been reserved."""
        return (self.row.lease.fence + 1) // 2

    def wait_for(self, **wanted) -> None:
        wait_until(lambda: wanted.items() <= self.shown.items(), f"the chat to show {wanted}")

    def wait_for_turn(self) -> None:
        wait_until(lambda: self.row.turn_id, "a turn to begin")

    def wait_for_turns(self, *states: str) -> None:
        wait_until(lambda: self.turns == list(states), f"the turns to be {states}")

    def wait_for_states(self, *states: str) -> None:
        wait_until(lambda: self.states == list(states), f"the messages to be {states}")

    def wait_until_looked_at(self) -> None:
        wait_until(lambda: not self.row.needs_worker, "the runtime to look at the chat")

    def wait_until_seen(self, agent: Puppet) -> None:
        """The runtime has looked at every change, and the agent has read what came of them."""
        self.wait_until_looked_at()
        agent.sync()

    def wait_until_at_rest(self) -> None:
        """It has no provider, and nothing is left that would start one."""
        resting = Chat.objects.filter(id=self.id, needs_worker=False, lease__state="released")
        wait_until(resting.exists, "the chat to come to rest")
