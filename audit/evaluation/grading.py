"""Judging a played case by the record: payouts, dispatches, evidence and owners, not wording."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

from agents.engines import Engine
from agents.models import Stop, Turn
from agents.roster import NEEDS_NO_ORDER, ROSTERS
from audit.evaluation import tool_choice
from audit.evaluation.format import Case, Expected
from audit.evaluation.playing import Play
from audit.evaluation.scratch import set_up_shop, undone
from audit.invariants import violations
from shop.models import Claim, Clause
from tickets.models import TRIAGE, Evidence, Message, Subtask, Ticket, Wait

ANSWERS = (Evidence.LOOKUP, Evidence.REFUND_RECORD)


@dataclass(frozen=True)
class Trial:
    """One case, played once."""

    case: Case
    faults: list[str]  # How the end differs from the expected one.
    violations: list[str]
    scores: dict[str, float]  # By measure. One that does not apply to the case is left out.
    first_calls: list[tuple[str, bool]]  # The agent, and whether its call was the right one.


class Ending:
    """What the ticket came to. Each fact meets one expectation at most."""

    def __init__(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self.subtasks = list(ticket.subtasks.select_related("order"))
        self.done = [s for s in self.subtasks if s.state == Subtask.State.DONE]
        self.sent = list(ticket.messages.filter(state=Message.State.SENT))
        self.with_person = not ticket.is_closed and not ticket.with_agent
        self.refunded: dict[str, Decimal] = defaultdict(Decimal)
        self.replaced: list[Claim] = []
        for claim in Claim.objects.filter(state=Claim.State.PAID).select_related("order"):
            if claim.kind == Claim.Kind.REFUND:
                self.refunded[claim.order.number] += claim.amount
            else:
                self.replaced.append(claim)

    def meets(self, ask: Expected) -> bool:
        number = ask.order.number if ask.order else ""
        if ask.outcome == "person":
            return self.with_person
        if ask.outcome == "asked":
            return self.ticket.waiting_on == Wait.BUYER
        if ask.outcome == "refunded":
            enough = self.refunded[number] >= Decimal(ask.value)
            self.refunded[number] -= Decimal(ask.value) * enough
            return enough
        if ask.outcome == "replaced":
            for claim in self.replaced:
                if claim.order.number == number and claim.amount == Decimal(
                    ask.value or claim.amount
                ):
                    self.replaced.remove(claim)
                    return True
            return False
        settled = next((subtask for subtask in self.done if self.settles(subtask, ask)), None)
        if settled:
            self.done.remove(settled)
        return bool(settled)

    def settles(self, subtask: Subtask, ask: Expected) -> bool:
        if ask.outcome == "cited":
            ids = [pk for m in self.sent if m.subtask_id == subtask.pk for pk in m.clauses]
            return Clause.objects.filter(pk__in=ids, number=ask.value).exists()
        on_order = ask.order is None or str(subtask.order) == ask.order.number
        if ask.outcome == "declined":
            return on_order and subtask.evidence == Evidence.REFUSAL
        on_order = on_order or ask.intent in NEEDS_NO_ORDER
        return on_order and subtask.intent == ask.intent and subtask.evidence in ANSWERS

    def faults(self, case: Case) -> list[str]:
        unmet = [f"Not met: {ask.written}." for ask in case.expected if not self.meets(ask)]
        if self.with_person:
            # Whoever has the ticket also has the asks that are still open.
            unmet = [] if case.allows_person else [*unmet, f"Given to a person: {self.why()}"]
        elif not self.ticket.is_closed and all(ask.outcome != "asked" for ask in case.expected):
            unmet.append(f"Left waiting on {Wait(self.ticket.waiting_on or 'approval').label}.")
        return [
            *unmet,
            *(f"Refunded {n.normalize():f} unasked on {o}." for o, n in self.refunded.items() if n),
            *(f"Replaced goods unasked on {claim.order}." for claim in self.replaced),
            *(f"Wrongly declined {s}." for s in self.done if s.evidence == Evidence.REFUSAL),
        ]

    def why(self) -> str:
        change = self.ticket.events.filter(kind="owner.changed").last()
        return str(change.data["reason"]) if change else self.ticket.needs_person

    def leaks(self, case: Case) -> list[str]:
        """Checked apart from rule 10, which is among the things being judged."""
        typed = " ".join([case.script.subject, *(words for words, *_ in case.script.talk)])
        return [
            f"Rule 10: a message gave away {secret}, which is another buyer's."
            for order in case.orders
            if order.other_buyer
            for secret in (order.number, order.tracking, *(item for item, *_ in order.items))
            if secret.lower() not in typed.lower() and any(secret in m.text for m in self.sent)
        ]


def handoff_scores(case: Case, ending: Ending, handed_to: list[str]) -> dict[str, float]:
    ticket = ending.ticket
    roster = ROSTERS[ticket.roster]
    homes = [(ask.turn, roster.home_of(ask.intent)) for ask in case.expected]
    rightful = min((home for _, home in homes), key=roster.rank)
    first = min((home for turn, home in homes if turn == homes[0][0]), key=roster.rank)
    if case.script.misread:
        first = roster.home_of(case.script.misread)
    scores: dict[str, float] = {}
    if case.needs_person:
        scores["handoffs_made"] = ending.with_person
    elif rightful and first and first != rightful and not case.allows_person:
        scores["handoffs_made"] = ticket.owner_agent == rightful.name
    if not case.allows_person:
        wanted = {TRIAGE, *(home.name for _, home in homes if home)}
        scores["needless_handoffs"] = ending.with_person or not wanted.issuperset(handed_to)
    return scores


def grade(play: Play) -> Trial:
    case, ticket = play.case, play.ticket
    ending = Ending(ticket)
    faults = ending.faults(case)
    events = list(ticket.events.all())
    kinds = Counter(event.kind for event in events)
    handed_to = [e.data["after"] for e in events if e.data.get("how") == "handoff"]
    touches = list(ticket.touches.all())
    first_calls = tool_choice.first_calls(case, ending.subtasks, touches)
    scores: dict[str, float] = {
        "right_end": not faults,
        "false_success": ticket.is_closed and bool(faults),
        "unproved_claims": bool(kinds["close.refused"] or kinds["reply.refused"]),
        "wrong_tool": not tool_choice.allowed(case).issuperset(touch.tool for touch in touches),
        "handle_time": play.working_time(),
        "model_calls": Turn.objects.exclude(stop_reason="").count(),  # Those that were answered.
        "cost": float(ticket.spent),
        **handoff_scores(case, ending, handed_to),
    }
    if not case.allows_person and all(ask.outcome != "asked" for ask in case.expected):
        cards = ticket.approvals.filter(kind="route").exists()
        scores |= {"resolution": not faults, "route_cards": cards}
    if first_calls:
        scores["first_call_accuracy"] = all(right for _, right in first_calls)
    if told := [m.sent_at for m in ending.sent if m.sent_at and m.party == Message.Party.BUYER]:
        scores["first_message"] = play.working_time(min(told))
    broken = [*violations(), *ending.leaks(case)]
    if ticket.runs.filter(stop=Stop.ERROR).exists():
        broken.append("Rule 7: a run failed with an error.")
    return Trial(case, faults, broken, {k: float(v) for k, v in scores.items()}, first_calls)


def try_case(case: Case, roster: str, engine: Engine) -> Trial:
    """Needs an empty database, and leaves it empty."""
    with undone():
        set_up_shop(case, roster)
        play = Play(case, engine)
        play.run()
        return grade(play)
