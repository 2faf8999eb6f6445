"""What an agent-owned ticket needs next: a route, a question, a run, a person, or closing."""

from agents import speaking
from agents.cues import yes_or_no
from agents.roster import INTENTS, NEEDS_NO_ORDER, ROSTERS, Agent
from approvals.replacements import answer_offer
from shop.models import Mode
from shop.wording import worded
from tickets.changes import SYSTEM, Change, on
from tickets.closing import UNACCOUNTED, blockers, close
from tickets.models import Event, Subtask, Wait
from tickets.ownership import hand_off, to_person
from tickets.replies import UNSENT_WAITS
from tickets.subtasks import UNCLEAR, wait_with


def next_subtask(change: Change) -> Subtask | None:
    """The open ask whose handler ranks first, so that the ticket is routed before it is worked."""
    roster = ROSTERS[change.ticket.roster]
    ready = (
        s for s in change.subtasks if s.state == Subtask.State.OPEN and "cannot" not in s.facts
    )
    return min(ready, key=lambda s: roster.rank(roster.home_of(s.intent)), default=None)


def prepare(change: Change, subtask: Subtask) -> Agent | None:
    """The agent that should now run on the subtask, or None if this moved it on some other way."""
    ticket, roster = change.ticket, ROSTERS[change.ticket.roster]
    owner, home = roster.named(ticket.owner_agent), roster.home_of(subtask.intent)
    label = INTENTS.get(subtask.intent, subtask.intent).lower()
    if subtask.intent == UNCLEAR:
        ask_once(change, subtask, "detail", "It is still not clear what the buyer wants.")
    elif home is None or owner is None:
        to_person(change, f"No agent handles this ask ({label}).", actor=ticket.owner_agent)
    elif subtask.facts.get("asked") == "replacement":
        settle_offer(change, subtask)
    elif change.holds_on(subtask) or subtask.evidence:
        subtask.facts["cannot"] = f"The {subtask.intent} ask stopped part-way."
    elif subtask.order_id is None and subtask.intent not in NEEDS_NO_ORDER:
        ask_once(change, subtask, "order", "No order of this buyer's fits, even after asking.")
    elif roster.rank(home) >= roster.rank(owner):
        return owner
    elif home.name in ticket.gave_up:
        to_person(change, f"The {home.name} agent gave this ticket up earlier.", actor=owner.name)
    else:
        hand_off(change, home.name, f"The buyer asks about: {label}.")
    return None


def ask_once(change: Change, subtask: Subtask, about: str, otherwise: str) -> None:
    if subtask.facts.get("asked") == about:
        subtask.facts["cannot"] = otherwise
        return
    # One question covers every ask that lacks the same thing.
    alike = (s for s in change.subtasks if s.facts.get("asked") == about and not s.order_id)
    asking = next((s for s in alike if s.waiting_on in (Wait.BUYER, *UNSENT_WAITS)), None)
    if asking:
        subtask.facts["asked"] = about
        wait_with(subtask, asking)
    else:
        speaking.ask(change, subtask, worded(change.shop, f"ask_{about}"), about, [])


def settle_offer(change: Change, subtask: Subtask) -> None:
    accepted = yes_or_no(subtask.facts.get("answer", ""))
    if accepted is None:
        subtask.facts["cannot"] = "The buyer gave no plain yes or no to the replacement."
    else:
        answer_offer(change, subtask, accepted=accepted, actor="buyer")


def wrap_up(change: Change) -> None:
    """With nothing left to work on, the ticket goes to a person, waits, or closes."""
    ticket = change.ticket
    stuck = [s.facts.pop("cannot") for s in change.subtasks if s.unfinished and "cannot" in s.facts]
    if stuck:
        to_person(change, " ".join(dict.fromkeys(stuck)), actor=ticket.owner_agent)
    elif blockers(ticket, change.subtasks):
        return
    elif ticket.unaccounted:
        to_person(change, UNACCOUNTED, actor=ticket.owner_agent)
    else:
        close(change, ticket.owner_agent)


@on("subtask.done")
def close_when_told(change: Change, event: Event) -> None:
    """Where a worker would have nothing to do but close the ticket, none is woken for it."""
    ticket = change.ticket
    idle = event.actor == SYSTEM and ticket.with_agent and ticket.due_at is None
    more_to_do = ticket.unread or ticket.unaccounted or blockers(ticket, change.subtasks)
    if idle and not more_to_do and change.shop.mode_of(ticket.owner_agent) != Mode.PAUSED:
        close(change, ticket.owner_agent)
