"""One worker at a time on a ticket, without holding a lock while it waits."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal

from django.conf import settings
from django.db import transaction
from django.db.models import F, Sum

from agents.models import Run, Turn
from shop.rows import insert
from tickets.changes import Change, changing
from tickets.models import Ticket

# An errand runs with no lock held. What it returns runs under the lock, and may name the next.
Errand = Callable[[], Callable[[Change], "Errand | None"]]


class LeaseLost(Exception):
    """A person or another worker has the ticket now."""


class Lease:
    def __init__(self, ticket_id: int) -> None:
        self.ticket_id = ticket_id
        self.token = uuid.uuid4()
        self.interrupted = False  # The last worker did not finish, so a run may be half done.
        self.spent = Decimal(0)
        self.unsaved = Decimal(0)
        self.finished: list[tuple[Run, list[Turn]]] = []  # To be stored with the next step.

    def take(self, change: Change) -> bool:
        ticket = change.ticket
        if ticket.due_at is None or ticket.due_at > change.now:
            return False
        if ticket.lease_until and ticket.lease_until > change.now:
            return False
        self.interrupted = bool(ticket.attempts or ticket.failing_since)
        if ticket.lease:
            # Its worker died, perhaps between paying for a call and the step that counts it.
            paid = Turn.objects.filter(run__ticket=ticket).aggregate(all=Sum("cost", default=0))
            ticket.spent = max(ticket.spent, paid["all"])
        self.spent = Decimal(ticket.spent)
        ticket.lease, ticket.attempts = self.token, ticket.attempts + 1
        self.renew(change)
        return True

    def renew(self, change: Change) -> None:
        change.ticket.lease_until = change.now + timedelta(seconds=settings.LEASE_SECONDS)

    @contextmanager
    def step(self) -> Iterator[Change]:
        """Commits only while this lease stands."""
        with changing(self.ticket_id) as change:
            if change.ticket.lease != self.token:
                raise LeaseLost
            self.renew(change)
            change.ticket.spent += self.unsaved
            turns = self.store_finished()
            yield change
            insert(turns)  # Last, because every worker's turns update the day's spending.
        self.unsaved, self.finished = Decimal(0), []

    def store_finished(self) -> list[Turn]:
        """Returns the runs' turns, ready to insert."""
        for run, turns in self.finished:
            run.pk = None  # A step that was rolled back has numbered it.
            run.save()
            for turn in turns:
                turn.run = run
        return [turn for _, turns in self.finished for turn in turns]

    def release(self, change: Change, due_at: datetime | None = None) -> None:
        ticket = change.ticket
        ticket.lease = ticket.lease_until = None
        ticket.due_at, ticket.attempts = due_at, 0

    def spend(self, dollars: Decimal) -> None:
        self.spent += dollars
        self.unsaved += dollars

    def save_spending(self) -> None:
        """What was spent is spent, even if the step that it bought never committed."""
        if self.unsaved or self.finished:
            with transaction.atomic():
                Ticket.objects.filter(pk=self.ticket_id).update(spent=F("spent") + self.unsaved)
                insert(self.store_finished())
            self.unsaved, self.finished = Decimal(0), []
