"""Making one ticket of a buyer's duplicates, with every ask, message and hold kept."""

from collections.abc import Iterable

from django.db import transaction

from accounts.errors import Refused, Stale
from accounts.models import User
from accounts.people import require_supervisor
from tickets.changes import Change, changing_locked
from tickets.models import Ticket
from tickets.ownership import least_loaded_staff, set_owner

MAX_MERGED = 20


def check_mergeable(tickets: list[Ticket]) -> None:
    if not 2 <= len(tickets) <= MAX_MERGED:
        raise Refused(f"Select between 2 and {MAX_MERGED} tickets to merge.")
    for ticket in tickets:
        if ticket.merged_into_id:
            raise Stale(f"#{ticket.pk} is already merged into #{ticket.merged_into_id}.")
        if ticket.is_closed:
            raise Refused(f"#{ticket.pk} is closed. Reopen it first.")
        if ticket.imported:
            raise Refused(f"#{ticket.pk} is from a past helpdesk, and stays as it was imported.")
    if len({ticket.email for ticket in tickets}) > 1:
        raise Refused("Only tickets from one e-mail address can be merged.")
    if len({ticket.channel == Ticket.Channel.API for ticket in tickets}) > 1:
        raise Refused(
            "Some of these are answered by mail and some through the API, so after a merge "
            "the buyer would miss replies."
        )


def merge(ticket_ids: Iterable[int], *, by: User) -> Ticket:
    """Merges into the oldest, whose deadlines have run the longest, and returns it."""
    require_supervisor(by, "merge tickets")
    with transaction.atomic():
        locking = Ticket.objects.select_for_update(no_key=True)
        tickets = list(locking.filter(pk__in=list(ticket_ids)).order_by("pk"))
        check_mergeable(tickets)
        kept, *duplicates = tickets
        if person := person_for(tickets, by):
            for ticket in tickets:
                give_to(person, ticket, by)
        for duplicate in duplicates:
            with changing_locked(kept) as into, changing_locked(duplicate) as change:
                absorb(into, change, by)
    return kept


def person_for(tickets: list[Ticket], by: User) -> User | None:
    """Rule 11: what a person has, or is wanted for, does not go back to an agent."""
    owners = (ticket.owner_person for ticket in tickets if ticket.owner_person)
    if all(ticket.with_agent for ticket in tickets):
        return None
    return next((owner for owner in owners if owner.can_work), None) or least_loaded_staff() or by


def give_to(person: User, ticket: Ticket, by: User) -> None:
    if ticket.owner_person != person:
        with changing_locked(ticket) as change:
            reason = "This buyer's tickets are being merged."
            set_owner(change, person, actor=by.email, reason=reason, how="reassignment")
            ticket.lease = ticket.lease_until = None


def absorb(into: Change, change: Change, by: User) -> None:
    """Events and tool touches cannot move. Higher packages move their own rows on "merged"."""
    kept, duplicate = into.ticket, change.ticket
    change.record("merged", by.email, f"Merged into #{kept.pk}.", into=kept.pk)
    for rows in (duplicate.messages, duplicate.subtasks, duplicate.mails):
        rows.update(ticket=kept)
    Ticket.objects.filter(merged_into=duplicate).update(merged_into=kept)
    into.subtasks += change.subtasks
    into.subtasks_before |= change.subtasks_before
    change.subtasks = []

    kept.holds |= duplicate.holds
    kept.chores += duplicate.chores
    kept.buyer_messages += duplicate.buyer_messages
    kept.unread += duplicate.unread
    kept.unaccounted += duplicate.unaccounted
    kept.gave_up = sorted({*kept.gave_up, *duplicate.gave_up} - {kept.owner_agent})
    replies = filter(None, (kept.first_reply_at, duplicate.first_reply_at))
    kept.first_reply_at = min(replies, default=None)
    text = f"Merged #{duplicate.pk} into this ticket."
    into.record("merged.in", by.email, text, duplicate=duplicate.pk)
    into.wake()

    duplicate.merged_into = kept
    duplicate.state, duplicate.closed_at = Ticket.State.CLOSED, change.now
    duplicate.holds, duplicate.chores = {}, []
    duplicate.buyer_messages = duplicate.unread = duplicate.unaccounted = 0
    duplicate.lease = duplicate.lease_until = duplicate.due_at = duplicate.failing_since = None
