"""Work that was asked for at a set time."""

from datetime import datetime
from uuid import UUID

from sessions_app.actions.automations import running
from sessions_app.actions.chats.going_on import go_on_as_planned
from sessions_app.runtime.jobs.work import Work


def go_on(work: Work) -> None:
    go_on_as_planned(work["stoppage"])


def run_automation(work: Work) -> None:
    running.run_as_planned(UUID(work["automation"]), datetime.fromisoformat(work["due_at"]))
