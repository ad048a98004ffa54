from enum import StrEnum

from django.db import models


def choices(values: type[StrEnum]) -> list[tuple[str, str]]:
    return [(member.value, member.value.replace("_", " ")) for member in values]


def one_of(field: str, values: type[StrEnum], name: str) -> models.CheckConstraint:
    allowed = [member.value for member in values]
    return models.CheckConstraint(condition=models.Q(**{f"{field}__in": allowed}), name=name)
