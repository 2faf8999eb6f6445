"""Who handles what. A new product area is a new entry."""

import re
from dataclasses import dataclass
from pathlib import Path

from agents.reading.topics import names_topic
from agents.reading.types import Reading
from tickets.models import TRIAGE, Stage

PROMPTS = Path(__file__).parent / "prompts"
PERSON = "person"
INTENTS = {
    "damage": "Damaged or faulty goods",
    "return": "Return",
    "refund": "Refund",
    "billing": "Wrong charge",
    "policy": "Policy question",
    "status": "Where is my order",
    "receipt": "Copy of the invoice",
    "password": "Password reset",
    "change": "Cancel or change an order",
    "other": "Something else",
}
NEEDS_NO_ORDER = {"policy", "password"}
READ_ONLY = {"policy", "status", "receipt", "password"}
ADDED_TOPICS: dict[str, re.Pattern[str]] = {}  # The words that name a plugin's intents.
TRIAGE_TOOLS = ("search_orders", "get_order", "track_parcel", "escalate_to_human")


@dataclass(frozen=True)
class Agent:
    name: str
    description: str
    intents: tuple[str, ...]
    tools: tuple[str, ...]
    prompt: Path
    model: str = "specialist"  # Or "triage": which model setting it uses.
    states: tuple[str, ...] = tuple(Stage.values)
    handoffs: tuple[str, ...] = ()
    # Its intents are answered by code from templates, whichever engine is set.
    by_code: bool = False


@dataclass
class Roster:
    agents: list[Agent]  # By priority: the first with an ask on a ticket owns it.

    def named(self, name: str) -> Agent | None:
        return next((agent for agent in self.agents if agent.name == name), None)

    def home_of(self, intent: str) -> Agent | None:
        """None means a person."""
        return next((agent for agent in self.agents if intent in agent.intents), None)

    def rank(self, agent: Agent | None) -> int:
        """Lower outranks higher, and a person outranks every agent."""
        return self.agents.index(agent) if agent else -1


DAMAGE = Agent(
    "damage",
    "Establishes whether the seller is liable for damaged or faulty goods.",
    intents=("damage",),
    tools=(*TRIAGE_TOOLS, "search_policy", "message_seller", "offer_replacement"),
    prompt=PROMPTS / "damage.md",
    handoffs=("returns",),
)
RETURNS = Agent(
    "returns",
    "Handles returns, refunds, wrong charges and questions about the policy.",
    intents=("return", "refund", "billing", "policy"),
    tools=(*TRIAGE_TOOLS, "search_policy", "start_return", "issue_refund"),
    prompt=PROMPTS / "returns.md",
    handoffs=("damage",),
)
ROUTINE = Agent(
    TRIAGE,
    "Reads every message, routes it, and answers routine questions.",
    intents=("status", "receipt", "password"),
    tools=TRIAGE_TOOLS,
    prompt=PROMPTS / "triage.md",
    model="triage",
    states=(),
    handoffs=("damage", "returns"),
    by_code=True,
)
SINGLE = Agent(
    "single",
    "Handles every kind of ask, with all nine tools.",
    intents=DAMAGE.intents + RETURNS.intents + ROUTINE.intents,
    tools=tuple(dict.fromkeys(DAMAGE.tools + RETURNS.tools)),
    prompt=PROMPTS / "single.md",
)
ROSTERS = {"split": Roster([DAMAGE, RETURNS, ROUTINE]), "single": Roster([SINGLE, ROUTINE])}

# The split has to keep earning its place. These say when to consider `single` again.
LEAST_BY_TRIAGE = 0.40
MOST_WITH_SEVERAL_ASKS = 0.15
MERGE_BACK = {
    "by_triage": f"Triage can answer less than {LEAST_BY_TRIAGE:.0%} of the queue.",
    "several_asks": f"More than {MOST_WITH_SEVERAL_ASKS:.0%} of tickets have several asks.",
    "tool_choice": "One agent picks among nine tools as well as the specialists do among seven.",
    "handle_time": "Handle time no longer matters most.",
}


def owner_of(intent: str, roster: str = "split") -> str:
    agent = ROSTERS[roster].home_of(intent)
    return agent.name if agent else PERSON


def covers(intent: str, quote: str) -> bool:
    """Whether the words name something of that kind."""
    added = ADDED_TOPICS.get(intent)
    return bool(added.search(quote)) if added else names_topic(intent, quote)


def is_sure(reading: Reading) -> bool:
    """Rule 6: confident, and each ask that may lead to a write names something of its kind."""
    for_specialist = (ask for ask in reading.asks if owner_of(ask.intent) not in (TRIAGE, PERSON))
    named = all(covers(a.intent, a.quote) for a in for_specialist if a.intent != "policy")
    return reading.sure and bool(reading.asks) and named


def route_for(reading: Reading) -> str:
    if reading.needs_person or not is_sure(reading):
        return PERSON
    roster = ROSTERS["split"]
    first = min((roster.home_of(ask.intent) for ask in reading.asks), key=roster.rank)
    return first.name if first else PERSON
