"""Where a user's alerts go."""

from collections.abc import Mapping
from urllib.parse import urlsplit
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import get_language
from typing_extensions import TypedDict

from orca_web.platform.database import give_back_connection
from orca_web.platform.english import _
from orca_web.platform.text import storable
from sessions_app.actions import alerts, push_keys
from sessions_app.actions.ledger import operation, record
from sessions_app.models import Operation, Receiver
from sessions_app.queries.alerts import describe_trial
from sessions_app.rules import domains
from sessions_app.rules.alerts import ReceiverFormat
from sessions_app.rules.refusals import BadInput, NotFound, Refusal

MOST_RECEIVERS = 20
LONGEST_URL, LONGEST_LABEL = 2000, 80


class ReceiverAnswer(TypedDict):
    id: str
    format: str
    label: str
    reached_at: str | None
    error: str | None


def receivers_of(user: User) -> list[ReceiverAnswer]:
    return list(map(_serialize, user.receivers.order_by("created_at")))


@operation
def add_webhook(
    asked: Operation, url: str, format_: ReceiverFormat, *, origin: str
) -> ReceiverAnswer:
    url, host = _checked_url(asked.user, url)
    if format_ == ReceiverFormat.NTFY and not urlsplit(url).path.strip("/"):
        message = _("An ntfy address ends in its topic, as in https://ntfy.sh/my-topic.")
        raise BadInput("bad_url", message)
    return _add(asked, url, format=format_, label=host, origin=origin)


@operation
def add_browser(
    asked: Operation, url: str, keys: Mapping[str, str], label: str, *, origin: str
) -> ReceiverAnswer:
    url, host = _checked_url(asked.user, url)
    if not push_keys.are_usable(**keys):
        raise BadInput("bad_keys", _("These are not the keys of a push subscription."))
    label = storable(label).strip()[:LONGEST_LABEL] or host
    return _add(asked, url, format=ReceiverFormat.PUSH, label=label, keys=keys, origin=origin)


@operation
def remove_receiver(asked: Operation, receiver_id: UUID) -> ReceiverAnswer:
    with transaction.atomic():
        receiver = _find(asked.user, receiver_id)
        answer = _serialize(receiver)
        receiver.delete()
        return record(asked, answer)


def set_language(user: User, language: str) -> None:
    user.receivers.update(language=language)


def try_receiver(user: User, receiver_id: UUID) -> ReceiverAnswer:
    """Sends a test alert at once, and waits for the outcome."""
    from sessions_app.actions import posting

    receiver, error = _find(user, receiver_id), ""
    give_back_connection()
    try:
        posting.post(receiver, describe_trial(receiver, str(uuid4())))
    except posting.Undelivered as failure:
        error = str(failure)
    alerts.note_outcome(receiver, error)
    return _serialize(_find(user, receiver_id))


@transaction.atomic
def _add(asked: Operation, url: str, **fields: object) -> ReceiverAnswer:
    """An address that the user has already is changed, so that it gets no alert twice."""
    own = User.objects.select_for_update(no_key=True).get(id=asked.user_id).receivers
    if own.exclude(url=url).count() >= MOST_RECEIVERS:
        message = _("Alerts go to up to %(limit)d places. Remove one first.")
        raise Refusal("too_many_receivers", message % {"limit": MOST_RECEIVERS})
    receiver, _new = own.update_or_create(url=url, defaults=fields | {"language": get_language()})
    return record(asked, _serialize(receiver))


def _find(user: User, receiver_id: UUID) -> Receiver:
    if found := user.receivers.filter(id=receiver_id).first():
        return found
    raise NotFound(_("You have no such webhook or device."))


def _checked_url(user: User, typed: str) -> tuple[str, str]:
    """The address, and its host."""
    url = typed.strip()
    if len(url) > LONGEST_URL or " " in url or not url.isprintable():
        message = _("An address has no spaces, and up to %(limit)d characters.")
        raise BadInput("bad_url", message % {"limit": LONGEST_URL})
    if not url.lower().startswith(("http://", "https://")):
        raise BadInput("bad_url", _("The address must begin with https:// or http://."))
    if not (places := domains.of_urls([url])):
        raise BadInput("bad_url", _("The address has no host, or its host or port is wrong."))
    if places[0].is_private and not user.is_staff:
        raise BadInput("bad_url", _("Only staff can send alerts to a private address."))
    return url, places[0].host


def _serialize(receiver: Receiver) -> ReceiverAnswer:
    return {
        "id": str(receiver.id),
        "format": receiver.format,
        "label": receiver.label,
        "reached_at": receiver.reached_at.isoformat() if receiver.reached_at else None,
        "error": receiver.error or None,
    }
