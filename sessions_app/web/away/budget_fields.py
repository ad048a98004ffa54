import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy

THOUSANDS = re.compile(r"[, _](?=\d{3}(?!\d))")


class Amount(forms.FloatField):
    """As people type one: $5, or 2,000,000."""

    def __init__(self, complaint: Any) -> None:
        super().__init__(required=False, error_messages={"invalid": complaint})

    def to_python(self, value: Any) -> Any:
        typed = THOUSANDS.sub("", (value or "").strip().strip("$ "))
        return super().to_python(typed.replace(",", "."))


class BudgetFields(forms.Form):
    budget_usd = Amount(gettext_lazy("The budget in dollars must be a number."))
    budget_tokens = Amount(gettext_lazy("The budget in tokens must be a number."))

    def clean_budget_tokens(self) -> int | None:
        tokens = self.cleaned_data["budget_tokens"]
        return None if tokens is None else round(tokens)
