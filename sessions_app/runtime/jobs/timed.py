"""Work that was asked for at a set time."""

from sessions_app.actions.chats.going_on import go_on_as_planned
from sessions_app.runtime.jobs.work import Work


def go_on(work: Work) -> None:
    go_on_as_planned(work["stoppage"])
