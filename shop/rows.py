"""Saving the rows that every ticket needs, with statements that are planned once.

`Row` stores what the ORM would, without its cost for each statement. It sends no signals.
"""

import json
from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.expressions import Combinable

from shop.connection import database
from shop.database.pipeline import Rows, Statement

MOST_ROWS = 10  # In one prepared insert.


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
            row.pk, row._state.adding, row._state.db = pk, False, DEFAULT_DB_ALIAS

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
