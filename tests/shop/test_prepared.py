from contextlib import contextmanager
from decimal import Decimal

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.models import F
from django.db.transaction import TransactionManagementError

from console.launcher.database import connect
from shop.connection import database
from shop.database import pipeline
from shop.ledger import live_claims, locked_order
from shop.models import Claim, Order
from shop.prepared import prepared, together
from shop.rows import MOST_ROWS, insert
from tests.fixtures import make_order


def claim_on(order, amount="1.50", **fields):
    return Claim(order=order, kind="refund", target="items", amount=Decimal(amount), **fields)


def stored(row):
    return {name: value for name, value in vars(row).items() if name != "_state"}


def test_rows_are_those_that_the_orm_gives(order):
    claim_on(order, items={"Oak 'é' 100%": 2}).save()
    claim_on(make_order("SU-2")).save()

    def claims(order_id):
        return Claim.objects.filter(order=order_id).select_related("order").annotate(n=F("kind"))

    (ours,), theirs = prepared(claims)(order.pk), claims(order.pk).get()

    assert (stored(ours), stored(ours.order)) == (stored(theirs), stored(theirs.order))
    assert ours.items == {"Oak 'é' 100%": 2}


def test_constants_and_arguments_stay_text(order):
    odd = make_order("SU-2", name="100% o'Neil %s \\")
    by_constant = prepared(lambda: Order.objects.filter(name=odd.name, name__contains="%"))
    by_argument = prepared(lambda name: Order.objects.filter(name=name))

    assert by_constant() == by_argument(odd.name) == [odd]
    assert by_argument("' OR ''='") == []
    with pytest.raises(Order.DoesNotExist):
        by_argument.one("nobody")


def test_the_server_keeps_only_the_prepared_statements(order):
    by_number = prepared(lambda number: Order.objects.filter(number=number))
    for _ in range(10):
        by_number(order.number)
        Order.objects.filter(carrier="Parcelco").count()

    with connection.cursor() as cursor:
        cursor.execute("SELECT statement FROM pg_prepared_statements")
        kept = [statement for (statement,) in cursor.fetchall()]
    assert sum('"shop_order"."number" = ($1)' in statement for statement in kept) == 1
    assert not any("Parcelco" in statement for statement in kept)


def test_a_lock_is_refused_outside_a_transaction(transactional_db):
    with pytest.raises(TransactionManagementError):
        locked_order(1)


def test_a_save_writes_only_the_fields_named(order):
    claim = claim_on(order)
    claim.save()
    claim.sent, claim.amount = True, Decimal(7)

    claim.save(update_fields=["sent"])
    assert Claim.objects.values_list("sent", "amount").get() == (True, Decimal("1.50"))
    claim.save()
    assert Claim.objects.get().amount == 7
    claim.amount = F("amount") + 1
    claim.save()
    assert Claim.objects.get().amount == 8


def test_many_rows_get_their_own_ids(order):
    claims = [claim_on(order, amount) for amount in range(1, 2 * MOST_ROWS + 2)]

    insert(claims)

    assert dict(Claim.objects.values_list("pk", "amount")) == {c.pk: c.amount for c in claims}


def test_a_refused_save_is_djangos_error_and_undoes_its_transaction(order):
    with transaction.atomic():
        claim_on(order).save()
        with pytest.raises(IntegrityError):
            claim_on(order, "-1").save()

    assert not Claim.objects.exists()


@contextmanager
def batch():
    with transaction.atomic(), database().batching():
        yield


@pytest.fixture
def claim(transactional_db):
    saved = claim_on(make_order())
    saved.save()
    return saved


def change(claim, amount):
    claim.amount = Decimal(amount)
    claim.save(update_fields=["amount"])


def amounts():
    return list(Claim.objects.values_list("amount", flat=True))


def test_a_waiting_write_is_seen_by_every_later_statement_and_commits(claim):
    with batch():
        change(claim, 2)
        assert database().waiting
        assert amounts() == [2]
        change(claim, 3)
        assert together((live_claims, claim.order_id))[0][0].amount == 3
        change(claim, 4)
        claim.amount = Decimal(5)

    assert amounts() == [4]


def test_a_waiting_write_that_is_refused_undoes_its_transaction(claim):
    told = []
    with pytest.raises(IntegrityError), batch():  # noqa: PT012
        transaction.on_commit(lambda: told.append(True))
        change(claim, 2)
        change(claim, -1)
        change(claim, 3)

    assert (amounts(), told) == ([Decimal("1.50")], [])


def test_a_waiting_write_that_cannot_be_encoded_leaves_no_transaction_open(claim):
    told = []
    with pytest.raises(UnicodeEncodeError), batch():  # noqa: PT012
        transaction.on_commit(lambda: told.append(True))
        change(claim, 2)
        amounts()
        claim.currency = "\ud800"
        claim.save(update_fields=["currency"])

    assert amounts() == [Decimal("1.50")]
    with batch():
        change(claim, 3)
    connection.close()
    assert (amounts(), told) == ([3], [])


@pytest.mark.parametrize("amount", [3, -1])
def test_rolling_back_to_a_savepoint_drops_only_the_writes_after_it(claim, amount):
    with batch():
        change(claim, 2)
        with pytest.raises((KeyError, IntegrityError)), transaction.atomic():  # noqa: PT012
            change(claim, amount)
            if amount > 0:
                raise KeyError

    assert amounts() == [2]


def hang_up(pid):
    with connect() as server:
        server.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])


def test_a_connection_lost_before_the_commit_is_an_outage_and_commits_nothing(claim):
    with pytest.raises(OperationalError), batch():  # noqa: PT012
        change(claim, 2)
        amounts()
        change(claim, 3)
        hang_up(connection.connection.info.backend_pid)

    assert amounts() == [Decimal("1.50")]


def test_a_connection_that_died_in_the_pool_is_not_lent(claim):
    pid = connection.connection.info.backend_pid
    connection.close()
    hang_up(pid)

    for _ in range(connection.pool.max_size):
        assert live_claims(claim.order_id) == [claim]
        connection.close()


def test_a_connection_forgets_its_statements_once_it_has_too_many(order, monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_PREPARED", 2)
    newest = prepared(lambda: Order.objects.order_by("-pk"))

    assert [newest(limit=limit) for limit in range(1, 9)] == [[order]] * 8
    assert len(database().pipeline.names) <= 3
