import uuid
from enum import StrEnum
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from sessions_app.models.chats import Chat
from sessions_app.models.choices import choices, one_of
from sessions_app.models.messages import Message
from sessions_app.rules.lease import OwnerVerdict
from sessions_app.rules.problems import Code, Problem


class TurnState(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    STOPPED = "stopped"
    FAILED = "failed"


class Turn(models.Model):
    State = TurnState

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="turns")
    prompt = models.ForeignKey(Message, models.RESTRICT, null=True, blank=True, related_name="+")
    state = models.CharField(max_length=10, choices=choices(State), default=State.RUNNING.value)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    cut_short = models.BooleanField(default=False, help_text="By the model's output limit.")

    class Meta:
        constraints = [
            one_of("state", TurnState, "turn_state_is_known"),
            models.UniqueConstraint(
                fields=["chat"], condition=Q(state="running"), name="one_running_turn"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.state} turn"


class ItemKind(StrEnum):
    USER = "user"
    PROMPT = "prompt"  # what a supervisor told the agent
    ASSISTANT = "assistant"
    REASONING = "reasoning"
    TOOL = "tool"
    REQUEST = "request"
    COMMAND = "command"  # what a user ran with "!"
    STATUS = "status"  # a notice, or a failure
    TURN = "turn"  # how a turn ended, and what it took


class ItemState(StrEnum):
    OPEN = "open"
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class ItemQuerySet(models.QuerySet["Item"]):
    def shown(self) -> Self:
        return self.filter(rewound_by=None)


class Item(models.Model):
    """One entry of a chat's transcript, the single source for every view of it."""

    Kind = ItemKind
    State = ItemState

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="items", db_index=False)
    seq = models.IntegerField()
    revision = models.BigIntegerField(help_text="The chat's revision when this last changed.")
    block = models.IntegerField(help_text="The seq of the first item that it is drawn with.")
    kind = models.CharField(max_length=16)
    state = models.CharField(max_length=12, choices=choices(State), default=State.DONE.value)
    key = models.TextField(blank=True, help_text="The fence, and a hash of the provider's id.")
    text = models.TextField(blank=True)
    data = models.JSONField(default=dict)
    turn = models.ForeignKey(Turn, models.RESTRICT, null=True, blank=True, related_name="items")
    parent = models.ForeignKey("self", models.RESTRICT, null=True, blank=True, related_name="+")
    message = models.OneToOneField(
        Message, models.RESTRICT, null=True, blank=True, related_name="item"
    )
    rewound_by = models.ForeignKey(
        "HostJob", models.RESTRICT, null=True, blank=True, related_name="+", db_index=False
    )
    indexed = models.BooleanField(default=False, help_text="Search knows its present text.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    objects = ItemQuerySet.as_manager()

    class Meta:
        constraints = [
            one_of("state", ItemState, "item_state_is_known"),
            models.UniqueConstraint(fields=["chat", "seq"], name="journal_has_one_order"),
            models.UniqueConstraint(
                fields=["chat", "key"], condition=~Q(key=""), name="one_item_per_provider_key"
            ),
            models.CheckConstraint(condition=Q(block__lte=F("seq")), name="block_begins_earlier"),
        ]
        indexes = [
            models.Index(fields=["chat", "revision"], name="changed_items"),
            models.Index(fields=["chat", "block"], name="items_by_block"),
            models.Index(fields=["chat"], condition=Q(state="open"), name="open_items"),
            models.Index(fields=["id"], condition=Q(indexed=False), name="unindexed_items"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.seq}"

    @property
    def folded(self) -> bool:
        """Whether it is a step on the way, drawn in one fold with its neighbours."""
        return self.kind in (ItemKind.TOOL, ItemKind.REASONING) or self.parent_id is not None

    @property
    def streaming(self) -> bool:
        texts = (ItemKind.ASSISTANT, ItemKind.REASONING)
        return self.state == ItemState.OPEN and self.kind in texts

    @property
    def problem(self) -> Problem | None:
        stored = self.data.get("problem")
        if not stored:
            return None
        code, verdict = Code(stored["code"]), OwnerVerdict(stored["owner_verdict"])
        return Problem(code, stored["message"], stored["remedy"], verdict)


class FullText(models.Model):
    """The whole of a field that an item holds clipped, kept apart so that pages stay light."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="full_texts")
    field = models.CharField(max_length=16)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "field"], name="one_full_text")]

    def __str__(self) -> str:
        return f"{self.field} of {self.item}"


class RequestState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    INTERRUPTED = "interrupted"


class Request(models.Model):
    """An approval, question or plan that the agent waits on. Its content is in its item."""

    State = RequestState

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="requests")
    item = models.OneToOneField(Item, models.CASCADE, related_name="request")
    kind = models.CharField(max_length=16)
    fence = models.BigIntegerField()
    key = models.TextField(help_text="The provider's name for it.")
    state = models.CharField(max_length=12, choices=choices(State), default=State.OPEN.value)
    decision = models.CharField(max_length=16, blank=True)
    answers = models.JSONField(default=dict)
    secret_answers = models.JSONField(
        default=dict, editable=False, help_text="Erased as the provider is given them."
    )
    note = models.TextField(blank=True)
    answered_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    awaited = models.BooleanField(default=True, help_text="The provider has had no reply yet.")

    class Meta:
        constraints = [
            one_of("state", RequestState, "request_state_is_known"),
            models.CheckConstraint(
                condition=~Q(state="answered", decision=""), name="answer_has_a_decision"
            ),
        ]
        indexes = [
            models.Index(fields=["chat"], condition=Q(awaited=True), name="awaited_requests")
        ]

    def __str__(self) -> str:
        return f"{self.state} {self.kind}"
