"""The Fleet page. It asks for its own body again every few seconds."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from sessions_app.actions.capacity import shortage
from sessions_app.actions.fleet import describe_hosts
from sessions_app.models import Clone, all_agents
from sessions_app.web.pages import in_shell

FAILED_CLONES_SHOWN_FOR = timedelta(hours=1)
CLOCK_TOLERANCE = 2  # seconds; a wake expires after 5


@require_safe
@never_cache
def page(request: HttpRequest) -> HttpResponse:
    tried_again = Clone.objects.filter(host=OuterRef("host"), created_at__gt=OuterRef("ended_at"))
    lately = timezone.now() - FAILED_CLONES_SHOWN_FOR
    failed = Q(~Exists(tried_again), repository=None, ended_at__gt=lately)
    clones = list(Clone.objects.filter(Q(ended_at=None) | failed).order_by("created_at"))
    labels = {name: agent.label for name, agent in all_agents().items()}
    hosts = [
        {
            **host,
            "waiting": shortage(UUID(host["id"])),
            "clones": [clone for clone in clones if str(clone.host_id) == host["id"]],
            "workers": [
                {
                    **worker,
                    "installed": [labels.get(name, name) for name in worker["agents"]],
                    "providers": [
                        provider | {"agent": labels.get(provider["agent"], provider["agent"])}
                        for provider in worker["providers"]
                    ],
                    "chats": sum(not provider["reviewer"] for provider in worker["providers"]),
                    "clock_is_off": abs(worker["clock_offset"]) > CLOCK_TOLERANCE,
                }
                for worker in host["workers"]
            ],
        }
        for host in describe_hosts()
    ]
    context = {"title": _("Fleet"), "hosts": hosts}
    if "hosts" in request.GET:
        return render(request, "fleet/hosts.html", context)
    return in_shell(request, "fleet/fleet.html", context)
