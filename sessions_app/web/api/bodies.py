from typing import cast

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Field, Schema
from pydantic import ConfigDict

from sessions_app.actions.ledger import Requester


class Change(Schema):
    """The body of a request that changes something."""

    # A misspelt `permission_mode` or `op_id` must not be taken for an absent one.
    model_config = ConfigDict(extra="forbid")

    op_id: str | None = Field(default=None, description="Repeat it to get the first answer again.")

    def requester(self, request: HttpRequest) -> Requester:
        return Requester(cast(User, request.user), self.op_id)

    def or_in(self, query: "Change") -> "Change":
        """For a DELETE, which some clients cannot send with a body."""
        return self if self.op_id else query


NO_BODY = Change()
