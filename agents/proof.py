"""Rule 4 for agents: whether the record, not the reply, shows that an ask is settled."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from django.utils import timezone

from accounts.errors import Refused
from agents import cues
from agents.matching import find_items, lines_named
from agents.reading import mentions
from agents.steps import Reply
from shop.clauses import Check, check_conditions
from shop.ledger import Balance, balance_of
from shop.models import Clause, Order, Shop
from tickets.models import Evidence, Stage, Subtask
from tickets.subtasks import PROOFS, is_about_money
from tickets.truth import amounts_in

# When an order gives no expected date.
USUAL_DELIVERY = timedelta(days=14)
# How long a delivered parcel may lie unnoticed.
UNNOTICED = timedelta(days=2)
REACHES_THE_BANK = timedelta(days=14)
CONDITIONS_OF = {"return": "return", "refund": "return", "damage": "damage"}
# For a plugin's intent, the tools of which one must have run. Any look-up serves the others.
PROVED_BY: dict[str, tuple[str, ...]] = {}


def items_of(subtask: Subtask) -> dict[str, int]:
    """The items that the ask is plainly about, or nothing."""
    if subtask.items or subtask.order is None:
        return dict(subtask.items)
    answer = subtask.facts.get("answer", "")
    found = find_items(subtask.order, subtask.quote, answer)
    if found or lines_named(subtask.order, subtask.quote) != []:
        return found
    # "I bought a lamp. It came broken."
    return find_items(subtask.order, subtask.facts.get("context", subtask.quote), answer)


def conditions_for(
    subtask: Subtask, clauses: list[Clause], items: dict[str, int] | None = None
) -> list[Check]:
    kind = CONDITIONS_OF.get(subtask.intent)
    if kind is None or subtask.order is None:
        return []
    asked_on = (subtask.message or subtask).created_at.date()
    return check_conditions(clauses, kind, subtask.order, items or items_of(subtask), asked_on)


def can_come_back(subtask: Subtask, order: Order) -> bool:
    """Asking to return goods says that they came. Asking for a refund does not."""
    if subtask.intent == "return" or "goods_received" in subtask.facts:
        return order.may_have_arrived
    return order.status == Order.Status.DELIVERED


def cited(clauses: list[Clause], numbers: Sequence[str]) -> list[Clause]:
    by_number = {clause.number: clause for clause in clauses}
    if not set(numbers) <= set(by_number):
        raise Refused("The policy has no such clause. Find its number with search_policy.")
    return [by_number[number] for number in dict.fromkeys(numbers)]


def said_about(subtask: Subtask) -> str:
    """The ask, with the rest of its message and the buyer's answer, apart from other asks."""
    return f"{subtask.quote} {subtask.facts.get('context', '')} {subtask.facts.get('answer', '')}"


def lacks_the_parcel(order: Order, said: str) -> bool:
    """Whether these words, about a delivered order, show that the buyer does not have it all."""
    if cues.MISSING.search(said) or cues.SAYS_DELIVERED.search(said):
        return True
    if cues.ASKS_IF_DELIVERED.search(said):
        return False
    long_ago = order.delivered_at and order.delivered_at + UNNOTICED < timezone.now().date()
    if long_ago and cues.AWAITS_DELIVERY.search(said):
        return True
    knows = cues.KNOWS_OF_DELIVERY.search(said) or cues.reports_trouble(said)
    return bool(knows or not cues.ASKS_WHERE.search(said))


def why_template_is_no_answer(subtask: Subtask, others: Sequence[Subtask]) -> str:
    """What the buyer has said that a look-up or a link would leave unsettled."""
    said = said_about(subtask)
    if cues.WRONG_CHARGE.search(said) and not any(is_about_money(s.intent) for s in others):
        return "The buyer also speaks of a wrong charge."
    if subtask.intent == "receipt" and cues.AMENDED_INVOICE.search(subtask.quote):
        return "The buyer wants something other than a plain copy of the invoice."
    sent = (s for s in told_earlier(subtask, others, Evidence.LOOKUP) if s.intent == "receipt")
    if subtask.intent == "receipt" and any(s.order_id == subtask.order_id for s in sent):
        return "The buyer already has this receipt, and asks again."
    if subtask.intent == "password" and cues.RESET_FAILS.search(said):
        return "The reset link alone will not get the buyer into their account."
    return ""


def why_tracking_is_no_answer(subtask: Subtask, others: Sequence[Subtask]) -> str:
    order = subtask.order
    assert order is not None
    said = said_about(subtask)
    if cues.SENT_SINCE.search(subtask.quote):
        return f"The buyer asks after a replacement or a return, not order {order} itself."
    answered = sum(s.intent == "status" and s.order_id == order.pk and s.told for s in others)
    if order.status == Order.Status.DELIVERED:
        missing = answered or lacks_the_parcel(order, said)
        return f"Order {order} is marked delivered, but the buyer does not have it." * bool(missing)
    if order.status == Order.Status.CANCELLED:
        owed = balance_of(order).remaining
        return f"Order {order} was cancelled, and has not been refunded in full." * bool(owed)
    if (order.expected_at or order.placed_at + USUAL_DELIVERY) < timezone.now().date():
        return f"Order {order} is overdue, or its delivery was never reported."
    if cues.SAYS_DELIVERED.search(said):
        return f"The buyer says that order {order} shows as delivered; our record does not."
    if cues.reports_trouble(said):
        return f"The buyer reports something about order {order} that our record does not show."
    if cues.WANTS_OTHER_DELIVERY.search(said):
        return f"The buyer may want order {order} delivered in another way."
    return f"The buyer has asked about order {order} three times." * (answered > 1)


def record_answers(subtask: Subtask, balance: Balance, others: Sequence[Subtask]) -> bool:
    """Whether this asks after a refund that the order shows, with nothing else owed."""
    order, quote = balance.order, subtask.quote
    asked_before = any(s.evidence == Evidence.REFUND_RECORD and s.told for s in others)
    if asked_before or not cues.REFUND_STATUS.search(quote) or balance.owed("overcharge", {}):
        return False
    if any(cue.search(said_about(subtask)) for cue in (cues.SHORTFALL, cues.A_FURTHER_ONE)):
        return False
    figure = balance.pending or balance.refunded
    if not figure or not amounts_in(quote) <= {figure}:
        return False
    if order.subtasks.filter(stage=Stage.COLLECT, state__in=Subtask.UNFINISHED).exists():
        return False
    paid_long_ago = order.subtasks.filter(
        evidence=Evidence.PAYOUT, finished_at__lt=timezone.now() - REACHES_THE_BANK
    )
    if not balance.pending and paid_long_ago.exists():
        return False  # "It can take a few days" no longer explains it.
    if not balance.remaining:
        return True
    if order.status == Order.Status.CANCELLED:
        return False
    if named := lines_named(order, quote):
        return not any(line.key in balance.free_items for line in named)
    # A refunded overcharge is no answer to someone who awaits the price of their goods.
    only_overcharge = balance.pending + balance.refunded <= balance.overcharged
    about_overcharge = any(s.intent == "billing" and s.order_id == order.pk for s in others)
    return not only_overcharge or about_overcharge or bool(cues.OVERCHARGE.search(quote))


def told_earlier(subtask: Subtask, others: Sequence[Subtask], *kinds: str) -> list[Subtask]:
    """The asks from the buyer's other messages that were settled in these ways."""
    settled = (s for s in others if s.evidence in kinds and s.told)
    return [s for s in settled if s.message_id != subtask.message_id]


def why_not_to_decline(subtask: Subtask, others: Sequence[Subtask]) -> str:
    """A condition that is not met still leaves these for a person."""
    order, said = subtask.order, said_about(subtask)
    not_a_return = (cues.REFUND_STATUS, cues.OVERCHARGE, cues.MISSING, cues.OUR_MISTAKE)
    if subtask.intent != "damage" and any(cue.search(subtask.quote) for cue in not_a_return):
        return "The return conditions may not cover this ask."
    if subtask.items and subtask.stage != Stage.ASSESS:
        return "The ask was already accepted, and the policy would now rule it out."
    if any(s.order == order for s in told_earlier(subtask, others, Evidence.REFUSAL)):
        return f"The buyer has written again after we declined a request on order {order}."
    if cues.ASKED_EARLIER.search(subtask.message.words if subtask.message else said):
        return "The buyer may have asked earlier, while there was still time."
    if order and order.lines and mentions.goods(said) and lines_named(order, said) == []:
        return f"The buyer names goods that may not be on order {order}."
    return ""


def why_clause_is_no_answer(clause: Clause, subtask: Subtask, others: Sequence[Subtask]) -> str:
    earlier = told_earlier(subtask, others, Evidence.CLAUSE, Evidence.REFUSAL)
    again = any(s.evidence_ref == str(clause.pk) for s in earlier)
    return f"The buyer already has clause {clause.number}, and asks again." * again


def evidence_of_refusal(
    subtask: Subtask, others: Sequence[Subtask], clauses: list[Clause]
) -> tuple[str, str, str]:
    if why := why_not_to_decline(subtask, others):
        raise Refused(f"{why} Hand it to a person.")
    for check in conditions_for(subtask, clauses):
        if check.passed is False:
            text = f"Declined under clause {check.clause.number}. {check.text}"
            return Evidence.REFUSAL, str(check.clause.pk), text
    raise Refused("Decline only with a clause whose condition is not met; otherwise hand it over.")


def evidence_for(
    shop: Shop,
    subtask: Subtask,
    others: Sequence[Subtask],
    reply: Reply,
    clauses: list[Clause],
    looked_up: Collection[str],
) -> tuple[str, str, str]:
    """Its kind, reference and description. `looked_up` is the tools run on the ask's own order."""
    order, intent = subtask.order, subtask.intent
    if reply.outcome == "declined":
        return evidence_of_refusal(subtask, others, clauses)
    if not is_about_money(intent) and (why := why_template_is_no_answer(subtask, others)):
        raise Refused(f"{why} Hand it to a person.")
    if intent == "policy" and clauses:
        if why := why_clause_is_no_answer(clauses[0], subtask, others):
            raise Refused(f"{why} Hand it to a person.")
        numbers = ", ".join(clause.number for clause in clauses)
        text = f"Cited clause {numbers} of policy {clauses[0].policy}."
        return Evidence.CLAUSE, str(clauses[0].pk), text
    if intent == "password":
        if not shop.reset_url or shop.reset_url not in reply.text:
            raise Refused("The reply must give the shop's password reset link.")
        return Evidence.LOOKUP, "", "Sent the shop's reset link."
    if intent == "status" and looked_up and (why := why_tracking_is_no_answer(subtask, others)):
        raise Refused(f"{why} Hand it to a person.")
    if intent in PROVED_BY:
        looked_up = set(looked_up) & set(PROVED_BY[intent])
    if looked_up and Evidence.LOOKUP in PROOFS.get(intent, ()):
        found = f"Looked up order {order}: {order.status}." if order else "Looked it up."
        return Evidence.LOOKUP, str(order or ""), found
    asks_after_refund = intent == "refund" and "get_order" in looked_up
    if asks_after_refund and order and record_answers(subtask, balance_of(order), others):
        return Evidence.REFUND_RECORD, order.number, f"Order {order} shows that refund."
    raise Refused(
        f"Nothing on the record settles this {intent} ask, and words alone cannot. "
        "Use a tool, cite a clause, ask the buyer, or hand it over."
    )
