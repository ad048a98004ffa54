from review_app.models.jobs import Attempt, Fault, Job, Outcome, Read
from review_app.models.settings import RepositorySettings, settings_of
from review_app.models.tasks import NextTask, Task, TaskEvent

__all__ = [
    "Attempt",
    "Fault",
    "Job",
    "NextTask",
    "Outcome",
    "Read",
    "RepositorySettings",
    "Task",
    "TaskEvent",
    "settings_of",
]
