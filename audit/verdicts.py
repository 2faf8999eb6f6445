"""What a reviewer can do: give a verdict, and send a missed ask to a person."""

import re

from accounts.errors import Refused, Stale
from accounts.models import User
from accounts.people import require_reviewer
from agents.roster import INTENTS
from audit.debts import account_of
from audit.listeners import FROM_REVIEW, REOPENED_ON_REVIEW
from audit.models import Flag, Verdict
from shop.models import Order
from tickets.changes import Change, changing
from tickets.closing import reopen
from tickets.intake import account_for, outside, storable
from tickets.models import Message, Subtask
from tickets.ownership import to_person
from tickets.subtasks import add_subtask, is_about_money

MAX_NOTE = 5_000


def give_verdict(
    flag: Flag, choice: str, *, by: User, note: str = "", whole_ticket: bool = False
) -> None:
    """With `whole_ticket`, it also stands for the ticket's other flags that await review."""
    require_reviewer(by, "review flags")
    if choice not in Verdict.Choice.values:
        raise Refused("Choose a verdict.")
    note = storable(note.strip(), "note", MAX_NOTE)
    with changing(flag.ticket_id) as change:
        for each in change.ticket.flags.all():
            if each.pk == flag.pk or (whole_ticket and awaits_verdict(each)):
                Verdict.objects.create(flag=each, by=by, choice=choice, note=note)
                each.verdict = choice
                if each.state == Flag.State.OPEN and not keeps_open(each):
                    each.state = Flag.State.DONE
                each.save(update_fields=["verdict", "state"])


def awaits_verdict(flag: Flag) -> bool:
    return flag.state == Flag.State.OPEN or not flag.verdict


def keeps_open(flag: Flag) -> bool:
    """Agreeing that money is owed does not pay it, so the flag stays until it is reopened."""
    return flag.kind == Flag.Kind.UNPAID_ASK and flag.verdict != Verdict.Choice.FINE


def reopen_with_ask(
    flag: Flag, *, by: User, intent: str, quote: str, order: Order | None = None
) -> Subtask:
    """Gives the ticket to a person with the missing ask, which the flag then follows."""
    require_reviewer(by, "review flags")
    if intent not in INTENTS:
        raise Refused("Choose what kind of ask was missed.")
    with changing(flag.ticket_id) as change:
        flag = Flag.objects.get(pk=flag.pk)
        message, span = find_quote(change, quote)
        check_reopening(change, flag, intent, order)
        reason = f"A review found that the {intent} ask was missed."
        if change.ticket.is_closed:
            reopen(change, reason, actor=by.email)
            change.record(REOPENED_ON_REVIEW, by.email, f"Sent back from review: {flag}.")
        to_person(change, reason, actor=by.email)
        subtask = add_subtask(change, intent, message, span, actor=by.email, order=order)
        subtask.facts[FROM_REVIEW] = True
        if message.state == Message.State.READ:
            account_for(change, message, outside(message.words, message.unaccounted, *span))
        for each in change.ticket.flags.all():
            if follows(each, flag, subtask):
                each.state, each.follows, each.outcome = Flag.State.FOLLOWING, subtask, ""
                each.save(update_fields=["state", "follows", "outcome"])
        return subtask


def follows(each: Flag, chosen: Flag, subtask: Subtask) -> bool:
    if each.kind == Flag.Kind.UNPAID_ASK:
        same_money = is_about_money(subtask.intent) and each.order_id == subtask.order_id
        return same_money and each.state != Flag.State.FOLLOWING and each.outcome != "paid"
    return each.pk == chosen.pk


def check_reopening(change: Change, flag: Flag, intent: str, order: Order | None) -> None:
    ticket = change.ticket
    if ticket.pk != flag.ticket_id:
        raise Refused(f"This ticket was merged into ticket {ticket.pk}.")
    if not ticket.email:
        raise Refused("This ticket has no e-mail address, so nobody could answer the buyer.")
    if order and order.email != ticket.email:
        raise Refused("That order was not placed with this ticket's e-mail address.")
    same = (intent, order.pk if order else None)
    if any(s.unfinished and (s.intent, s.order_id) == same for s in change.subtasks):
        raise Stale("That ask is already open on this ticket.")
    about_the_debt = order and order.pk == flag.order_id and intent in flag.causes
    if order and about_the_debt and not account_of(order).owed(flag.causes):
        raise Stale(f"Order {order.number} no longer shows this money as owed.")


def find_quote(change: Change, quote: str) -> tuple[Message, tuple[int, int]]:
    """Rule 3: a subtask quotes the buyer. Spacing and case may differ from the original."""
    words = storable(quote, "quote").split()
    if not words:
        raise Refused("Quote the buyer's words that were missed.")
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    said = change.ticket.messages.filter(direction=Message.Direction.IN, party=Message.Party.BUYER)
    for message in said:
        if found := pattern.search(message.words):
            return message, found.span()
    raise Refused("The buyer did not write those words. Copy them from one of their messages.")
