"""Making a request take effect once, however often it arrives."""

import hashlib
import inspect
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from http import HTTPStatus
from typing import Concatenate, ParamSpec, TypeVar, cast
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from orca_web.platform import logs
from orca_web.platform.database import refers_to_nothing
from orca_web.platform.english import _
from sessions_app.models import Chat, Operation
from sessions_app.models.ledger import MAX_OP_ID
from sessions_app.queries import sandbox_policy
from sessions_app.rules.refusals import BadInput, NotFound, Refusal
from sessions_app.rules.status import ChatRole

logger = logging.getLogger(__name__)

P = ParamSpec("P")
Answer = TypeVar("Answer", bound=Mapping[str, object])


@dataclass(frozen=True)
class Requester:
    user: User
    op_id: str | None = None  # made by the client; without one, a repeat is a new request


def operation(
    action: Callable[Concatenate[Operation, P], Answer],
) -> Callable[Concatenate[Requester, P], Answer]:
    """Answer a known `op_id` from the ledger; otherwise run the action.

    The action calls `record` in the transaction of its effect. Its positional arguments are the
    payload, which a repeat must match. Keyword-only ones are preconditions, which may differ.
    A refusal changed nothing, so it is not recorded.
    """
    signature = inspect.signature(action)

    @wraps(action)
    def once(requester: Requester, /, *args: P.args, **kwargs: P.kwargs) -> Answer:
        bound = signature.bind(None, *args, **kwargs)
        bound.apply_defaults()
        payload = json.dumps([action.__name__, bound.args], sort_keys=True, default=str)
        asked = Operation(
            user=requester.user,
            op_id=_checked(requester.op_id),
            kind=action.__name__,
            fingerprint=hashlib.sha256(payload.encode()).hexdigest(),
        )
        logs.also_about(op=asked.op_id)
        if known := _recorded(asked):
            return cast(Answer, known.answer)
        try:
            return action(asked, *args, **kwargs)
        except (IntegrityError, Refusal) as error:
            # A copy of this request may have committed since we looked.
            if known := _recorded(asked):
                return cast(Answer, known.answer)
            if refers_to_nothing(error):
                raise NotFound(_("What this was about has just been deleted.")) from error
            raise

    return once


def record(asked: Operation, answer: Answer, chat: Chat | None = None) -> Answer:
    # Every operation on a chat ends here, and is undone with its transaction.
    require_users_chat(chat)
    if chat and asked.kind not in sandbox_policy.NOT_DRIVING:
        sandbox_policy.require_may_drive(asked.user, chat)
    if chat and chat.is_prewarmed:
        chat.role = ChatRole.USER
    asked.answer, asked.chat = answer, chat
    asked.save(force_insert=True)
    logs.also_about(chat=asked.chat_id)
    transaction.on_commit(partial(logger.info, "%s by %s", asked.kind, asked.user))
    return answer


def require_users_chat(chat: Chat | None) -> None:
    if chat and chat.is_reviewer:
        message = _("This is a reviewer's chat, which can only be read. Act on its task instead.")
        raise Refusal("reviewer_chat", message)


def _checked(op_id: str | None) -> str:
    if not op_id:
        return str(uuid4())
    if len(op_id) > MAX_OP_ID or not op_id.isprintable():
        message = _("An op_id is up to %(limit)d printable characters.") % {"limit": MAX_OP_ID}
        raise BadInput("bad_op_id", message)
    return op_id


def _recorded(asked: Operation) -> Operation | None:
    known = Operation.objects.filter(user=asked.user, op_id=asked.op_id).first()
    if known and known.erased_at and known.kind == asked.kind:
        message = _("This was already done, and what it was about has since been deleted.")
        raise Refusal("deleted", message, HTTPStatus.GONE)
    if known and known.fingerprint != asked.fingerprint:
        raise Refusal("op_id_reused", _("This op_id was already used for a different request."))
    return known
