from datetime import timedelta

from django.utils import timezone

from orca_web.platform.prepared import PresentTime, prepared_ids
from sessions_app.models import HostJob
from tests.support import records


def test_a_prepared_query_is_built_once_and_follows_the_rows_and_the_clock(db, monkeypatch):
    built = []

    @prepared_ids
    def due(kind):
        built.append(kind)
        jobs = HostJob.objects.filter(kind=kind).exclude(run_after__gt=PresentTime())
        return jobs.values_list("id", flat=True)

    assert due(kind="clone") == []
    job, later = records.make_clone("/origin", "/new"), timezone.now() + timedelta(hours=1)
    assert (due(kind="clone"), due(kind="setup")) == ([job.id], [])
    HostJob.objects.update(run_after=later)
    assert due(kind="clone") == []
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert due(kind="clone") == [job.id]
    assert built == ["clone", "setup"]
