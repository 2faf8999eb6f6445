"""Finding tickets, newest first, in a time that does not grow with how many there are."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.search import SearchQuery
from django.db.models import BooleanField, Func, Q, QuerySet

from shop.models import order_key
from tickets.models import Message, Subtask, Ticket
from tickets.models.messages import BLOCK, BLOCK_SIZE, SEPARATORS, WORDS

# How many blocks of tickets each look covers. A last look covers all that is left.
WIDENING = (2, 8, 64)
FEW = 200  # With no more tickets than this left, their own messages are the shorter way.
MOST_HITS = 5_000  # A look that would check more messages than this waits to be asked for.
NUMBER = re.compile(r"#?([0-9]{1,18})")


class Found(NamedTuple):
    ids: list[int]
    back_to: int = 0  # If not zero, tickets with a lower number were not searched.


def ticket_number(text: str) -> int | None:
    match = NUMBER.fullmatch(text.strip())
    return int(match[1]) if match else None


def matching(tickets: QuerySet[Ticket], text: str, limit: int, *, quick: bool = False) -> Found:
    """The ids of the newest `limit` of these tickets that the text finds."""
    ids = tickets.order_by("-pk").values_list("pk", flat=True)
    if "@" in text and " " not in text:
        return Found(list(ids.filter(email=text.lower().strip("<>"))[:limit]))
    numbered = any(map(str.isdigit, text))
    named = list(ids.filter(among(referred_to(text)))[:limit]) if numbered else []
    # An old ticket that was named must not stand in the list as if all after it were searched.
    worded = newest_with(saying(text), ids, limit, quick=quick and not named)
    return Found(sorted({*worded.ids, *named}, reverse=True)[:limit], worded.back_to)


def among(ids: QuerySet[Any, Any]) -> Func:
    """Like `pk__in`, but the subquery runs first, by its own index.

    Given IN and a LIMIT, the planner may walk every ticket in the hope of an early match.
    """
    sql = {"template": "%(expressions)s)", "arg_joiner": " = ANY("}
    return Func("pk", ArraySubquery(ids), output_field=BooleanField(), **sql)


def saying(text: str) -> QuerySet[Message]:
    """Messages that hold all the words, in any form. Phrases would need every hit read again."""
    words = text.translate(str.maketrans(SEPARATORS, " " * len(SEPARATORS)))
    query = SearchQuery(words, config="english")
    return Message.objects.alias(vector=WORDS).filter(vector=query, by_agent=False)


def in_blocks(messages: QuerySet[Message], blocks: Iterable[int]) -> QuerySet[Message]:
    return messages.alias(block=BLOCK).filter(block__overlap=list(blocks))


def newest_with(
    messages: QuerySet[Message], ids: QuerySet[Ticket, int], limit: int, *, quick: bool = False
) -> Found:
    """A GIN index has no order, so a common word alone would fetch every message that has it.

    The index also holds each message's block of tickets. A common word fills the page from
    the newest blocks, and only a word that is rare goes on to the rest. That leaves a common
    word in tickets that are nearly all filtered out, where a `quick` search stops early.
    """
    found: list[int] = []
    blocks = range(0)
    for width in (*WIDENING, None):
        ahead, start = list(ids[: FEW + 1]), 0
        if len(ahead) <= FEW:
            look = in_blocks(messages, {pk // BLOCK_SIZE for pk in ahead}).filter(ticket__in=ahead)
        else:
            end = ahead[0] // BLOCK_SIZE + 1
            start = max(end - width, 0) if width else 0
            if quick and too_many(messages, blocks, end - start):
                return Found(found, blocks.start * BLOCK_SIZE)
            blocks = range(start, end)
            look = in_blocks(messages, blocks) if width else messages
        found += ids.filter(among(look.order_by().values("ticket")))[: limit - len(found)]
        if not start or len(found) == limit:
            break
        ids = ids.filter(pk__lt=start * BLOCK_SIZE)
    return Found(found)


def too_many(messages: QuerySet[Message], searched: range, blocks: int) -> bool:
    """Whether so many more blocks would hold too many hits, going by those just searched."""
    if not searched or blocks * BLOCK_SIZE <= MOST_HITS:
        return False
    return in_blocks(messages, searched).count() * blocks > MOST_HITS * len(searched)


def referred_to(text: str) -> QuerySet[Ticket, tuple[int]]:
    """By ticket number, by the number it had elsewhere, or by an order that an ask is about."""
    named = Q(pk=ticket_number(text) or 0) | (Q(external_id=text) & ~Q(external_id=""))
    on_order = Subtask.objects.filter(order__key=order_key(text)).order_by().values_list("ticket")
    return Ticket.objects.filter(named).values_list("pk").union(on_order)
