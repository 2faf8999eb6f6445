"""The queries that every ticket needs, compiled once and planned once.

Django spends several times longer building a short statement than PostgreSQL spends running it.
`@prepared` gives the same results as the ORM without that cost.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, models, transaction
from django.db.models import Expression, Field, QuerySet
from django.db.models.base import ModelState
from psycopg.sql import quote

from shop.connection import database
from shop.database.base import DatabaseWrapper
from shop.database.pipeline import Rows, Statement
from shop.rows import columns_of

Found = TypeVar("Found", bound=models.Model)


class Slot(Expression):
    """Stands for one argument while a queryset is compiled."""

    def __init__(self, place: int) -> None:
        super().__init__(output_field=Field())
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class Template:
    """Compiled SQL, and where its arguments go."""

    def __init__(self, sql: str, values: Sequence[Any]) -> None:
        # Constants go into the text, so that the one plan can use partial indexes.
        texts = ("%s" if isinstance(v, Slot) else quote(v).replace("%", "%%") for v in values)
        self.sql = sql.replace("%%", "%%%%") % tuple(texts)
        self.places = [value.place for value in values if isinstance(value, Slot)]

    def values(self, arguments: Sequence[object]) -> list[object]:
        return [arguments[place] for place in self.places]


class Shape:
    """Which of a row's columns make one object, and the objects joined to it."""

    def __init__(self, info: dict[str, Any], columns: list[Any]) -> None:
        self.info, self.model, places = info, info["model"], info["select_fields"]
        self.part = slice(places[0], places[-1] + 1)
        self.names = [columns[place].target.attname for place in places]
        self.key = places[self.names.index(self.model._meta.pk.attname)]
        self.joined = [Shape(related, columns) for related in info.get("related_klass_infos", ())]

    def instance(self, row: list[Any]) -> Any:
        found, state = self.model.__new__(self.model), ModelState()  # As unpickling makes one.
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        vars(found).update(zip(self.names, row[self.part], strict=True), _state=state)
        for shape in self.joined:
            related = None if row[shape.key] is None else shape.instance(row)
            shape.info["local_setter"](found, related)
            if related is not None:
                shape.info["remote_setter"](related, found)
        return found


class Compiled(Template):
    """A queryset's SQL, and how Django would turn its rows into objects."""

    def __init__(self, compiler: Any) -> None:
        super().__init__(*compiler.as_sql())
        self.columns = [column for column, _, _ in compiler.select]
        self.converters = compiler.get_converters(self.columns)
        self.annotations, self.info = compiler.annotation_col_map, compiler.klass_info

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.info, self.columns)

    def convert(self, db: DatabaseWrapper, rows: Rows) -> None:
        for row in rows:
            for place, (functions, column) in self.converters.items():
                for convert in functions:
                    row[place] = convert(row[place], column, db)

    def instance(self, row: list[Any]) -> Any:
        found = self.shape.instance(row)
        for name, place in self.annotations.items():
            setattr(found, name, row[place])
        return found


class prepared(Generic[Found]):  # noqa: N801 (a decorator)
    """Makes a function that builds a queryset return its rows. The function runs only once.

    So it may only compare its arguments with columns, and one plan must suit them all.
    """

    def __init__(self, build: Callable[..., QuerySet[Found]]) -> None:
        self.build = build

    @cached_property
    def rows(self) -> QuerySet[Found]:
        return self.build(*map(Slot, range(self.build.__code__.co_argcount)))

    @cached_property
    def compiled(self) -> Compiled:
        return Compiled(self.rows.query.clone().get_compiler(DEFAULT_DB_ALIAS))

    @cached_property
    def condition(self) -> Template:
        query = self.rows.query
        return Template(*query.get_compiler(DEFAULT_DB_ALIAS).compile(query.where))

    def statement(
        self, db: DatabaseWrapper, arguments: Sequence[object], limit: int | None = None
    ) -> Statement:
        if self.rows.query.select_for_update and not db.in_atomic_block:
            raise transaction.TransactionManagementError("A lock needs a transaction.")
        compiled = self.compiled
        sql = compiled.sql if limit is None else f"{compiled.sql} LIMIT {limit:d}"
        return Statement(sql, compiled.values(arguments), True, partial(compiled.convert, db))

    def values(self, *arguments: object, limit: int | None = None) -> Rows:
        db = database()
        return db.ask(self.statement(db, arguments, limit))[0]

    def __call__(self, *arguments: object, limit: int | None = None) -> list[Found]:
        return [self.compiled.instance(row) for row in self.values(*arguments, limit=limit)]

    def dicts(self, *arguments: object) -> list[dict[str, Any]]:
        names: Any = self.rows.query.selected
        return [dict(zip(names, row, strict=True)) for row in self.values(*arguments)]

    def first(self, *arguments: object) -> Found | None:
        return next(iter(self(*arguments)), None)

    def one(self, *arguments: object) -> Found:
        for row in self(*arguments):
            return row
        raise self.rows.model.DoesNotExist  # type: ignore[attr-defined]

    def update(self, *arguments: object, **values: object) -> int:
        """Like the queryset's own, for one that joins no other table."""
        columns = columns_of(self.rows.model, tuple(values))
        sql = f"{columns.update} WHERE {self.condition.sql} RETURNING 1"
        given = [*columns.stored(values), *self.condition.values(arguments)]
        return len(database().ask(Statement(sql, given))[0])


def together(*calls: tuple[Any, ...]) -> list[list[Any]]:
    """Runs prepared functions, each given with its arguments, in order and in one round trip."""
    db = database()
    answers = db.ask(*(query.statement(db, arguments) for query, *arguments in calls))
    return [
        [query.compiled.instance(row) for row in rows]
        for (query, *_), rows in zip(calls, answers, strict=True)
    ]
