from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from orca_web.platform.amounts import in_digits, typed_amount


class Amount(forms.Field):
    def __init__(self, complaint: Any, *, whole: bool) -> None:
        super().__init__(required=False)
        self.complaint, self.whole = complaint, whole

    def to_python(self, value: Any) -> float | None:
        try:
            return typed_amount(value, whole=self.whole) if value and value.strip() else None
        except ValueError:
            raise forms.ValidationError(self.complaint) from None

    def prepare_value(self, value: Any) -> Any:
        return in_digits(value) if isinstance(value, int | float) else value


class BudgetFields(forms.Form):
    budget_usd = Amount(_("Give the budget in dollars as a number, such as 2.50."), whole=False)
    budget_tokens = Amount(_("Give the tokens as a whole number, such as 500k or 2M."), whole=True)
