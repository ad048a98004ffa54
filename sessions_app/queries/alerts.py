"""What an alert says. It has a title and a few fixed words, and nothing of the transcript."""

from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from sessions_app.models import Alert, Receiver
from sessions_app.rules.alerts import AlertEvent

MOST_LINES = 4  # a push holds 4 kB
LONGEST_TITLE = 100


def words_for(event: str) -> str:
    return {
        AlertEvent.APPROVAL: _("Needs your approval"),
        AlertEvent.QUESTION: _("Has a question for you"),
        AlertEvent.PLAN: _("Its plan is ready for you to approve"),
        AlertEvent.FAILED: _("Stopped with an error"),
        AlertEvent.LIMIT: _("Stopped at a usage limit"),
        AlertEvent.BUDGET: _("Stopped, since its budget is spent"),
        AlertEvent.PAUSED: _("Paused, and waiting for you"),
        AlertEvent.CHECK_FAILED: _("Finished, but the check fails"),
        AlertEvent.NEEDS_YOU: _("Needs you"),
        AlertEvent.FINISHED: _("Finished"),
        AlertEvent.READY: _("Ready for you"),
        AlertEvent.LANDED: _("Landed"),
        AlertEvent.NOT_LANDED: _("Has not landed, and needs you"),
        AlertEvent.RACE_FINISHED: _("The race is over"),
    }[AlertEvent(event)]


def describe(receiver: Receiver, batch: list[Alert]) -> dict[str, Any]:
    """Of several about one chat, the latest stands for them all."""
    origin, every = origin_of(receiver), [_one(receiver, each) for each in batch]
    latest = list({each["chat"] or each["url"]: each for each in every}.values())
    summary = latest[0]
    if len(latest) > 1:
        lines = [f"{each['title']}: {each['text']}" for each in latest[:MOST_LINES]]
        if more := len(latest[MOST_LINES:]):
            lines.append(_("and %(n)d more") % {"n": more})
        title = _("News of %(n)d pieces of work") % {"n": len(latest)}
        summary = {"event": "several", "chat": None, "title": title, "text": "\n".join(lines)}
        summary["url"] = f"{origin}/"
    return summary | {"id": str(batch[0].batch), "alerts": every}


def describe_trial(receiver: Receiver, id_: str) -> dict[str, Any]:
    said = {"title": "Orca", "text": _("Alerts reach you here."), "url": f"{origin_of(receiver)}/"}
    return {"id": id_, "event": "test", "chat": None, "alerts": [], **said}


def origin_of(receiver: Receiver) -> str:
    origin: str = settings.ORCA.public_url or receiver.origin
    return origin


def _one(receiver: Receiver, alert: Alert) -> dict[str, Any]:
    return {
        "event": alert.event,
        "chat": str(alert.chat_id) if alert.chat_id else None,
        "title": " ".join(alert.title.split())[:LONGEST_TITLE],
        "text": words_for(alert.event),
        "url": origin_of(receiver) + alert.path,
        "at": alert.created_at.isoformat(),
    }
