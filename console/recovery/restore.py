"""Puts a backup into an empty instance, in one transaction, and holds all that would leave it."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import psycopg
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone
from pydantic import ValidationError

from accounts.errors import Refused
from accounts.models import Token, User
from agents.reading.store import shop_path
from approvals.models import Approval, Payout
from approvals.restoring import after_restore
from console.recovery import backup
from console.recovery.backup import FILES, MANIFEST, ROUTER, TABLES, Manifest
from shop.models import Mode, Order, Policy, Shop, ShopEvent
from tickets.changes import SYSTEM
from tickets.models import Message, Subtask, Ticket

RESTORED = "restore.done"
# Other systems hold ids that were given out after the backup. If one were given out again, a
# message meant for one buyer's ticket would land on another's.
KNOWN_OUTSIDE = {model._meta.db_table for model in (Ticket, Message, Subtask, Approval, Payout)}
SKIPPED_IDS = 1_000_000
# For each foreign key, and each index that is not unique.
DROP_AND_ADD = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
           format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s',
                  conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY(%(tables)s::regclass[])
    UNION ALL
    SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index WHERE NOT indisunique AND indrelid = ANY(%(tables)s::regclass[])
"""


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    try:
        with ZipFile(path) as archive:
            if MANIFEST not in archive.namelist():
                raise BadZipFile
            yield archive, Manifest.model_validate_json(archive.read(MANIFEST))
    except (BadZipFile, zlib.error, EOFError, ValidationError):
        raise Refused(f"{path} is damaged, or is not a backup of Answerable.") from None


def holds_data() -> bool:
    return any(model.objects.exists() for model in (Ticket, Order, Policy, User, Token))


def restore(archive: ZipFile, manifest: Manifest) -> None:
    if holds_data():
        raise Refused(
            "This instance holds data, and a restore overwrites nothing. Point ANSWERABLE_HOME "
            "at a new folder, and DATABASE_URL, if it is set, at an empty database."
        )
    if manifest.migrations - set(MigrationLoader(connection).disk_migrations):
        raise Refused("A newer version of Answerable made this backup. Install that one first.")
    restore_files(archive)
    with transaction.atomic():
        same_version = manifest.migrations == backup.applied()
        execute("SET CONSTRAINTS ALL IMMEDIATE")
        if same_version:
            execute(f"TRUNCATE {quoted(backup.own_tables())}")
        else:
            rebuild_schema(manifest.migrations)
        with without_indexes(backup.own_tables()):
            load_tables(archive, manifest)
        if not same_version:
            call_command("migrate", verbosity=0, interactive=False)
        execute("SET CONSTRAINTS ALL DEFERRED")
        hold(manifest)
    execute(f"ANALYZE {quoted(backup.own_tables())}")


def execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def quoted(tables: set[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, sorted(tables)))


def restore_files(archive: ZipFile) -> None:
    for member in archive.infolist():
        name = member.filename.partition("/")[2]
        if member.filename.startswith(FILES):
            # A bucket outlives its database. Anything else is what a failed restore left.
            if default_storage.exists(name) and default_storage.size(name) == member.file_size:
                continue
            default_storage.delete(name)
            with archive.open(member) as file:
                if default_storage.save(name, File(file)) != name:
                    raise Refused(f"The storage would not keep {name} under that name.")
        elif member.filename == ROUTER + shop_path().name:
            shop_path().parent.mkdir(exist_ok=True)
            shop_path().write_bytes(archive.read(member))


def rebuild_schema(migrations: set[tuple[str, str]]) -> None:
    """Empty tables, as the version that made the backup had them."""
    execute(f"DROP TABLE {quoted(backup.own_tables() | {'django_migrations'})} CASCADE")
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in everything if (step[0].app_label, step[0].name) in migrations]
    executor.migrate([], plan=plan)


@contextmanager
def without_indexes(tables: Iterable[str]) -> Iterator[None]:
    """Building indexes and checking foreign keys afterwards is quicker than row by row."""
    with connection.cursor() as cursor:
        cursor.execute(DROP_AND_ADD, {"tables": list(tables)})
        statements = cursor.fetchall()
    for drop, _ in statements:
        execute(drop)
    yield
    execute("SET maintenance_work_mem = '256MB'")
    for _, add in reversed(statements):
        execute(add)
    execute("RESET maintenance_work_mem")


def load_tables(archive: ZipFile, manifest: Manifest) -> None:
    # A trigger that keeps a total would add each row to it a second time.
    for table in manifest.tables:
        execute(f"ALTER TABLE {quoted({table})} DISABLE TRIGGER USER")
    for table, described in manifest.tables.items():
        with connection.cursor() as cursor, archive.open(TABLES + table) as file:
            try:
                with cursor.copy(backup.copying(table, described.columns, "FROM STDIN")) as copy:
                    while block := file.read(2**20):
                        copy.write(block)
            except (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError) as error:
                raise Refused(f"The backup's table {table} does not fit this version.") from error
        continue_ids(table)
    for table in manifest.tables:
        execute(f"ALTER TABLE {quoted({table})} ENABLE TRIGGER USER")


def continue_ids(table: str) -> None:
    step = 1 + SKIPPED_IDS * (table in KNOWN_OUTSIDE)
    with connection.cursor() as cursor:
        for sequence in connection.introspection.get_sequences(cursor, table):
            cursor.execute(f"SELECT max({quoted({sequence['column']})}) FROM {quoted({table})}")  # noqa: S608
            following = (cursor.fetchone()[0] or 0) + step
            cursor.execute(f"ALTER SEQUENCE {quoted({sequence['name']})} RESTART {following}")


def hold(manifest: Manifest) -> None:
    Shop.objects.update(mode=Mode.PAUSED, restored_at=timezone.now())
    ShopEvent.objects.create(
        kind=RESTORED,
        actor=SYSTEM,
        text=f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC, and paused.",
        data={"made_at": manifest.made_at.isoformat()},
    )
    after_restore()
