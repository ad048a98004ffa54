"""`/metrics`. All of it is read from the database, so every web process gives the same answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from review_app.models import Fault, Review
from review_app.rules.faults import FaultKind
from review_app.rules.states import ReviewState
from sessions_app.access import Need, requires
from sessions_app.models import Chat, Message, Operation
from sessions_app.models.workers import SERVING
from sessions_app.queries.fleet import describe_hosts
from sessions_app.rules.messages import MessageState
from sessions_app.rules.status import Status

Samples = Mapping[tuple[str, ...], float]
Family = tuple[str, str, tuple[str, ...], Samples]  # name, help, the names of its labels


@require_safe
@requires(Need.NO_ROLE)
def metrics(request: HttpRequest) -> HttpResponse:
    # Late, since most installations are never scraped.
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector

    class Everything(Collector):
        def collect(self) -> Iterator[Metric]:
            for name, meaning, labels, samples in (*_of_fleet(), *_of_work()):
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                family = kind(f"orca_{name}", meaning, labels=labels)
                for values, number in samples.items():
                    family.add_metric(values, number)
                yield family

    return HttpResponse(generate_latest(Everything()), content_type=CONTENT_TYPE_LATEST)


def _of_fleet() -> Iterator[Family]:
    up, workers, capacity, providers, memory = (Counter[tuple[str, ...]]() for _ in range(5))
    for host in describe_hosts():
        name = host["name"]
        up[name,] += host["state"] in SERVING
        providers.update({(name, "live"): 0, (name, "unverifiable"): 0})
        for worker in host["workers"]:
            workers[name, worker["state"]] += 1
            capacity[name,] += worker["capacity"]
            memory[name, "workers"] += worker["memory_bytes"]
            for provider in worker["providers"]:
                providers[name, provider["owner_verdict"]] += 1
                memory[name, "providers"] += provider["memory_bytes"] or 0
    yield "host_up", "Whether a worker of the host answers", ("host",), up
    yield "workers", "Workers that have not stopped", ("host", "state"), workers
    yield "capacity", "The sum of the workers' limits; 0 is none", ("host",), capacity
    yield "providers", "Leases, by owner verdict", ("host", "verdict"), providers
    yield "memory_bytes", "Resident memory at the last heartbeat", ("host", "of"), memory


def _of_work() -> Iterator[Family]:
    now = timezone.now()
    oldest = Message.objects.due().aggregate(at=Min("accepted_at"))["at"] or now
    chats = Chat.objects.listed().filter(archived_at=None)
    yield "chats", "Chats that are not archived", ("status",), _counts(chats, "status", Status)
    yield "messages", "Messages", ("state",), _counts(Message.objects.all(), "state", MessageState)
    waited: Samples = {(): (now - oldest).total_seconds()}
    yield "oldest_queued_seconds", "How long the oldest unpaused message has waited", (), waited
    yield "operations_total", "Rows in the ledger", (), {(): Operation.objects.count()}
    yield (
        "review_jobs",
        "Review jobs",
        ("state",),
        _counts(Review.objects.all(), "state", ReviewState),
    )
    faults = _counts(Fault.objects.all(), "kind", FaultKind)
    yield "review_faults_total", "Faults of reviewers", ("kind",), faults


def _counts(rows: QuerySet[Any], field: str, values: Iterable[str]) -> Samples:
    found = dict(rows.order_by().values_list(field).annotate(Count("pk")))
    return {(value,): found.get(value, 0) for value in values}
