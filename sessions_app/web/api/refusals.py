"""Every refusal has one shape: a code for programs and a message for people."""

import logging
from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import Http404, HttpRequest, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from sessions_app.rules.messages import MAX_CHARACTERS
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable

logger = logging.getLogger(__name__)


def install(api: NinjaAPI) -> None:
    kinds = (Refusal, ValidationError, HttpError, Http404, OperationalError, RequestDataTooBig)
    for kind in kinds:
        api.add_exception_handler(kind, _refuse)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return _refuse(request, NotFound(_("There is no such route. See /api/v1/openapi.json.")))


def as_refusal(error: object) -> Refusal:
    match error:
        case Refusal():
            return error
        case ValidationError():
            faults = [f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors]
            return BadInput("invalid_request", "; ".join(faults))
        case RequestDataTooBig() | HttpError(__cause__=RequestDataTooBig()):
            message = _("The request is too large. A message holds up to %(limit)s characters.")
            message %= {"limit": f"{MAX_CHARACTERS:,}"}
            return Refusal("request_too_large", message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        case HttpError():
            message = f"{error}: {error.__cause__}" if error.__cause__ else str(error)
            return Refusal("invalid_request", message, error.status_code)
        case OperationalError():
            logger.warning("The database refused a request: %s", error)
            message = _("Orca could not store this: %(cause)s.") % {"cause": error}
            return Unavailable("storage_unavailable", message)
        case _:
            return NotFound(_("There is nothing with that id."))


def _refuse(request: HttpRequest, error: object) -> JsonResponse:
    refusal = as_refusal(error)
    return JsonResponse({"code": refusal.code, "message": refusal.message}, status=refusal.status)
