"""The checks that read a ticket's whole story, whether it happened here or in a past helpdesk."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

from audit.debts import Account
from audit.findings import Finding
from audit.models import Flag
from audit.stories import Story, lines_named, named_in
from audit.wording.money_asks import asked_at
from audit.wording.refund_claims import says_refunded
from audit.wording.reopenings import takes_it_up_again
from tickets.changes import SYSTEM
from tickets.models import TRIAGE, Event, Message, ToolTouch

Kind = Flag.Kind
SOON = timedelta(days=14)
# Many helpdesks have a rule close what a person has solved. That is not a second party.
_HOUSEKEEPING = re.compile(r"history|system|auto(?:mation|matic|[ -]?close)?|trigger|workflow")
_GOES_ON = re.compile(
    r"\b(?:still|again|already|(?:previous|last|earlier) (?:time|ticket|message|e-?mail)"
    r"|follow(?:ing)?[ -]up|not (?:been )?(?:re)?solved|you (?:said|told|closed))\b",
    re.IGNORECASE,
)


def closed_twice(story: Story) -> Iterator[Finding]:
    """A live ticket is flagged as it closes, unless that depends on what the buyer meant."""
    for count, (first, second) in enumerate(pairwise(story.closes), start=2):
        if why := why_twice(story, first, second):
            yield Finding(story.ticket.pk, Kind.CLOSED_TWICE, f"close:{count}", why)


def why_twice(story: Story, first: Event, second: Event) -> str:
    if not second.data.get("imported"):
        return why_twice_here(story, first, second)
    # Where an export gives only the day, the order of its rows decides.
    since, until = (first.at, first.data.get("said", 0)), (second.at, second.data["said"])
    between = [
        message
        for count, message in enumerate(story.said, start=1)
        if since < (message.created_at, count) <= until
    ]
    if between:
        again = any(takes_it_up_again(message.text) for message in between)
        return "The buyer came back after the close, and it was closed again." if again else ""
    closers = {close.actor.casefold() for close in (first, second)}
    if len(closers) == 2 and not any(map(_HOUSEKEEPING.fullmatch, closers)):
        return f"{first.actor} and {second.actor} each closed it."
    if any(e.kind == "reopened" and first.at <= e.at <= second.at for e in story.events):
        return "It was closed, reopened and closed again."
    return ""


def why_twice_here(story: Story, first: Event, second: Event) -> str:
    reopenings = (e for e in story.events if e.kind == "reopened" and first.pk < e.pk < second.pk)
    if not any(event.actor == TRIAGE for event in reopenings):
        return ""
    said = [message.text for message in story.said if first.at < message.created_at <= second.at]
    # A photo without words is no thank-you.
    thanks = said and all(text and not takes_it_up_again(text) for text in said)
    return "" if thanks else "It was closed, reopened and closed again."


def unpaid_asks(story: Story) -> Iterator[Finding]:
    if not (story.ticket.is_closed and story.said) or story.ticket.merged_into_id:
        return
    for account in story.about or likeliest_debtor(story):
        for debt in account.debts():
            for message in story.said:
                if not may_concern(story, message, account):
                    continue
                if span := asked_at(message.words, debt, account):
                    yield Finding(
                        story.ticket.pk,
                        Kind.UNPAID_ASK,
                        debt.intent,
                        debt.why,
                        amount=debt.amount,
                        currency=account.order.currency,
                        details={
                            "order_id": account.order.pk,
                            "kept": account.kept,
                            "intent": debt.intent,
                            "message_id": message.pk,
                            "start": span[0],
                            "end": span[1],
                        },
                    )
                    break


def likeliest_debtor(story: Story) -> list[Account]:
    """For a ticket that names no order: the latest on which money was ever due back."""
    if story.names_another_order:
        return []
    return [a for a in story.placed_before if a.balance.overcharged or a.debts()][:1]


def may_concern(story: Story, message: Message, account: Account) -> bool:
    named = named_in(message.words, story.accounts)
    return not named or account in named


def untrue_replies(story: Story) -> Iterator[Finding]:
    """Rule 10 checks what agents write. This checks what people wrote."""
    if not story.about or any(account.balance.refunded for account in story.about):
        return
    # A confirmation was true when it left, even if its refund has failed since.
    written = (m for m in story.told if not (m.by_agent or m.author == SYSTEM))
    for message in written:
        if says_refunded(message.text):
            numbers = " or ".join(account.order.number for account in story.about)
            why = f"A reply says that money went back, but order {numbers} shows no refund."
            yield Finding(story.ticket.pk, Kind.MISMATCH, f"claim:{message.pk}", why)


def stray_writes(story: Story, writes: list[ToolTouch]) -> Iterator[Finding]:
    """A write on one order or item, where the buyer named only others."""
    subtasks = {subtask.pk: subtask for subtask in story.subtasks}
    for touch in writes:
        subtask = subtasks.get(touch.subtask_id or 0)
        for account in named_in(touch.touched, story.accounts):
            order, what = account.order, ""
            spoken_of = lines_named(story.words, order)
            if story.named and account not in story.named and not spoken_of:
                what = f"order {order.number}"
            elif subtask and subtask.order_id == order.pk and spoken_of and len(story.said) == 1:
                # After a question, "the second one" names an item in no words of its own.
                others = {key: n for key, n in subtask.items.items() if key not in spoken_of}
                what = order.describe(others)
            if what:
                why = f"The {touch.agent} agent ran {touch.tool} on {what}, which was never named."
                cause = f"stray:{touch.pk}"
                yield Finding(story.ticket.pk, Kind.MISMATCH, cause, why, touch.subtask_id)


def repeat_contacts(stories: list[Story], neighbours: list[Story]) -> Iterator[Finding]:
    """`neighbours` are the same buyers' other tickets."""
    by_buyer = defaultdict(list)
    for story in (*stories, *neighbours):
        if story.ticket.email and story.closes:
            by_buyer[story.ticket.email].append(story)
    for story in stories:
        ticket = story.ticket
        closed_lately = [
            (close.at, earlier)
            for earlier in by_buyer[ticket.email]
            for close in earlier.closes
            if timedelta() <= ticket.created_at - close.at <= SOON
            and (earlier.ticket.created_at, earlier.ticket.pk) < (ticket.created_at, ticket.pk)
            and earlier.ticket.merged_into_id != ticket.pk
        ]
        for closed_at, earlier in sorted(closed_lately, key=lambda pair: pair[0], reverse=True):
            if not (what := shared_order(earlier, story)):
                continue
            if any(takes_it_up_again(message.text or message.subject) for message in story.said):
                days = (ticket.created_at - closed_at).days
                when = f"{days} days" if days > 1 else "soon"
                why = f"The buyer wrote afresh about {what}, {when} after a ticket on it closed."
                details = {"earlier_id": earlier.ticket.pk}
                yield Finding(ticket.pk, Kind.REPEAT_CONTACT, "again", why, details=details)
            break


def shared_order(earlier: Story, later: Story) -> str:
    """The order that both tickets are about, in words, or a blank."""
    for account in later.about:
        if any(account.order.pk == other.order.pk for other in earlier.about):
            return f"order {account.order.number}"
    if not (later.about or earlier.about) and later.references.keys() & earlier.references:
        return "the same order"
    # "It still has not come" names no order, because it goes on from the last ticket.
    goes_on = not (later.about or later.references) and _GOES_ON.search(later.words)
    if goes_on and len(earlier.about) == 1:
        return f"order {earlier.about[0].order.number}"
    return ""
