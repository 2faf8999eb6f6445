"""Django's PostgreSQL backend, in which a write can wait to travel with the next statement.

Statements reach the server in the order in which they were made, so each sees all before it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import Error
from django.db.backends.postgresql import base
from psycopg.pq import TransactionStatus

from shop.database.pipeline import Pipeline, Rows, Statement, with_fast_times

BEGIN, COMMIT = Statement("BEGIN"), Statement("COMMIT")


class DatabaseWrapper(base.DatabaseWrapper):
    pipeline: Pipeline

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.batches = False
        self.waiting: list[Statement] = []

    @contextmanager
    def batching(self) -> Iterator[None]:
        """For a transaction. A write that is refused raises later, at the commit at the latest."""
        before, self.batches = self.batches, self.in_atomic_block
        try:
            yield
        finally:
            self.batches = before

    def tell(self, statement: Statement) -> None:
        """For a statement whose answer can wait."""
        if self.batches and not self.watched:
            self.validate_no_broken_transaction()
            self.waiting.append(statement)
        else:
            self.ask(statement)

    def ask(self, *statements: Statement) -> list[Rows]:
        """Returns the rows of each."""
        if self.watched:
            return [self.through_cursor(statement) for statement in statements]
        if self.connection is None:
            self.ensure_connection()
        self.validate_no_broken_transaction()
        return self.send(*statements)[-len(statements) :]

    def send(self, *statements: Statement) -> list[Rows]:
        waiting, self.waiting = self.waiting, []
        idle = self.pipeline.wire.transaction_status == TransactionStatus.IDLE
        opening = [BEGIN] if idle and not self.autocommit else []
        try:
            return self.pipeline.run([*opening, *waiting, *statements])
        except BaseException:
            self.needs_rollback = self.in_atomic_block
            with self.wrap_database_errors:
                raise

    @property
    def watched(self) -> bool:
        """Whether someone is counting or rewriting statements."""
        return bool(self.execute_wrappers or self.queries_logged)

    def through_cursor(self, statement: Statement) -> Rows:
        with self.cursor() as cursor:
            cursor.execute(statement.sql, statement.values)
            rows = [list(row) for row in cursor.fetchall()] if cursor.description else []
        if statement.then:
            statement.then(rows)
        return rows

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Django's own health check would cost a round trip each time that the pool lends one."""
        while True:
            connection = super().get_new_connection(conn_params)
            if not hasattr(connection, "prepared_here"):
                connection.prepared_here = Pipeline(connection)
            self.pipeline, self.waiting = connection.prepared_here, []
            if not self.pool or self.pipeline.works():
                return connection
            connection.close()
            self.pool.putconn(connection)

    def create_cursor(self, name: str | None = None) -> Any:
        if self.waiting:
            self.send()
        return with_fast_times(super().create_cursor(name))

    def _commit(self) -> None:
        if not self.waiting:
            super()._commit()  # type: ignore[misc]
            return
        try:
            self.send(COMMIT)
        except BaseException:
            # Django would do this only for a DatabaseError, not for a value that cannot be sent.
            with suppress(Error):
                self.rollback()
            raise

    def _rollback(self) -> None:
        self.waiting = []
        super()._rollback()  # type: ignore[misc]

    def _savepoint_rollback(self, sid: str) -> None:
        # Making the savepoint sent all that came before it, so this undoes any that failed.
        self.waiting, self.needs_rollback = [], False
        super()._savepoint_rollback(sid)  # type: ignore[misc]
