from review_app.models.jobs import Attempt, Check, Fault, Job, Outcome, Read
from review_app.models.settings import RepositorySettings, settings_of
from review_app.models.tasks import NextTask, Task, TaskEvent

__all__ = [
    "Attempt",
    "Check",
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
