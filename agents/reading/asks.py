"""From matters to asks: the words that each one quotes and the order that it is about."""

from agents.reading import mentions
from agents.reading.clauses import Clause
from agents.reading.matters import Matter
from agents.reading.pieces import Piece
from agents.reading.types import Ask

# One more than triage takes, so that a longer list goes before a person.
_MAX_ORDERS = 11


def to_asks(
    matters: list[Matter], pieces: list[Piece], unsure: list[Clause], text: str
) -> tuple[Ask, ...]:
    """Each matter as an ask, or as one for each order where it names several."""
    parts = [item.clause for item in pieces]
    found = []
    for matter in matters:
        others = {m.clause for each in matters if each is not matter for m in each.members}
        own = {member.clause for member in matter.members}
        start, end = _extent(matter, others.union(unsure) - own, parts)
        quote, score = text[start:end], matter.confidence
        named = mentions.references(quote) or mentions.references(matter.text)
        hints = named[:1] + [
            r for r in named[1:_MAX_ORDERS] if mentions.different_orders(r, named[0])
        ]
        found += [
            Ask(matter.intent, start, end, quote, score, hint)
            for hint in hints or [_nearby_order(start, others, parts)]
        ]
    return tuple(sorted(found, key=lambda ask: ask.start))


def left_out(found: tuple[Ask, ...], matters: list[Matter], pieces: list[Piece]) -> list[Clause]:
    """Clauses outside every quote that ask for something, or name an order that no ask has."""
    # One reset link answers all that is said about a password.
    more = {m.clause for matter in matters if matter.intent != "password" for m in matter.members}
    hints = [ask.order_hint for ask in found if ask.order_hint]
    outside = (item.clause for item in unquoted(found, pieces))
    return [clause for clause in outside if clause in more or _names_another_order(clause, hints)]


def unquoted(found: tuple[Ask, ...], pieces: list[Piece]) -> list[Piece]:
    return [i for i in pieces if not any(ask.start <= i.clause.start < ask.end for ask in found)]


def _names_another_order(clause: Clause, hints: list[str]) -> bool:
    known = set(map(mentions.digits, hints))
    return any(
        mentions.digits(named) not in known and mentions.different_orders(named, hint)
        for named in mentions.references(clause.text)
        for hint in hints
    )


def _extent(matter: Matter, others: set[Clause], parts: list[Clause]) -> tuple[int, int]:
    """Its strongest stretch that nothing else interrupts, out to the ends of its sentences."""
    stretches: list[list[Clause]] = [[]]
    for part in parts:
        if part in others:
            stretches.append([])
        else:
            stretches[-1].append(part)
    strength = {m.clause: m.asks * len(m.clause.text) for m in matter.members}
    stretch = max(
        (found for found in stretches if strength.keys() & found),
        key=lambda found: sum(strength.get(part, 0) for part in found),
    )
    own = [part for part in stretch if part in strength]
    # In a sentence shared with an earlier ask, the clauses between the two went to that one.
    shared = any(o.sentence == own[0].sentence and o.start < own[0].start for o in others)
    first = own[0] if shared else next(p for p in stretch if p.sentence == own[0].sentence)
    last = next(part for part in reversed(stretch) if part.sentence == own[-1].sentence)
    return first.start, last.end


def _nearby_order(start: int, others: set[Clause], parts: list[Clause]) -> str:
    """The order named last before the ask, or else first after it; those outside any ask first."""
    naming = [part for part in parts if mentions.references(part.text)]
    if not naming:
        return ""
    nearest = min(naming, key=lambda p: (p in others, p.start > start, abs(p.start - start)))
    return mentions.references(nearest.text)[0]
