"""A user's own webhooks and browsers."""

from typing import Literal, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from typing_extensions import TypedDict

from sessions_app.access import Need, requires
from sessions_app.actions import push_keys, receivers
from sessions_app.actions.receivers import ReceiverAnswer
from sessions_app.rules.alerts import ReceiverFormat
from sessions_app.web.api.bodies import NO_BODY, Change

router = Router(tags=["alerts"])


class NewWebhook(Change):
    url: str
    format: Literal["json", "ntfy"] = "json"


class PushKeys(Schema):
    p256dh: str = Field(max_length=200)
    auth: str = Field(max_length=200)


class NewSubscription(Change):
    endpoint: str
    keys: PushKeys
    label: str = Field("", description="To tell it from your other devices.")


class Webhooks(TypedDict):
    webhooks: list[ReceiverAnswer]


class PushKey(TypedDict):
    key: str


def origin_of(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").removesuffix("/")


@router.get("/webhooks", response=Webhooks)
@requires(Need.NO_ROLE)
def list_webhooks(request: HttpRequest) -> Webhooks:
    """Yours, with your push subscriptions. An address is a secret, so only its host is given."""
    return {"webhooks": receivers.receivers_of(cast(User, request.user))}


@router.post("/webhooks", response=ReceiverAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def add_webhook(request: HttpRequest, body: NewWebhook) -> ReceiverAnswer:
    """It gets the alerts of every repository that you operate."""
    what = (body.url, ReceiverFormat(body.format))
    return receivers.add_webhook(body.requester(request), *what, origin=origin_of(request))


@router.post("/webhooks/{receiver_id}/test", response=ReceiverAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def try_webhook(request: HttpRequest, receiver_id: UUID, body: Change = NO_BODY) -> ReceiverAnswer:
    """Sends a test alert at once. `error` says why it did not arrive."""
    return receivers.try_receiver(cast(User, request.user), receiver_id)


@router.delete("/webhooks/{receiver_id}", response=ReceiverAnswer)
@requires(Need.NO_ROLE)
def remove_webhook(
    request: HttpRequest, receiver_id: UUID, query: Query[Change], body: Change = NO_BODY
) -> ReceiverAnswer:
    return receivers.remove_receiver(body.or_in(query).requester(request), receiver_id)


@router.get("/push-key", response=PushKey)
@requires(Need.OPERATE_SOMEWHERE)
def push_key(request: HttpRequest) -> PushKey:
    """The `applicationServerKey` for your browsers to subscribe with."""
    return {"key": push_keys.public_key(cast(User, request.user))}


@router.post("/push-subscriptions", response=ReceiverAnswer)
@requires(Need.OPERATE_SOMEWHERE)
def add_push_subscription(request: HttpRequest, body: NewSubscription) -> ReceiverAnswer:
    what = (body.endpoint, body.keys.model_dump(), body.label)
    return receivers.add_browser(body.requester(request), *what, origin=origin_of(request))
