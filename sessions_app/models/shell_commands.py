import uuid
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef

from sessions_app.models.chats import Chat
from sessions_app.models.journal import Item
from sessions_app.models.messages import Message
from sessions_app.models.terminals import Terminal


class ShellCommandQuerySet(models.QuerySet["ShellCommand"]):
    def running(self) -> Self:
        return self.filter(item__state=Item.State.OPEN)

    def unsent(self) -> Self:
        """Those that wait for a message. A rewind past its message has a command wait again."""
        sent = Message.objects.filter(commands=OuterRef("pk"), item__rewound_by=None)
        return self.filter(~Exists(sent), left_out=False, item__rewound_by=None)


class ShellCommand(models.Model):
    """What a user ran with `!`. Its text, state and output are in its item."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, help_text="Its terminal's too.")
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="commands")
    item = models.OneToOneField(Item, models.CASCADE, related_name="command")
    terminal = models.OneToOneField(
        Terminal, models.SET_NULL, null=True, blank=True, related_name="shell_command"
    )
    messages = models.ManyToManyField(
        Message, blank=True, related_name="commands", help_text="With which the agent got it."
    )
    left_out = models.BooleanField(default=False, help_text="No further message is to carry it.")

    objects = ShellCommandQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.item)

    @property
    def was_sent(self) -> bool:
        return self.messages.filter(item__rewound_by=None).exists()
