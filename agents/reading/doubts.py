"""What a reading may have missed."""

import math
import re
from typing import TYPE_CHECKING

from agents.reading import mentions
from agents.reading.clauses import Clause
from agents.reading.matters import Matter, family
from agents.reading.pieces import Piece, mass
from agents.reading.remedies import go_together
from agents.reading.screening import is_vague, only_names_an_order
from agents.reading.topics import names_topic
from agents.reading.types import INTENTS

if TYPE_CHECKING:
    from agents.reading.model import Router

# With no number, a person has to work out which order that is.
_ANOTHER_ORDER = re.compile(
    r"\b(?:other|another|second|both|two) (?:orders?|parcels?|packages?)\b", re.IGNORECASE
)
_ENQUIRES = re.compile(
    r"\?|^(?:is|are|do|does|will|any)\b|\b(?:how|what\w*|when|why|which|can|could|please|know)\b",
    re.IGNORECASE,
)
_SEVERAL = re.compile(
    r"\b(?:(?:two|three|2|3) things|(?:two|three|2|3|couple(?: of)?|few|several) (?:separate )?"
    r"(?:problems|issues|questions|requests))\b",
    re.IGNORECASE,
)

# A piece is unaccounted from this chance that a further ask begins in it, where none was found;
_MAY_BEGIN = 0.08
# from this one if it has its ask's intent, or these where one reply would settle both;
_MAY_BE_ALIKE = 0.12
_MAY_REPEAT = {"status": 0.3, "password": math.inf}
# when this much of its score is on intents that no ask covers;
_RIVALS_FROM = 0.2
# or when its words alone, whatever the tagger says, score this much on one that it names.
_SECOND_OPINION = 0.4
_SAME_INTENT = 0.8
# An ask this uncertain needs this much support from the message read as a whole.
_WEAK_BELOW, _ECHO = 0.65, 0.3
_LONG = 600  # Characters, past which that reading does without its slow half.
# Any of these takes the ticket away from whoever answers a status question.
_OUTRANK_STATUS = ("damage", "return", "refund", "billing", "change")


def faint(router: "Router", matters: list[Matter], body: str) -> list[Matter]:
    """Beside a clear ask, those that may only be its story. They are shown, but not called asks."""
    weak = [matter for matter in matters if _is_weak(matter, matters)]
    if len(weak) in (0, len(matters)):
        return []
    whole = router.scores(body, quick=len(body) > _LONG)
    firm = {intent for matter in matters if matter not in weak for intent in family(matter.intent)}
    return [m for m in weak if mass(whole, set(family(m.intent)) - firm) < _ECHO]


def _is_weak(matter: Matter, matters: list[Matter]) -> bool:
    # Any remark that leads up to an agent's ask resembles `other`.
    leads_up = matter is matters[0] and all(m.intent not in family("other") for m in matters[1:])
    remark = matter.intent == "other" and leads_up and not _ENQUIRES.search(matter.text)
    return remark or matter.confidence < _WEAK_BELOW


def doubtful(router: "Router", pieces: list[Piece], matters: list[Matter]) -> list[Clause]:
    """Pieces that may hold an ask that was not found."""
    owners = {member.clause: matter for matter in matters for member in matter.members}
    doubted = _may_begin_an_ask(pieces, matters, owners)
    doubted += [p.clause for p in pieces if _has_a_rival(router, p, owners.get(p.clause), matters)]
    if len(matters) == 1:
        doubted += [p.clause for p in pieces if _promises_more(p.clause.text, matters[0].intent)]
    return doubted


def _may_begin_an_ask(
    pieces: list[Piece], matters: list[Matter], owners: dict[Clause, Matter]
) -> list[Clause]:
    firsts = [matter.members[0].clause for matter in matters]
    doubted = []
    for at, piece in enumerate(pieces):
        clause, owner = piece.clause, owners.get(piece.clause)
        begins = piece.begins >= _enough_doubt(piece, owner)
        # Where the buyer calls it one more thing, joining it to an earlier ask was a guess.
        if not (begins or (owner and clause.adds_a_matter)):
            continue
        leads_up = not owner and any(p.clause in firsts for p in pieces[at + 1 : at + 2])
        if clause in firsts[:1]:
            doubted += substantial(pieces[:at])  # If it is a further ask, one came before it.
        elif clause not in firsts and not leads_up:
            doubted.append(clause)
    return doubted


def _enough_doubt(piece: Piece, owner: Matter | None) -> float:
    if not owner or piece.scores[owner.intent] < _SAME_INTENT:
        return _MAY_BEGIN
    return _MAY_REPEAT.get(owner.intent, _MAY_BE_ALIKE)


def _has_a_rival(
    router: "Router", piece: Piece, owner: Matter | None, matters: list[Matter]
) -> bool:
    text = piece.clause.text
    # In an ask of one piece, doubt between its family's intents is no sign of a second ask.
    kin = set(family(owner.intent) if owner and len(owner.members) == 1 else ())
    if mass(piece.scores, _rivals(text, [owner] if owner else matters) - kin) >= _RIVALS_FROM:
        return True
    rivals = _rivals(text, matters) - kin
    scores = router.scores(text, quick=True)
    return any(scores[intent] >= _SECOND_OPINION and names_topic(intent, text) for intent in rivals)


def _rivals(text: str, matters: list[Matter]) -> set[str]:
    """The intents that these asks would not speak for, if this text had them."""
    rivals = set(INTENTS) - {matter.intent for matter in matters}
    return rivals - {
        cure
        for cure in rivals & {"return", "refund"}
        if any(go_together((matter.intent, matter.text), (cure, text)) for matter in matters)
    }


def _promises_more(text: str, only_intent: str) -> bool:
    another_order = _ANOTHER_ORDER.search(text) and not mentions.references(text)
    return bool(_SEVERAL.search(text) or (only_intent == "status" and another_order))


def substantial(pieces: list[Piece]) -> list[Clause]:
    """The pieces that are more than a courtesy, an order number or a plea for help."""
    said = (piece.clause for piece in pieces if piece.scores["pleasantry"] < 0.5)
    return [
        clause for clause in said if not (only_names_an_order(clause.text) or is_vague(clause.text))
    ]


def chance_of_another_owner(matters: list[Matter], doubted: list[Piece]) -> float:
    """How likely it is that a status question only leads up to the real ask."""
    if any(matter.intent != "status" for matter in matters):
        return 0.0
    return max((mass(piece.scores, _OUTRANK_STATUS) ** 2 for piece in doubted), default=0.0)
