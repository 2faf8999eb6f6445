"""Goods coming back."""

from collections import Counter

from accounts.errors import Refused
from accounts.models import User
from accounts.people import require_worker
from shop.ledger import Balance, locked_balance
from tickets.changes import Change, changing
from tickets.intake import storable
from tickets.models import Return, Stage, Subtask, Wait
from tickets.ownership import to_person
from tickets.subtasks import resume


def check_returnable(balance: Balance, items: dict[str, int]) -> None:
    """Refuses items that are refunded, replaced or already on their way back."""
    free = Counter(balance.free_items)
    under_way = balance.order.returns.filter(subtask__state__in=Subtask.UNFINISHED)
    for other in under_way.filter(subtask__stage=Stage.COLLECT):
        free -= Counter(other.items)
    if Counter(items) - free:
        raise Refused("Some of those items are already refunded, replaced or being returned.")


def open_return(change: Change, subtask: Subtask, items: dict[str, int], *, actor: str) -> None:
    if subtask.order_id is None:
        raise Refused("Name the order first.")
    balance = locked_balance(subtask.order_id)
    check_returnable(balance, items)
    started = Return.objects.create(subtask=subtask, order=balance.order, items=items)
    subtask.items, subtask.stage = items, Stage.COLLECT
    text = f"Started return {started} for {balance.order.describe(items)}."
    change.record("return.started", actor, text, subtask=subtask.pk)


def receive_goods(
    ticket_id: int, subtask_id: int, *, by: User, note: str = "", as_expected: bool = True
) -> None:
    """Goods that are not as expected go to a person instead of on to a refund."""
    require_worker(by)
    with changing(ticket_id) as change:
        subtask = change.subtask(subtask_id)
        awaited = subtask.returns.filter(received_at=None)
        if not awaited.update(received_at=change.now, note=storable(note, "note")):
            raise Refused("No goods are awaited for this ask.")
        text = f"Received the returned goods. {note}".strip()
        change.record("return.received", by.email, text, subtask=subtask.pk)
        subtask.facts["goods_received"] = as_expected
        if subtask.waiting_on not in (Wait.APPROVAL, Wait.PAYOUT):
            resume(change, subtask)
        if not as_expected and subtask.unfinished:
            to_person(change, f"The goods are not as expected. {note}".strip(), actor=by.email)
