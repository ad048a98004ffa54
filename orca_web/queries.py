"""Queries that are compiled once.

Django takes several times as long to build a small query as the database takes to answer it, and
a send or a drawing makes dozens. This leans on Django's SQL compiler, so look here when upgrading.
"""

from collections.abc import Callable
from copy import copy
from datetime import datetime
from functools import lru_cache
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.sql.compiler import SQLCompiler

P = ParamSpec("P")
Row = TypeVar("Row")

FIELDS: dict[type, Callable[[], "models.Field[Any, Any]"]] = {
    UUID: models.UUIDField,
    int: models.BigIntegerField,
    str: models.TextField,
    datetime: models.DateTimeField,
}
MOST_SHAPES = 64

_Plan = tuple["models.QuerySet[Any, Any]", SQLCompiler, str, tuple[Any, ...]]


class Compiled(Generic[P, Row]):
    """Decorates a function that returns a queryset. Calling it then gives the rows.

    A positional argument is a parameter of the SQL, so the function cannot look at its value, and
    the time must be one too. Keyword arguments may shape the query: each set is compiled apart.
    """

    def __init__(self, build: Callable[P, models.QuerySet[Any, Row]]) -> None:
        self._build: Callable[..., models.QuerySet[Any, Row]] = build
        self._plan: Callable[..., _Plan] = lru_cache(MOST_SHAPES)(self._compile)

    def __call__(self, *values: P.args, **shape: P.kwargs) -> list[Row]:
        try:
            template, planned, sql, parameters = self._plan(len(values), **shape)
        except EmptyResultSet:  # Django makes no SQL for a filter such as `id__in=[]`
            return []
        compiler: Any = copy(planned)
        connection = compiler.connection = connections[DEFAULT_DB_ALIAS]
        bound = [
            each.output_field.get_db_prep_value(values[each.position], connection)
            if isinstance(each, _Slot)
            else each
            for each in parameters
        ]
        compiler.as_sql = lambda: (sql, bound)
        rows: Any = template.all()
        rows.query.get_compiler = lambda using: compiler
        return list(rows)

    def first(self, *values: P.args, **shape: P.kwargs) -> Row | None:
        return next(iter(self(*values, **shape)), None)

    def _compile(self, count: int, **shape: object) -> _Plan:
        kinds = list(get_type_hints(self._build).values())[:count]
        slots = [_Slot(position, FIELDS[kind]()) for position, kind in enumerate(kinds)]
        template, again = self._build(*slots, **shape), self._build(*slots, **shape)
        compiler: Any = template.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        # As text, since psycopg's wrappers of values are never equal.
        if repr((sql, parameters)) != repr(again.query.sql_with_params()):
            raise TypeError(f"{self._build.__name__} makes another query each time.")
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        compiler.get_converters = lambda _columns: converters
        return template, compiler, sql, tuple(parameters)


class _Slot(models.Expression):
    def __init__(self, position: int, output_field: "models.Field[Any, Any]") -> None:
        super().__init__(output_field)
        self.position = position

    def __repr__(self) -> str:
        return f"${self.position}"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]
