"""Reading the intents that plugins add. The classifier has never seen them, so words decide."""

from agents.reading import clauses, mentions, store
from agents.reading.types import Ask, Reading
from agents.roster import ADDED_TOPICS, covers
from tickets.intake import outside


def with_added_intents(text: str, reading: Reading) -> Reading:
    """Where the classifier reads the same words as a real ask of its own, a person chooses."""
    parts = clauses.split(text) if ADDED_TOPICS else []
    named = [
        (intent, part) for intent in ADDED_TOPICS for part in parts if covers(intent, part.text)
    ]
    if not named:
        return reading

    def overlaps(ask: Ask) -> bool:
        return any(part.start < ask.end and ask.start < part.end for _, part in named)

    displaced = [ask for ask in reading.asks if overlaps(ask) and gives_way(ask)]
    kept = [ask for ask in reading.asks if ask not in displaced]
    loose = [list(span) for span in reading.unaccounted]
    loose += [[ask.start, ask.end] for ask in displaced]
    added: dict[tuple[str, str], Ask] = {}
    for intent, part in named:
        hint = next(iter(mentions.references(part.text)), "")
        added.setdefault((intent, hint), Ask(intent, part.start, part.end, part.text, 1.0, hint))
        loose = outside(text, loose, part.start, part.end)
    # Doubt about an ask that gave way is no doubt about the others.
    others = min((ask.confidence for ask in kept), default=1.0)
    confidence = others if displaced and reading.confidence else reading.confidence
    sure = not kept or (confidence >= store.current().threshold and not any(map(overlaps, kept)))
    return Reading(
        asks=tuple(sorted([*kept, *added.values()], key=lambda ask: ask.start)),
        unaccounted=tuple(sorted({(start, end) for start, end in loose})),
        confidence=confidence if kept else 1.0,
        sure=sure,
        candidates=(*dict.fromkeys((intent, 1.0) for intent, _ in named), *reading.candidates),
        needs_person=reading.needs_person,
    )


def gives_way(ask: Ask) -> bool:
    """The classifier's catch-alls, and guesses that the buyer's words do not bear out."""
    return ask.intent in ("other", "policy") or not covers(ask.intent, ask.quote)
