"""Tells django-ninja, and so OpenAPI, of the checks that `RequireAccess` has already made."""

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth


class BearerAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return request.user if request.user.is_authenticated else None


# The middleware checks CSRF, since ninja's refusal has neither our code nor the reason.
API_AUTH = [BearerAuth(), SessionAuth(csrf=False)]
