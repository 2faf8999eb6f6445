"""Other tickets that may have gone the same way as a flagged one."""

from functools import reduce
from itertools import combinations
from operator import or_

from agents.reading import mentions
from audit.models import Flag
from shop.words import content_words
from tickets.models import Ticket
from tickets.search import newest_with, saying

SHOWN = 20
CANDIDATES = 300
KEY_WORDS = 6
ALIKE_FROM = 0.15


def similar_to(flag: Flag) -> list[tuple[str, list[Ticket]]]:
    ticket = flag.ticket
    others = Ticket.objects.exclude(pk=ticket.pk).prefetch_related("flags").order_by("-pk")
    same_buyer = others.filter(email=ticket.email).exclude(email="")
    asked = flag.message.words[flag.start : flag.end] if flag.message else opening(ticket)
    wanted, whole = meaning(asked), meaning(opening(ticket))
    words = [word for word in dict.fromkeys(mentions.words(asked)) if meaning(word) & wanted]
    key_words = sorted(words, key=len, reverse=True)[:KEY_WORDS]
    # The index finds tickets that share two of the words; those are then ranked by all of them.
    pairs = combinations(key_words, 2 if len(key_words) > 1 else 1)
    looks = [saying(" ".join(pair)) for pair in pairs]
    ids = others.values_list("pk", flat=True)
    found = newest_with(reduce(or_, looks), ids, CANDIDATES).ids if looks else []
    candidates = others.filter(pk__in=found)

    def likeness(other: Ticket) -> float:
        theirs = meaning(opening(other))
        return (overlap(wanted, theirs) + overlap(whole, theirs)) / 2

    alike = sorted(candidates, key=likeness, reverse=True)[:SHOWN]
    return [
        ("Worded alike", [other for other in alike if likeness(other) >= ALIKE_FROM]),
        ("From the same buyer", list(same_buyer[:SHOWN])),
    ]


def opening(ticket: Ticket) -> str:
    return f"{ticket.subject} {ticket.request}"[:2000]


def meaning(text: str) -> frozenset[str]:
    return content_words(mentions.without_references(text)) - {"order"}


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
