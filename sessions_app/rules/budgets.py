"""What may be used. Tokens count too, since not every agent says what it costs."""

from dataclasses import dataclass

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
    for amount, most, unit in ((usd, MOST_USD, "dollars"), (tokens, MOST_TOKENS, "tokens")):
        if amount is not None and not 0 < amount <= most:
            message = (
                f"A budget is more than 0 and at most {most:,} {unit}. For none, leave it out."
            )
            raise BadInput("bad_budget", message)
    return Budget(usd, tokens)
