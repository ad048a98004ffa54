from dataclasses import replace
from uuid import UUID

from django.conf import settings
from django.db import models

from orca_web.platform.review_settings import Settings
from sessions_app.models import Repository


class RepositorySettings(models.Model):
    repository = models.OneToOneField(
        Repository, models.CASCADE, primary_key=True, related_name="+"
    )
    overrides = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "repository settings"

    def __str__(self) -> str:
        return str(self.repository)


def settings_of(repository_id: UUID) -> Settings:
    own = RepositorySettings.objects.filter(repository=repository_id).first()
    return replace(settings.ORCA.reviews, **own.overrides) if own else settings.ORCA.reviews
