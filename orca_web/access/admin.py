from django.contrib import admin
from django.http import HttpRequest

from orca_web.access.models import Token


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin[Token]):
    """Tokens are listed, and revoked by deleting them."""

    fields = list_display = ("name", "user", "created")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False
