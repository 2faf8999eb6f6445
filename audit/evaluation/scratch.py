"""A place where cases can touch nothing real."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.test import override_settings
from django.utils import timezone
from psycopg import sql

from accounts.errors import Refused
from audit.evaluation.format import Case, OrderSpec
from shop.connection import database
from shop.models import Clause, Mode, Order, Policy, Shop, order_key

BUYER = "buyer@example.com"
LOCK = int.from_bytes(b"evaluate")


@contextmanager
def scratch_database() -> Iterator[None]:
    """Points this process at an empty database beside the live one, and drops it afterwards."""
    connection = database()
    live = connection.settings_dict["NAME"]
    name = f"{live[:40]}_evaluation_scratch"
    drop = sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name))

    def use(chosen: str) -> None:
        # Not `free_connection`, which may keep the connection, and so the live database.
        connection.close()
        connection.close_pool()
        connection.settings_dict["NAME"] = chosen

    with psycopg.connect(settings.DATABASE_URL, autocommit=True) as server:
        if server.execute("SELECT pg_try_advisory_lock(%s)", [LOCK]).fetchone() != (True,):
            raise Refused("Another evaluation is running on this instance.")
        try:
            server.execute(drop)  # One that was killed leaves it behind.
            server.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        except psycopg.errors.InsufficientPrivilege:
            raise Refused(
                "An evaluation needs a scratch database, and the role in DATABASE_URL may not "
                "create one. Give it CREATEDB."
            ) from None
        try:
            use(name)
            call_command("migrate", verbosity=0, interactive=False)
            yield
        finally:
            use(live)
            server.execute(drop)


@contextmanager
def undone() -> Iterator[None]:
    """Play money, no mail and no Shopify. Nothing commits, so no wake-up reaches the broker."""
    harmless = {"PAYMENTS": "sandbox", "SHOPIFY_SHOP": "", "UNDO_SECONDS": 0}
    with override_settings(**harmless), transaction.atomic():
        yield
        transaction.set_rollback(True)


def set_up_shop(case: Case, roster: str) -> None:
    Shop(pk=1, mode=Mode.LIVE, roster=roster, reset_url="https://shop.example/reset").save()
    policy = Policy.objects.create(version=1, source="")
    Clause.objects.bulk_create(
        Clause(policy=policy, number=number, **clause.model_dump(exclude_none=True))
        for number, clause in case.policy.items()
    )
    # Listed newest first, which decides between orders of one day.
    Order.objects.bulk_create(map(as_order, reversed(case.orders)))


def days_ago(days: int) -> date:
    return timezone.now().date() - timedelta(days=days)


def as_order(spec: OrderSpec) -> Order:
    order = Order(
        number=spec.number,
        key=order_key(spec.number),
        email="somebody.else@example.com" if spec.other_buyer else BUYER,
        status=spec.status,
        placed_at=days_ago((spec.delivered or 0) + 4 if spec.placed is None else spec.placed),
        expected_at=None if spec.due_in is None else days_ago(-spec.due_in),
        delivered_at=None if spec.delivered is None else days_ago(spec.delivered),
        carrier="Parcelco" if spec.tracking else "",
        tracking_number=spec.tracking,
        seller=spec.seller,
        seller_email="seller@example.com" if spec.seller else "",
        line_data=[
            {"key": item, "item": item, "sku": "", "quantity": count, "unit_price": str(price)}
            for item, price, count in spec.items
        ],
        currency=spec.currency,
        shipping=spec.shipping,
        tax=spec.tax,
        discount=spec.discount,
        refunded_elsewhere=spec.refunded,
        payment_id=f"play_{order_key(spec.number)}",
    )
    order.paid = order.total + spec.overcharge
    return order
