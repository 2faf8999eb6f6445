"""Writing a real ticket down as a case."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

import tomli_w

from accounts.errors import Refused
from agents.matching import orders_of
from agents.roster import INTENTS
from audit.evaluation.format import ClauseSpec
from audit.models import Flag
from shop.clauses import clauses_in_force
from shop.models import Claim, Clause, Order
from shop.money import plain, rounded
from tickets.models import Evidence, Message, Subtask, Ticket

MOST_ORDERS = 10  # Besides those that its asks are about.


def policy_in_force() -> dict[str, ClauseSpec]:
    return {
        clause.number: ClauseSpec.model_validate(
            {"heading": clause.heading, "text": clause.text, "conditions": clause.conditions}
        )
        for clause in clauses_in_force()
    }


def transcribe(ticket: Ticket) -> str:
    incoming = ticket.messages.filter(direction=Message.Direction.IN)
    said = [m for m in incoming.filter(party=Message.Party.BUYER) if m.words.strip()]
    if not said:
        raise Refused("This ticket holds no message from the buyer.")
    day, policy = ticket.created_at.date(), policy_in_force()
    ends = list(end_states(ticket, policy))
    theirs = [order for order in orders_of(ticket.email, ticket.request) if order.placed_at <= day]
    orders = list(dict.fromkeys([*(order for *_, order in ends if order), *theirs[:MOST_ORDERS]]))
    asks: dict[int | None, list[str]] = defaultdict(list)
    for message_id, end, order in ends:
        place = message_id if message_id in {message.pk for message in said} else said[0].pk
        asks[place].append(f"{end} on {order.number}" if order else end)
    if not ends:
        asks[said[0].pk].append("other person")
    script: dict[str, Any] = {
        "orders": [order.number for order in orders],
        "subject": ticket.subject,
        "talk": [[message.text, *asks[message.pk]] for message in said],
        # The buyer's real answers are among their messages.
        "answers": {"order": "", "replacement": ""} if len(said) > 1 else {},
    }
    if seller := incoming.filter(party=Message.Party.SELLER).first():
        script["seller"] = seller.text
    return tomli_w.dumps(
        {
            "case": {f"ticket-{ticket.pk}": {k: v for k, v in script.items() if v}},
            "order": {order.number: as_it_was(order, ticket, day) for order in orders},
            "clause": {n: clause.model_dump(exclude_defaults=True) for n, clause in policy.items()},
        }
    )


def end_states(
    ticket: Ticket, policy: dict[str, ClauseSpec]
) -> Iterator[tuple[int | None, str, Order | None]]:
    """Each ask's message, how it should end, and its order."""
    for subtask in ticket.subtasks.select_related("order"):
        intent = subtask.intent if subtask.intent in INTENTS else "other"
        yield subtask.message_id, f"{intent} {outcome_of(subtask, policy)}", subtask.order
    unpaid = ticket.flags.filter(kind=Flag.Kind.UNPAID_ASK, follows=None).select_related("order")
    for flag in unpaid.exclude(outcome=Flag.Outcome.NOT_OWED).exclude(order=None):
        owed = f"refunded {plain(flag.amount, flag.currency)}" if flag.amount else "person"
        yield flag.message_id, f"{flag.intent or 'refund'} {owed}", flag.order


def outcome_of(subtask: Subtask, policy: dict[str, ClauseSpec]) -> str:
    claims = Claim.objects.filter(approval__subtask=subtask).exclude(state=Claim.State.RELEASED)
    if subtask.order and (claim := claims.last()):
        verb = "refunded" if claim.kind == Claim.Kind.REFUND else "replaced"
        return f"{verb} {plain(claim.amount, subtask.order.currency)}"
    if subtask.evidence == Evidence.CLAUSE:
        number = Clause.objects.get(pk=subtask.evidence_ref).number
        return f"cited {number}" if number in policy else "person"
    if subtask.evidence in (Evidence.LOOKUP, Evidence.REFUND_RECORD):
        return "answered"
    return "declined" if subtask.evidence == Evidence.REFUSAL else "person"


def as_it_was(order: Order, ticket: Ticket, day: date) -> dict[str, Any]:
    """On the day that the buyer wrote, as far as the record shows."""
    earlier = order.claims.filter(kind=Claim.Kind.REFUND, paid_at__lt=ticket.created_at)
    amounts = {
        "tax": order.tax,
        "discount": order.discount,
        "overcharge": order.overcharged,
        "refunded": order.refunded_elsewhere + sum(claim.amount for claim in earlier),
    }
    spec: dict[str, Any] = {
        "number": order.number,
        "status": order.status,
        "placed": (day - order.placed_at).days,
        "items": [[x.item, x.unit_price, x.quantity] for x in order.lines if x.quantity],
        "currency": order.currency,
        "shipping": rounded(order.shipping, order.currency),
    }
    spec |= {name: rounded(value, order.currency) for name, value in amounts.items() if value}
    if order.delivered_at and order.delivered_at > day:
        spec["status"] = Order.Status.SHIPPED.value
    elif order.delivered_at:
        spec["delivered"] = (day - order.delivered_at).days
    if order.expected_at:
        spec["due_in"] = (order.expected_at - day).days
    if order.tracking_number:
        spec["tracking"] = order.tracking_number
    if order.seller_email:
        spec["seller"] = order.seller or "The seller"
    return spec
