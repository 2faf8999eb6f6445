"""The one way to change a ticket: lock it, check, write, record, and schedule after commit."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from celery import current_app
from django.db import transaction
from django.db.models import Exists, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError
from redis import RedisError

from accounts.errors import Refused
from shop.connection import database
from shop.models import Shop
from shop.prepared import prepared, together
from shop.rows import insert
from tickets.models import Endpoint, Event, Subtask, Ticket, ToolTouch, Wait

SYSTEM = "system"
log = logging.getLogger(__name__)

Listener = Callable[["Change", Event], None]
listeners: dict[str, list[Listener]] = defaultdict(list)
open_changes: ContextVar[tuple["Change", ...]] = ContextVar("open_changes", default=())


def on(*kinds: str) -> Callable[[Listener], Listener]:
    """Lets a higher package act on an event inside the transaction that records it."""

    def register(listener: Listener) -> Listener:
        for kind in kinds:
            listeners[kind].append(listener)
        return listener

    return register


@prepared
def locked(ticket_id: int) -> QuerySet[Ticket]:
    return Ticket.objects.select_for_update(no_key=True).filter(pk=ticket_id)


@prepared
def subtasks_of(ticket_id: int) -> QuerySet[Subtask]:
    return Subtask.objects.filter(ticket=ticket_id).select_related("order")


@prepared
def shop_and_endpoints() -> QuerySet[Shop]:
    return Shop.objects.filter(pk=1).annotate(has_endpoints=Exists(Endpoint.objects.all()))


class Change:
    """A locked ticket. Edits to it and its subtasks, events and touches are saved at the end."""

    def __init__(self, ticket: Ticket, subtasks: list[Subtask], shops: list[Shop]) -> None:
        self.ticket, self.subtasks = ticket, subtasks
        self.shop = shops[0] if shops else Shop.current()
        self.has_endpoints: bool = getattr(self.shop, "has_endpoints", True)
        self.now = timezone.now()
        self.events: list[Event] = []
        self.touches: list[ToolTouch] = []
        self.ticket_before = ticket.snapshot()
        self.subtasks_before = {subtask.pk: subtask.snapshot() for subtask in subtasks}

    def subtask(self, subtask_id: int | None) -> Subtask:
        for subtask in self.subtasks:
            if subtask.pk == subtask_id:
                return subtask
        raise Refused("That subtask is not on this ticket.")

    def insert(self, subtask: Subtask) -> None:
        self.subtasks.append(subtask)
        subtask.save()
        self.subtasks_before[subtask.pk] = subtask.snapshot()

    def record(self, kind: str, actor: str, text: str, /, **data: Any) -> None:
        event = Event(ticket=self.ticket, kind=kind, actor=actor, text=text, data=data)
        self.events.append(event)
        for listener in listeners[kind]:
            listener(self, event)

    def hold(self, key: str, why: str, subtask_id: int | None = None) -> None:
        """Blocks closing, and signing off or dropping that subtask, until released."""
        self.ticket.holds[key] = {"why": why, "subtask": subtask_id}

    def release(self, key: str) -> None:
        self.ticket.holds.pop(key, None)

    def holds_on(self, subtask: Subtask) -> list[str]:
        return [hold["why"] for hold in self.ticket.holds.values() if hold["subtask"] == subtask.pk]

    def wake(self, chore: str = "") -> None:
        """Has a worker look at the ticket once this commits."""
        if chore:
            self.ticket.chores.append(chore)
        wake(self.ticket)

    def save(self) -> None:
        ticket = self.ticket
        visible = bool(self.events or self.touches)
        for subtask in self.subtasks:
            visible |= subtask.save_changes(self.subtasks_before[subtask.pk])
        if visible:
            self.settle_state()
            ticket.version += 1
            ticket.updated_at = self.now
        ticket.save_changes(self.ticket_before)
        insert(self.events)
        insert(self.touches)

    def settle_state(self) -> None:
        ticket = self.ticket
        waiting_on = "" if ticket.is_closed else self.what_it_waits_on()
        if not ticket.is_closed:
            ticket.state = Ticket.State.WAITING if waiting_on else Ticket.State.OPEN
        if waiting_on != ticket.waiting_on or ticket.state != self.ticket_before["state"]:
            if ticket.waiting_on == Wait.BUYER:
                ticket.buyer_wait += self.now - ticket.waiting_since
            ticket.waiting_on, ticket.waiting_since = waiting_on, self.now

    def what_it_waits_on(self) -> str:
        """Blank if the next move is the owner's."""
        ticket = self.ticket
        if ticket.needs_person:
            return Wait.APPROVAL
        if ticket.unread or (ticket.owner_person_id and ticket.unaccounted):
            return ""
        waits = {subtask.waiting_on for subtask in self.subtasks if subtask.unfinished}
        if "" in waits:
            return ""
        waits |= {key.split(":")[0] for key in ticket.holds} & set(Wait.values)
        # Our own delays come first, so that the clock pauses only when it is all on the buyer.
        ours_first = reversed(Wait.values)
        return next((wait for wait in ours_first if wait in waits), "")


@contextmanager
def changing(ticket_id: int) -> Iterator[Change]:
    """Nested use joins the open change, so a function must do its checks before it writes.

    A merged duplicate stands for the ticket that it went into, so work begun before lands there.
    """
    for change in open_changes.get():
        if change.ticket.pk == ticket_id:
            yield change
            return
    with transaction.atomic():
        tickets, *rest = together(
            (locked, ticket_id), (subtasks_of, ticket_id), (shop_and_endpoints,)
        )
        if not tickets:
            raise Ticket.DoesNotExist
        into = tickets[0].merged_into_id
        with changing(into) if into else opened(Change(tickets[0], *rest)) as change:
            yield change


def changing_locked(ticket: Ticket) -> AbstractContextManager[Change]:
    """For a ticket that this transaction has just created or locked."""
    return opened(Change(ticket, *together((subtasks_of, ticket.pk), (shop_and_endpoints,))))


@contextmanager
def opened(change: Change) -> Iterator[Change]:
    outer = open_changes.set((*open_changes.get(), change))
    try:
        with database().batching():
            yield change
            change.save()
    finally:
        open_changes.reset(outer)


def wake(ticket: Ticket) -> None:
    """The caller holds the lock. A worker that holds the lease finds the work before it stops."""
    now = timezone.now()
    already_due = ticket.due_at is not None and ticket.due_at <= now
    if not already_due:
        ticket.due_at = now
        send_after_commit("agents.advance", ticket.pk)


def send_after_commit(task: str, *args: int, countdown: float | None = None) -> None:
    transaction.on_commit(lambda: send(task, *args, countdown=countdown))


def send(task: str, *args: int, countdown: float | None = None) -> None:
    try:
        current_app.send_task(task, args, countdown=countdown, retry=False)
    except (OperationalError, RedisError):
        # The work is a row in PostgreSQL; the sweeper sends it again.
        log.warning("The broker is down, so %s waits for the sweeper.", task)
