"""Several prepared statements in one round trip, through libpq's pipeline mode.

psycopg's own pipeline saves the trips too, but spends more on each statement than a trip costs.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from select import POLLIN, poll
from time import monotonic
from typing import Any, NamedTuple

import psycopg
from psycopg import abc
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.generators import fetch_many, send
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg_pool import ConnectionPool

MOST_PREPARED = 300  # On one connection.
TRUSTED_FOR = 1  # Seconds after its last use for which a quiet connection needs no test.
TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
TIME_LOADER = psycopg.adapters.get_loader(TIMESTAMPTZ, Format.TEXT)

Rows = list[Any]


def with_fast_times(cursor: psycopg.Cursor[Any]) -> psycopg.Cursor[Any]:
    """Django reads times in Python. psycopg does it in C, with the same result in UTC."""
    assert TIME_LOADER
    cursor.adapters.register_loader(TIMESTAMPTZ, TIME_LOADER)
    return cursor


class Statement(NamedTuple):
    sql: str  # With %s for each value.
    values: Sequence[Any] = ()
    # Whether the values are compared as the types they have, not converted to their columns'.
    typed: bool = False
    then: Callable[[Rows], None] | None = None  # Is given the rows.


class Pipeline:
    """What one connection has prepared."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self.wire = connection, connection.pgconn
        self.context = with_fast_times(connection.cursor())
        self.names: dict[tuple[str, Any], bytes] = {}
        self.transformers: dict[str, abc.Transformer] = {}  # Each keeps its columns' loaders.
        self.used_at = float("-inf")

    def run(self, statements: Sequence[Statement]) -> list[Rows]:
        """In order. The first that fails raises its error, and those after it do not run."""
        if len(self.names) > MOST_PREPARED:
            self.checked(self.wire.exec_(b"DEALLOCATE ALL"))
            self.names, self.transformers = {}, {}
        bound = [self.bound(statement) for statement in statements]
        try:
            results = self.connection.wait(self.exchange(bound))
        except BaseException:
            self.connection.close()  # Answers may still be on their way.
            raise
        return [self.rows(*pair) for pair in zip(statements, results, strict=False)]

    def bound(self, statement: Statement) -> tuple[bytes, Sequence[Any]]:
        sql, count = statement.sql, len(statement.values)
        if sql not in self.transformers:
            self.transformers[sql] = Transformer(self.context)
        transformer = self.transformers[sql]
        values = transformer.dump_sequence(statement.values, [PyFormat.TEXT] * count)
        types = transformer.types if statement.typed else None
        if (sql, types) not in self.names:
            name = f"statement_{len(self.names)}".encode()
            numbered = sql % tuple(f"${place + 1}" for place in range(count))
            self.checked(self.wire.prepare(name, numbered.encode(), types))
            self.names[sql, types] = name
        return self.names[sql, types], values

    def exchange(self, bound: list[tuple[bytes, Sequence[Any]]]) -> Generator[Any, Any, Rows]:
        wire, results = self.wire, []
        if len(bound) == 1:
            return [wire.exec_prepared(*bound[0])]
        wire.enter_pipeline_mode()
        for name, values in bound:
            wire.send_query_prepared(name, values)
        wire.pipeline_sync()
        yield from send(wire)
        for _ in range(len(bound) + 1):  # The last answer is to the sync.
            results += yield from fetch_many(wire)
        wire.exit_pipeline_mode()
        return results

    def checked(self, result: PGresult) -> PGresult:
        if result.status == ExecStatus.FATAL_ERROR:
            error = error_from_result(result)
            raise psycopg.OperationalError(str(error)) if self.connection.closed else error
        return result

    def rows(self, statement: Statement, result: PGresult) -> Rows:
        rows: Rows = []
        if count := self.checked(result).ntuples:
            transformer = self.transformers[statement.sql]
            transformer.set_pgresult(result, set_loaders=transformer.pgresult is None)
            rows = transformer.load_rows(0, count, list)
        if statement.then:
            statement.then(rows)
        return rows

    def works(self) -> bool:
        """A server that has hung up has said so; one that has vanished takes a query to tell."""
        with suppress(psycopg.OperationalError):
            unread = poll()
            unread.register(self.wire.socket, POLLIN)
            if monotonic() > self.used_at + TRUSTED_FOR or unread.poll(0):
                ConnectionPool.check_connection(self.connection)
            self.used_at = monotonic()
            return True
        return False
