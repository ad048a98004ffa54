"""Keeping secrets out of what a provider says."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sessions_app.providers import events
from sessions_app.rules.text import hide, redact


class Secrets:
    def __init__(self, inherited: Sequence[str], of_profile: Sequence[str]) -> None:
        self.redact = partial(redact, secrets=[*inherited, *of_profile])
        # An agent's work is shown as it is, except for what we promised never to show again.
        self._hide = partial(hide, secrets=of_profile)

    def kept_from(self, event: events.Event) -> events.Event:
        match event:
            case events.StartRefused() | events.TurnEnded() if event.failure:
                failure = replace(event.failure, message=self.redact(event.failure.message))
                return replace(event, failure=failure)
            case events.Notice():
                return replace(event, text=self.redact(event.text))
            case events.OptionAnswered() | events.NotTaken():
                return replace(event, refusal=self.redact(event.refusal))
            case events.ToolFinished():
                return replace(event, output=self._hide(event.output))
            case events.TextFinished():
                return replace(event, text=self._hide(event.text))
        return event
