"""What a user does with their own tokens and password, and the API for that."""

from typing import cast

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router
from typing_extensions import TypedDict

from orca_web.access import tokens
from orca_web.access.models import Token
from sessions_app.access import Need, access_of, requires
from sessions_app.actions.ledger import Requester, operation, record
from sessions_app.models import Operation
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.web.api.bodies import NO_BODY, Change

LONGEST_NAME = 100

router = Router(tags=["account"])


class TokenAnswer(TypedDict):
    id: int
    name: str
    created_at: str


class NewTokenAnswer(TokenAnswer):
    token: str | None


class Tokens(TypedDict):
    tokens: list[TokenAnswer]


class Me(TypedDict):
    user: str
    staff: bool
    roles: dict[str, str]


class NewToken(Change):
    name: str


def make_token(requester: Requester, name: str) -> NewTokenAnswer:
    """Only the first answer has the secret, since not even the ledger keeps it."""
    secret = tokens.new_secret()
    made = create_token(requester, name, hashed=tokens.hash_of(secret))
    return {**made, "token": secret if tokens.find_token(secret) else None}


@operation
def create_token(asked: Operation, name: str, *, hashed: str) -> TokenAnswer:
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        message = _("A token's name is 1 to %(limit)d printable characters.")
        raise BadInput("bad_name", message % {"limit": LONGEST_NAME})
    if name in (tokens.STARTUP_TOKEN_NAME, tokens.TERMINAL_TOKEN_NAME, tokens.INVITATION_NAME):
        raise Refusal("name_taken", _("Orca keeps that name for a token of its own."))
    try:
        with transaction.atomic():
            return record(asked, _serialize_token(asked.user.tokens.create(name=name, hash=hashed)))
    except IntegrityError:
        raise Refusal("name_taken", _("You already have a token of that name.")) from None


@operation
def revoke_token(asked: Operation, token_id: int) -> TokenAnswer:
    with transaction.atomic():
        token = asked.user.tokens.filter(id=token_id).first()
        if token is None:
            raise NotFound(_("You have no such token."))
        answer = _serialize_token(token)
        token.delete()
        return record(asked, answer)


@operation
def set_password(asked: Operation, *, password: str) -> dict[str, str]:
    asked.user.set_password(password)
    with transaction.atomic():
        asked.user.save(update_fields=["password"])
        return record(asked, {"user": asked.user.username})


def _serialize_token(token: Token) -> TokenAnswer:
    return {"id": token.id, "name": token.name, "created_at": token.created.isoformat()}


@router.get("/me", response=Me)
@requires(Need.NO_ROLE)
def read_me(request: HttpRequest) -> Me:
    """`roles` is by repository. Staff have none, and may do everything."""
    access = access_of(request)
    roles = {str(id_): "operate" if id_ in access.operated else "view" for id_ in access.viewed}
    return {"user": request.user.get_username(), "staff": access.staff, "roles": roles}


@router.get("/tokens", response=Tokens)
@requires(Need.NO_ROLE)
def list_tokens(request: HttpRequest) -> Tokens:
    return {"tokens": list(map(_serialize_token, cast(User, request.user).tokens.order_by("id")))}


@router.post("/tokens", response=NewTokenAnswer)
@requires(Need.NO_ROLE)
def add_token(request: HttpRequest, body: NewToken) -> NewTokenAnswer:
    """`token` is shown this once. A repeat has null there."""
    return make_token(body.requester(request), body.name)


@router.delete("/tokens/{token_id}", response=TokenAnswer)
@requires(Need.NO_ROLE)
def remove_token(request: HttpRequest, token_id: int) -> TokenAnswer:
    """Also signs out the browsers that signed in with it."""
    return revoke_token(NO_BODY.requester(request), token_id)
