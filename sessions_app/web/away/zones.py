from urllib.parse import unquote

from django.http import HttpRequest

from sessions_app.rules.refusals import BadInput
from sessions_app.rules.schedules import checked_zone


def zone_of(request: HttpRequest) -> str:
    """The browser's, which the page leaves in a cookie."""
    try:
        return checked_zone(unquote(request.COOKIES.get("orca_zone", "UTC")))
    except BadInput:
        return "UTC"
