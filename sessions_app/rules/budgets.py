"""What may be used. Tokens count too, since not every agent says what it costs."""

from dataclasses import dataclass

from orca_web.platform.english import _
from sessions_app.rules.refusals import BadInput

MOST_USD, MOST_TOKENS = 1_000_000, 10**15


@dataclass(frozen=True)
class Budget:
    usd: float | None = None
    tokens: int | None = None

    def __bool__(self) -> bool:
        return bool(self.usd or self.tokens)

    def reached_by(self, usd: float, tokens: int) -> "Budget":
        """The part of it that is spent."""
        if self.usd and usd >= self.usd:
            return Budget(usd=self.usd)
        return Budget(tokens=self.tokens if self.tokens and tokens >= self.tokens else None)


def checked_budget(usd: float | None, tokens: int | None) -> Budget:
    for amount, most, words in (
        (usd, MOST_USD, _("A budget is more than 0 and at most %(most)s dollars.")),
        (tokens, MOST_TOKENS, _("A budget is more than 0 and at most %(most)s tokens.")),
    ):
        if amount is not None and not 0 < amount <= most:
            remedy = _("For none, leave it out.")
            raise BadInput("bad_budget", words % {"most": f"{most:,}"} + f" {remedy}")
    return Budget(usd, tokens)
