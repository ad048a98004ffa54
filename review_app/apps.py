from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReviewConfig(AppConfig):
    name = "review_app"
    verbose_name = _("Tasks and reviews")

    def ready(self) -> None:
        from review_app.supervisor import TaskSupervisor
        from sessions_app import supervision

        supervision.install(TaskSupervisor())
