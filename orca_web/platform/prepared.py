"""Queries that a worker repeats every second. Building one takes far longer than running it."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import DateTimeField, Expression, QuerySet
from django.utils import timezone


class PresentTime(Expression):
    """`timezone.now()` as of each run of a prepared query."""

    output_field = DateTimeField()

    def as_sql(self, compiler: object, connection: object) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


def prepared_ids(build: Callable[..., QuerySet[Any, Any]]) -> Callable[..., list[UUID]]:
    """Runs the query of one column of ids that `build` returns.

    Its SQL is kept, so it may depend only on the arguments. For the time, use `PresentTime`.
    """

    @lru_cache(maxsize=64)
    def compiled(**which: Hashable) -> tuple[str, tuple[Any, ...]]:
        return build(**which).query.sql_with_params()

    def run(**which: Hashable) -> list[UUID]:
        sql, values = compiled(**which)
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        with connection.cursor() as cursor:
            cursor.execute(sql, [now if isinstance(v, PresentTime) else v for v in values])
            return [UUID(str(id_)) for (id_,) in cursor.fetchall()]

    return run
