from django.apps import AppConfig
from django.db.models.signals import post_delete, pre_delete
from django.utils.translation import gettext_lazy as _


class ReviewConfig(AppConfig):
    name = "review_app"
    verbose_name = _("Tasks and reviews")

    def ready(self) -> None:
        from review_app.landing.following import chat_deleted
        from review_app.races.store import entrant_deleted
        from review_app.supervisor import TaskSupervisor
        from sessions_app import supervision

        supervision.install(TaskSupervisor())
        pre_delete.connect(chat_deleted, "sessions_app.Chat")
        post_delete.connect(entrant_deleted, "review_app.Entrant")
