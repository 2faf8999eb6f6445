"""Rule 2: what buyers and sellers write is stored as it came."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction

from accounts.errors import Refused, Stale
from shop.models import Shop
from tickets.changes import Change, changing, changing_locked
from tickets.closing import reopen_for_person
from tickets.models import Message, Ticket, Wait
from tickets.subtasks import resume

MAX_TEXT = 100_000
MAX_SUBJECT = 1_000
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str, what: str = "message", limit: int = MAX_TEXT) -> str:
    """PostgreSQL holds neither NUL nor half a surrogate pair; each becomes U+FFFD."""
    if len(text) > limit:
        raise Refused(f"The {what} is longer than the limit of {limit:,} characters.")
    return UNSTORABLE.sub("\ufffd", text)


def required(text: str) -> str:
    if not text.strip():
        raise Refused("The message is empty.")
    return storable(text)


def valid_address(email: str) -> str:
    email = storable(email.strip().lower(), "e-mail address", 254)
    try:
        # Django allows only ASCII before the @; RFC 6532 allows any letter.
        validate_email(re.sub(r"\w(?=.*@)", "a", email))
    except ValidationError as error:
        raise Refused("The buyer's e-mail address is not valid.") from error
    return email


def open_ticket(
    email: str,
    text: str,
    *,
    subject: str = "",
    external_id: str = "",
    channel: str = Ticket.Channel.API,
    authenticated: bool | None = None,
) -> tuple[Ticket, bool]:
    """Returns the ticket, and whether it is new rather than a repeat of its `external_id`."""
    ticket = Ticket(
        email=valid_address(email),
        request=storable(text) if subject.strip() else required(text),
        subject=storable(subject, "subject", MAX_SUBJECT),
        external_id=storable(external_id, "external id", 255),
        channel=channel,
        roster=Shop.current().roster,
    )
    try:
        with transaction.atomic(savepoint=bool(external_id)):
            ticket.save()
            with changing_locked(ticket) as change:
                store_buyer_message(change, ticket.request, ticket.subject, authenticated)
    except IntegrityError:
        same = Ticket.objects.filter(external_id=ticket.external_id, imported=False)
        if not external_id or (first := same.first()) is None:
            raise
        if (first.email, first.request) != (ticket.email, ticket.request):
            raise Stale(
                "That external_id belongs to a ticket with another address or text."
            ) from None
        return first, False
    return ticket, True


def store_buyer_message(
    change: Change, text: str, subject: str, authenticated: bool | None
) -> Message:
    ticket = change.ticket
    message = Message(
        ticket=ticket,
        direction=Message.Direction.IN,
        state=Message.State.UNREAD,
        author="buyer",
        subject=subject,
        text=text,
        authenticated=authenticated,
    )
    message.unaccounted = [[0, len(message.words)]]
    message.save()
    ticket.buyer_messages += 1
    ticket.unread += 1
    ticket.unaccounted += 1
    change.record("message.received", "buyer", "The buyer wrote.", message=message.pk)
    change.wake()
    return message


def receive_from_buyer(ticket_id: int, text: str, *, authenticated: bool | None = None) -> Message:
    """A closed ticket stays closed until the message is read, since it may only say thanks."""
    text = required(text)
    with changing(ticket_id) as change:
        return store_buyer_message(change, text, "", authenticated)


def receive_from_seller(ticket_id: int, text: str, *, subtask_id: int | None = None) -> Message:
    """Without `subtask_id`, it answers the oldest ask that waits on a seller."""
    text = required(text)
    with changing(ticket_id) as change:
        waiting = [
            subtask
            for subtask in change.subtasks
            if subtask.waiting_on == Wait.SELLER and subtask_id in (None, subtask.pk)
        ]
        message = Message.objects.create(
            ticket=change.ticket,
            direction=Message.Direction.IN,
            party=Message.Party.SELLER,
            state=Message.State.READ,
            author="seller",
            text=text,
            subtask=waiting[0] if waiting else None,
        )
        change.record("seller.answered", "seller", "The seller wrote.", message=message.pk)
        if waiting:
            resume(change, waiting[0], seller_answer=text)
        elif not change.ticket.is_closed:
            reopen_for_person(change, "The seller wrote when no answer was due.", actor="seller")
        return message


def account_for(change: Change, message: Message, unaccounted: list[list[int]]) -> None:
    """Rule 3: marks a buyer's message as read, apart from these spans."""
    ticket = change.ticket
    ticket.unread -= message.state == Message.State.UNREAD
    ticket.unaccounted += bool(unaccounted) - bool(message.unaccounted)
    message.state, message.unaccounted = Message.State.READ, unaccounted
    message.save(update_fields=["state", "unaccounted"])


def outside(words: str, spans: list[list[int]], start: int, end: int) -> list[list[int]]:
    """What is left of the spans once `start:end` is taken out; scraps with no word go too."""
    parts = [part for a, b in spans for part in ([a, min(b, start)], [max(a, end), b])]
    return [[a, b] for a, b in parts if any(map(str.isalnum, words[a:b]))]
