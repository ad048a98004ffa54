from django.utils import translation

from orca_web.platform.database import give_back_connection
from sessions_app.actions import alerts
from sessions_app.models import Alert, Receiver
from sessions_app.queries.alerts import describe
from sessions_app.runtime.jobs.work import Work


def send(work: Work) -> None:
    """One batch. It leaves a job for the next, or for the next try."""
    host_id = work.job.host_id
    if receiver := Receiver.objects.select_related("user").filter(id=work["receiver"]).first():
        try:
            if batch := alerts.next_batch(receiver, host_id):
                alerts.record_try(receiver, host_id, batch, _post(receiver, batch))
        finally:
            alerts.plan_next_try(receiver.id, host_id)


def _post(receiver: Receiver, batch: list[Alert]) -> str:
    """Returns why it failed, if it did."""
    from sessions_app.actions import posting

    give_back_connection()
    try:
        with translation.override(receiver.language):
            posting.post(receiver, describe(receiver, batch))
    except posting.Undelivered as failure:
        if isinstance(failure, posting.Unsubscribed):
            Receiver.objects.filter(id=receiver.id).delete()
        return str(failure)
    return ""
