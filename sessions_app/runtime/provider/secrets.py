"""Keeping secrets out of what a provider says."""

from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from orca_web.platform.text import hide, redact
from sessions_app.providers import events

# Of what may be the start of a secret. Holding back less would make ordinary words lag.
STREAMED_AT_ONCE = 3  # characters
SHORTEST_ANSWER = 4  # hiding every "y" or "no" would leave nothing to read


class Secrets:
    def __init__(self, inherited: Sequence[str], of_profile: Sequence[str]) -> None:
        self._inherited = inherited
        # An agent's work is shown as it is, except for what we promised never to show again.
        self._of_profile = list(of_profile)
        self._tails: dict[str, str] = {}  # of streaming texts, where they may begin a secret

    def learn(self, answers: Iterable[str]) -> None:
        """What the user typed into a masked field is hidden too, if the agent repeats it."""
        self._of_profile += [answer for answer in answers if len(answer) >= SHORTEST_ANSWER]

    def redact(self, text: str) -> str:
        return redact(text, [*self._inherited, *self._of_profile])

    def kept_from(self, event: events.Event) -> events.Event:
        match event:
            case events.StartRefused() | events.TurnEnded() if event.failure:
                failure = replace(event.failure, message=self.redact(event.failure.message))
                return replace(event, failure=failure)
            case events.Notice():
                return replace(event, text=self.redact(event.text))
            case events.OptionAnswered() | events.NotTaken():
                return replace(event, refusal=self.redact(event.refusal))
            case events.ToolStarted():
                return replace(event, call=self._hide(event.call))
            case events.ToolFinished():
                return replace(event, output=self._hide(event.output), diff=self._hide(event.diff))
            case events.RequestOpened():  # not its questions, whose answers must quote them
                call, plan, always = self._hide([event.call, event.plan, event.always])
                reason = self.redact(event.reason)
                rule = event.rule if call == event.call else None  # which would store the secret
                return replace(event, call=call, plan=plan, always=always, rule=rule, reason=reason)
            case events.TextDelta():
                return replace(event, text=self._streamed(event.key, event.text))
            case events.ToolPrinted():
                return replace(event, text=self._hide(event.text))
            case events.TextFinished():
                self._tails.pop(event.key, None)
                return replace(event, text=self._hide(event.text))
        return event

    def _streamed(self, key: str, chunk: str) -> str:
        """A secret comes in several chunks, so what may prove to be one waits for the next."""
        tail = self._tails.pop(key, "")
        text = hide(tail + chunk, self._of_profile)
        start = min((_unfinished(secret, text) for secret in self._of_profile), default=len(text))
        if text[start:]:
            self._tails[key] = text[start:]
        return text[: start + STREAMED_AT_ONCE].removeprefix(tail[:STREAMED_AT_ONCE])

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return hide(value, self._of_profile)
        if isinstance(value, list | tuple):
            return type(value)(map(self._hide, value))
        if isinstance(value, dict):
            return {name: self._hide(each) for name, each in value.items()}
        return type(value)(**self._hide(vars(value))) if is_dataclass(type(value)) else value


def _unfinished(secret: str, text: str) -> int:
    """Where the text's end begins to spell the secret; its length if it does not."""
    starts = range(max(0, len(text) - len(secret)), len(text))
    return next((start for start in starts if secret.startswith(text[start:])), len(text))
