from enum import StrEnum
from typing import Any

from django.db import models

from sessions_app.rules.lifecycle import Move


def choices(values: type[StrEnum]) -> list[tuple[str, str]]:
    return [(member.value, member.value.replace("_", " ")) for member in values]


def one_of(field: str, values: type[StrEnum], name: str) -> models.CheckConstraint:
    allowed = [member.value for member in values]
    return models.CheckConstraint(condition=models.Q(**{f"{field}__in": allowed}), name=name)


def move_rows(rows: models.QuerySet[Any], move: Move, **fields: object) -> int:
    """Moves those whose state allows it, and returns how many did. The database settles a race."""
    return rows.filter(state__in=move.sources).update(state=move.target, **fields)
