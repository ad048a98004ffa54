"""Amounts of dollars and tokens, as people type them: $2.50, 2,50, 1,000,000 or 500k."""

import re
from decimal import Decimal

TYPED = re.compile(r"(?:\$|usd)? ?([\d.,' _]{1,30}?) ?([km]?) ?(?:\$|usd|dollars?|tokens?)?", re.A)
GROUPED = re.compile(r"([1-9]\d{0,2}([,.' _])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)?")
PLAIN = re.compile(r"\d+[.,]?\d*|[.,]\d+")
SCALES = {"": 1, "k": 10**3, "m": 10**6}


def typed_amount(typed: str, *, whole: bool = False) -> float:
    """Raises ValueError. Only an amount that must be `whole` takes 1.000 for a thousand."""
    if not (found := TYPED.fullmatch(" ".join(typed.lower().split()))):
        raise ValueError(typed)
    digits, scale = found[1], SCALES[found[2]]
    has_a_point = PLAIN.fullmatch(digits) and "." in digits and (scale > 1 or not whole)
    if (grouped := GROUPED.fullmatch(digits)) and not has_a_point:
        digits = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    if not PLAIN.fullmatch(digits):
        raise ValueError(typed)
    amount = Decimal(digits.replace(",", ".")) * scale
    if whole and amount != int(amount):
        raise ValueError(typed)
    return int(amount) if whole else float(amount)


def in_digits(amount: float) -> str:
    """In a form that `typed_amount` reads back: 5, 2.50, 0.001 or 2,000,000."""
    units, _point, fraction = f"{amount:,.8f}".rstrip("0").partition(".")
    return f"{units}.{fraction:0<2}" if fraction else units
