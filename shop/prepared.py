"""The statements that every ticket needs, compiled once and planned once.

Django spends several times longer building a short statement than PostgreSQL spends running it.
`@prepared` and `Row` give the same results as the ORM without that cost. They send no signals.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import cached_property, lru_cache, partial
from typing import Any, Generic, TypeVar, cast

from django.db import connections, models, transaction
from django.db.models import Expression, Field, QuerySet
from django.db.models.base import ModelState
from django.db.models.expressions import Combinable
from psycopg.sql import quote

from shop.database.base import DatabaseWrapper
from shop.database.pipeline import Rows, Statement

Found = TypeVar("Found", bound=models.Model)
ALIAS = "default"
MOST_ROWS = 10  # In one prepared insert.


def database() -> DatabaseWrapper:
    return cast(DatabaseWrapper, connections[ALIAS])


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
        state.adding, state.db = False, ALIAS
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
        return Compiled(self.rows.query.clone().get_compiler(ALIAS))

    @cached_property
    def condition(self) -> Template:
        query = self.rows.query
        return Template(*query.get_compiler(ALIAS).compile(query.where))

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


class Columns:
    """The fields named, or all but the id."""

    def __init__(self, model: Any, names: tuple[str, ...] | None) -> None:
        own = [field for field in model._meta.concrete_fields if not field.primary_key]
        fields = own if names is None else [model._meta.get_field(name) for name in names]
        self.names = [field.attname for field in fields]
        self.json = [field.attname for field in fields if isinstance(field, models.JSONField)]
        self.links = [field for field in fields if field.is_relation]
        table, quoted = model._meta.db_table, [f'"{field.column}"' for field in fields]
        self.update = f'UPDATE "{table}" SET {", ".join(f"{name} = %s" for name in quoted)}'  # noqa: S608
        self.insert = f'INSERT INTO "{table}" ({", ".join(quoted)})'
        self.slots = f"({', '.join(['%s'] * len(fields))})"

    def stored(self, values: dict[str, Any]) -> list[Any]:
        """As they are now, however long the statement waits."""
        texts = {name: json.dumps(values[name]) for name in self.json if values[name] is not None}
        return list(map((values | texts).__getitem__, self.names))


@lru_cache(maxsize=1000)
def columns_of(model: Any, names: tuple[str, ...] | None = None) -> Columns:
    return Columns(model, names)


def inserting(rows: Sequence["Row"]) -> Statement:
    def number(ids: Rows) -> None:
        for row, (pk,) in zip(rows, ids, strict=True):
            row.pk, row._state.adding, row._state.db = pk, False, ALIAS

    columns = columns_of(type(rows[0]))
    sql = f'{columns.insert} VALUES {", ".join([columns.slots] * len(rows))} RETURNING "id"'
    return Statement(sql, [value for row in rows for value in row.stored(columns)], then=number)


def insert(rows: Sequence["Row"]) -> None:
    """Like `bulk_create`, for new rows of one model. In a batch, they get their ids with it."""
    for start in range(0, len(rows), MOST_ROWS):
        database().tell(inserting(rows[start : start + MOST_ROWS]))


class Row(models.Model):
    """A model with an automatic `id` and no `auto_now` or file field, whose rows are not deleted.

    Its plain saves are prepared. Django does the others.
    """

    class Meta:
        abstract = True

    def save(self, *, update_fields: Iterable[str] | None = None, **options: Any) -> None:
        names = None if update_fields is None else tuple(update_fields)
        values = vars(self)
        plain = not any(issubclass(kind, Combinable) for kind in set(map(type, values.values())))
        if plain and self.pk is None and names is None and not options.get("force_update"):
            database().ask(inserting([self]))
            return
        columns = columns_of(type(self), names)
        loaded = columns.names and values.keys() >= set(columns.names)
        if plain and loaded and not options and not self._state.adding:
            sql = f'{columns.update} WHERE "id" = %s'
            database().tell(Statement(sql, [*self.stored(columns), self.pk]))
        else:
            super().save(update_fields=names, **options)

    def stored(self, columns: Columns) -> list[Any]:
        values, related = vars(self), self._state.fields_cache
        if any(values[link.attname] is None and related.get(link.name) for link in columns.links):
            self._prepare_related_fields_for_save("save")  # type: ignore[attr-defined]
        return columns.stored(values)

    def snapshot(self) -> dict[str, Any]:
        values = vars(self).copy()
        for name in columns_of(type(self)).json:
            values[name] = deepcopy(values[name]) if values[name] else type(values[name])()
        return values

    def save_changes(self, snapshot: dict[str, Any]) -> bool:
        """Saves the fields that differ from the snapshot, and says whether any did."""
        values = vars(self)
        names = [name for name in columns_of(type(self)).names if values[name] != snapshot[name]]
        if names:
            self.save(update_fields=names)
        return bool(names)
