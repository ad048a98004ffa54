"""Every refusal has one shape: a code for programs and a message for people."""

import logging
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Router
from ninja.errors import HttpError, ValidationError

from orca_web.platform import disk
from orca_web.platform.translating import translated
from sessions_app.access import Need, requires
from sessions_app.rules.messages import MAX_CHARACTERS
from sessions_app.rules.refusals import BadInput, NotFound, Refusal, Unavailable

logger = logging.getLogger(__name__)

LONGEST_COMPLAINT = 1000  # it quotes the names of fields, which the client chose


class RefusingAPI(NinjaAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._needs: defaultdict[str, dict[str, Need | None]] = defaultdict(dict)  # by route
        self._needs[""]["*"] = self._needs["openapi.json"]["*"] = Need.NO_ROLE
        kinds = (Refusal, ValidationError, HttpError, Http404, OperationalError, RequestDataTooBig)
        for kind in kinds:
            self.add_exception_handler(kind, _refuse)

    def add_routes(self, router: Router) -> None:
        """Ninja makes one view of all the operations at an address, which gets all their needs."""
        self.add_router("", router)
        for path, view in router.path_operations.items():
            needs = self._needs[path.replace("{", "<").replace("}", ">").lstrip("/")]
            for operation in view.operations:
                need = getattr(operation.view_func, "needs", {}).get("*")
                needs |= dict.fromkeys(operation.methods, need)
                needs.setdefault("*", need)  # for a method that is about to be refused

    @property
    def urls(self) -> tuple[list[Any], str, str]:
        patterns, app, namespace = super().urls
        for pattern in patterns:
            if isinstance(pattern, URLPattern):
                pattern.callback = _refusing(pattern.callback)
                vars(pattern.callback)["needs"] = self._needs[str(pattern.pattern)]
        return patterns, app, namespace


@csrf_exempt
@requires(Need.NO_ROLE)
def no_such_route(request: HttpRequest) -> JsonResponse:
    return _refuse(request, NotFound(_("There is no such route. See /api/v1/openapi.json.")))


def as_refusal(error: object) -> Refusal:
    match error:
        case Refusal():
            return error
        case ValidationError() if all(fault["loc"][0] != "path" for fault in error.errors):
            faults = [f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors]
            return BadInput("invalid_request", "; ".join(faults)[:LONGEST_COMPLAINT])
        case RequestDataTooBig() | HttpError(__cause__=RequestDataTooBig()):
            message = _("The request is too large. A message holds up to %(limit)s characters.")
            message %= {"limit": f"{MAX_CHARACTERS:,}"}
            return Refusal("request_too_large", message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        case HttpError():
            message = f"{error}: {error.__cause__}" if error.__cause__ else str(error)
            return Refusal("invalid_request", message, error.status_code)
        case OperationalError():
            disk.note(error)
            logger.warning("The database refused a request: %s", error)
            message = _("Orca could not use its database: %(cause)s.") % {"cause": error}
            return Unavailable("storage_unavailable", message)
        case _:
            return NotFound(_("There is nothing with that id."))


def _refuse(request: HttpRequest, error: object) -> JsonResponse:
    refusal = as_refusal(error)
    body = {"code": refusal.code, "message": translated(refusal.message)}
    if refusal.owner_verdict:
        body["owner_verdict"] = refusal.owner_verdict
    return JsonResponse(body, status=refusal.status)


def _refusing(view: Callable[..., Any]) -> Callable[..., HttpResponse]:
    """Ninja answers for its root, and to a wrong method, without asking our handlers."""

    @csrf_exempt
    @wraps(view)
    def refusing(request: HttpRequest, **ids: object) -> HttpResponse:
        try:
            response: HttpResponse = view(request, **ids)
        except Http404:
            return no_such_route(request)
        if response.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            allowed = response["Allow"]
            message = _("This route takes only %(methods)s.") % {"methods": allowed}
            response = _refuse(
                request, Refusal("method_not_allowed", message, response.status_code)
            )
            response["Allow"] = allowed
        return response

    return refusing
