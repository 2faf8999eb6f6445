"""What either engine learns from one message."""

from dataclasses import dataclass

INTENTS = (
    "damage",
    "return",
    "refund",
    "billing",
    "policy",
    "status",
    "receipt",
    "password",
    "change",
    "other",
)
# Those, and any that a plugin adds at start-up. Only a language model can read the added ones.
KNOWN = set(INTENTS)

Span = tuple[int, int]


@dataclass(frozen=True)
class Ask:
    """One thing the buyer wants. `quote` is always `text[start:end]`."""

    intent: str
    start: int
    end: int
    quote: str
    confidence: float
    # The order as the buyer typed it ("su 88421", "#88421"), or "" when none goes with this ask.
    order_hint: str = ""


@dataclass(frozen=True)
class Reading:
    asks: tuple[Ask, ...]
    # Text that could not be confidently read as an ask, context or a pleasantry.
    unaccounted: tuple[Span, ...]
    confidence: float
    # Confident enough to route with no person.
    sure: bool
    # The best intents with their scores, best first, for the route card.
    candidates: tuple[tuple[str, float], ...] = ()
    # Why a person must take this message, as a short sentence, or "".
    needs_person: str = ""
    # Thanks or goodbye, and nothing else.
    only_pleasantry: bool = False
    # A bare greeting or "help".
    too_vague: bool = False
    # A short answer with no ask in it: "the second one", "yes please", "SU-88421".
    fragment: bool = False
    # Which local router read it, or "" for a language model, whose run records its version.
    router: str = ""
