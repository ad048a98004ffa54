"""Storing how streaming texts have grown, for many chats in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Length
from django.utils import timezone

from sessions_app.actions.chats.journal import item_key
from sessions_app.actions.transaction import lock_those_free
from sessions_app.models import Chat, Item
from sessions_app.rules.lease import Claim


@dataclass(frozen=True)
class Growth:
    claim: Claim
    key: str  # the provider's
    text: str


@transaction.atomic
def store_growth(grown: Sequence[Growth]) -> list[Growth]:
    """Returns those that it stored. It makes no item, and never shortens or reopens one."""
    revisions = lock_those_free({each.claim for each in grown})
    stored = []
    for each in grown:
        if each.claim not in revisions:
            continue
        key, revision = item_key(each.claim.fence, each.key), revisions[each.claim] + 1
        item = Item.objects.filter(chat=each.claim.chat_id, key=key, state=Item.State.OPEN)
        shorter = item.alias(size=Length("text")).filter(size__lt=len(each.text))
        if shorter.update(text=each.text, revision=revision, updated_at=timezone.now()):
            stored.append(each)
    changed = Chat.objects.filter(id__in={each.claim.chat_id for each in stored})
    changed.update(revision=F("revision") + 1)
    return stored
