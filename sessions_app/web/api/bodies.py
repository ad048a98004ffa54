from typing import cast

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.params.models import ParamModel
from pydantic import ConfigDict

from sessions_app.actions.ledger import Requester

# Each route has about three models, and building all their validators was a sixth of a start.
for base in (Schema, ParamModel):
    base.model_config["defer_build"] = True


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
