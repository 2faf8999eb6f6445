"""This thread's database connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction

from shop.database.base import DatabaseWrapper


def database() -> DatabaseWrapper:
    return cast(DatabaseWrapper, connections[DEFAULT_DB_ALIAS])


def free_connection() -> None:
    """Gives the connection back to the pool, before a slow network call."""
    if not connection.in_atomic_block:
        connection.close()


@contextmanager
def at_one_instant() -> Iterator[None]:
    """All reads inside see the same moment. Within a transaction, that one's isolation stands."""
    alone = not connection.in_atomic_block
    with transaction.atomic():
        if alone:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield
