from typing import Any, cast

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.models import User
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from orca_web.access import guesses
from orca_web.access.tokens import find_token


class TokenForm(forms.Form):
    token = forms.CharField(
        label=_("Token"),
        widget=forms.PasswordInput(attrs={"autofocus": True, "autocomplete": "off"}),
    )

    def clean_token(self) -> str:
        given: str = self.cleaned_data["token"]
        # The field hides what is pasted, so a whole link cannot be trimmed there.
        token = QueryDict(given.partition("/login?")[2]).get("token", given)
        # No token holds a space, but a "+" typed into an address arrives as one.
        token = token.replace(" ", "+")
        found = find_token(token)
        if found is None:
            raise forms.ValidationError(_("That token is wrong or was revoked."))
        self.found = found
        return token

    def get_user(self) -> User:
        return self.found.user


class PasswordForm(AuthenticationForm):
    def __init__(self, request: HttpRequest, data: QueryDict | None) -> None:
        super().__init__(request, data)
        self.fields["username"].widget.attrs["autofocus"] = False  # the token has the focus

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        with guesses.counted(self.request, self.cleaned_data["username"]):
            return super().clean()


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, request: HttpRequest, data: QueryDict | None) -> None:
        super().__init__(cast(User, request.user), data, label_suffix="")
        self._request = request

    def clean_old_password(self) -> str:
        with guesses.counted(self._request, self.user.get_username()):
            return super().clean_old_password()
