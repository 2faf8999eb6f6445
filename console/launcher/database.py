"""Brings the database up to date for a command."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

from shop.connection import database

from . import LaunchError
from .programs import OLDEST_POSTGRES

MIGRATION_LOCK = int.from_bytes(b"answerab")


def connect() -> psycopg.Connection:
    """A connection outside the pool, or a sentence saying why there is none."""
    try:
        direct = psycopg.connect(settings.DATABASE_URL, autocommit=True, connect_timeout=5)
    except psycopg.Error as error:
        reason = str(error).splitlines()[0].rpartition("failed: ")[2]
        raise LaunchError(f"The database at DATABASE_URL cannot be used: {reason}.") from None
    if direct.info.server_version < OLDEST_POSTGRES * 10_000:
        direct.close()
        raise LaunchError(f"DATABASE_URL must lead to PostgreSQL {OLDEST_POSTGRES} or later.")
    return direct


def in_use() -> bool:
    """Whether any other process is connected to the database."""
    others = (
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    disconnect()
    with connect() as direct:
        for _ in range(20):  # Our own closed connections take a moment to go.
            if not direct.execute(others).fetchone():
                return False
            time.sleep(0.1)
    return True


def migrate() -> None:
    """Apply what is missing. Processes that start together take turns."""
    with connect() as lock, unhurried():
        lock.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        executor = MigrationExecutor(database())
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            sys.stderr.write("Updating the database\n")
            call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def unhurried() -> Iterator[None]:
    """Lifts the statement timeout, which is meant for pages and jobs, not imports or migrations."""
    options = database().settings_dict["OPTIONS"]
    limited = options["options"]
    disconnect()
    options["options"] = f"{limited} -c statement_timeout=0"
    try:
        yield
    finally:
        disconnect()
        options["options"] = limited


def disconnect() -> None:
    database().close()
    database().close_pool()


def forget() -> None:
    """Go on without a database, for a command that would otherwise wait for one to appear."""
    connections.settings["default"]["ENGINE"] = "django.db.backends.dummy"
    connections["default"] = connections.create_connection("default")
