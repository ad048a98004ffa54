"""The Fleet page. It asks for its own body again every few seconds."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from sessions_app import job_kinds
from sessions_app.access import Need, requires
from sessions_app.models import HostJob, all_agents
from sessions_app.queries.capacity import shortage
from sessions_app.queries.fleet import describe_hosts
from sessions_app.rules.jobs import HostJobState
from sessions_app.web.shell.pages import in_shell

FAILED_CLONES_SHOWN_FOR = timedelta(hours=1)
CLOCK_TOLERANCE = 2  # seconds; a wake expires after 5


@require_safe
@requires(Need.STAFF)
def page(request: HttpRequest) -> HttpResponse:
    every = HostJob.objects.filter(kind=job_kinds.CLONE)
    tried_again = every.filter(host=OuterRef("host"), created_at__gt=OuterRef("ended_at"))
    lately = timezone.now() - FAILED_CLONES_SHOWN_FOR
    failed = Q(~Exists(tried_again), state=HostJobState.FAILED, ended_at__gt=lately)
    clones = list(every.filter(Q(ended_at=None, cancelled=False) | failed).order_by("created_at"))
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
