"""Turning what a check found into flags, once each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django.db import transaction

from audit.models import Flag
from tickets.models import Ticket


@dataclass(frozen=True)
class Finding:
    ticket_id: int
    kind: str
    cause: str  # The same cause, found again, changes nothing.
    why: str
    subtask_id: int | None = None
    amount: Decimal | None = None
    currency: str = ""
    details: dict[str, Any] = field(default_factory=dict)  # Further fields of a new flag.


def raise_flags(findings: Sequence[Finding]) -> None:
    """A ticket has one flag of a kind. A new cause joins it and puts it up for review again."""
    if not findings:
        return
    ids = {finding.ticket_id for finding in findings}
    with transaction.atomic(savepoint=False):
        # A flag is written only under its ticket's lock.
        tickets = Ticket.objects.select_for_update(no_key=True).filter(pk__in=ids)
        imported = dict(tickets.order_by("pk").values_list("pk", "imported"))
        flags = {(f.ticket_id, f.kind, f.order_id): f for f in Flag.objects.filter(ticket__in=ids)}
        changed = {}
        for finding in findings:
            key = (finding.ticket_id, finding.kind, finding.details.get("order_id"))
            if key not in flags:
                flags[key] = Flag(ticket_id=finding.ticket_id, kind=finding.kind, **finding.details)
                flags[key].imported = imported[finding.ticket_id]
            if add_cause(flags[key], finding):
                changed[key] = flags[key]
        for flag in changed.values():
            if flag.pk:
                flag.save()
        Flag.objects.bulk_create(flag for flag in changed.values() if not flag.pk)


def add_cause(flag: Flag, finding: Finding) -> bool:
    if finding.cause in flag.causes:
        return False
    flag.causes[finding.cause] = {"why": finding.why, "subtask": finding.subtask_id}
    if finding.amount and flag.currency in ("", finding.currency):
        flag.amount, flag.currency = (flag.amount or 0) + finding.amount, finding.currency
    if flag.state == Flag.State.DONE:
        flag.state, flag.outcome, flag.follows = Flag.State.OPEN, "", None
    return True
