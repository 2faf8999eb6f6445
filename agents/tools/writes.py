"""The tools that change something. Each checks and describes; the dispatcher carries it out."""

from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from accounts.errors import Refused
from agents.cues import OVERCHARGE
from agents.matching import lines_named
from agents.proof import can_come_back, cited, conditions_for, items_of
from agents.tools.registry import Escalation, Letter, OrderId, Proposal, ToolCall, Write, tool
from shop.clauses import clauses_in_force
from shop.ledger import balance_of
from shop.models import Claim, Clause, Order
from shop.money import shown
from shop.wording import worded
from tickets.changes import Change
from tickets.models import Return, Stage, Subtask, Wait
from tickets.returns import check_returnable, open_return

MAX_SELLER_MESSAGES = 2


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: Annotated[str, Field(description="The item's key, as get_order gives it.")]
    quantity: int


Items = Annotated[list[Item], Field(description="Only the items that the buyer named.")]
ClauseNumber = Annotated[str, Field(description="The number of the clause that allows this.")]
Reason = Annotated[str, Field(description="One or two sentences for the person who decides.")]


def chosen(subtask: Subtask, order: Order, items: list[Item]) -> dict[str, int]:
    """The items as line keys, if they are on the order and are the ones that the buyer named."""
    ordered = order.quantities
    picked: Counter[str] = Counter()
    for item in items:
        picked[item.key] += item.quantity
        if item.quantity < 1 or picked[item.key] > ordered.get(item.key, 0):
            raise Refused(f"Choose from these keys, up to these quantities: {ordered}.")
    if not picked:
        raise Refused("Name at least one item.")
    said = f"{subtask.quote} {subtask.facts.get('answer', '')}"
    named = set(items_of(subtask)) or {line.key for line in lines_named(order, said) or ()}
    if named and set(picked) - named:
        raise Refused(f"This ask names only these items: {sorted(named)}.")
    return dict(picked)


def allowed_by(subtask: Subtask, number: str, items: dict[str, int]) -> tuple[Clause, list[str]]:
    """The `assess` state: a real clause, and every condition of the policy met."""
    clauses = clauses_in_force()
    (clause,) = cited(clauses, [number])
    checks = conditions_for(subtask, clauses, items)
    for check in checks:
        if not check.passed:
            advice = "Decline with that clause" if check.passed is False else "Hand it over"
            raise Refused(f"Clause {check.clause.number} is not met. {check.text} {advice}.")
    return clause, [f"Clause {check.clause.number}: {check.text}" for check in checks]


def require_liability(subtask: Subtask, order: Order) -> list[str]:
    if subtask.intent != "damage":
        raise Refused("That is only for damaged goods.")
    if order.status not in (Order.Status.SHIPPED, Order.Status.DELIVERED):
        raise Refused(f"The order is {order.status}, so nothing has reached the buyer.")
    if not order.seller_email:
        return []
    if "seller_answer" not in subtask.facts:
        raise Refused("The seller has not answered yet. Use message_seller first.")
    return [f"The seller answered: {subtask.facts['seller_answer'][:500]}"]


def require_undecided(subtask: Subtask) -> None:
    if decisions := subtask.facts.get("decisions"):
        raise Refused(f"A person has already decided the money on this ask: {decisions[-1]}")


@tool(read_only=False, repeatable=True)
def escalate_to_human(call: ToolCall, reason: Reason) -> Escalation:
    """Give the whole ticket to a person now."""
    if not reason.strip():
        raise Refused("Give a reason.")
    return Escalation(reason)


@tool(read_only=False, repeatable=False, states=(Stage.ASSESS,))
def start_return(call: ToolCall, order_id: OrderId, items: Items, clause: ClauseNumber) -> Write:
    """Start a return and send the buyer instructions. The refund comes once the goods are back."""
    order, subtask = call.order_of_ask(order_id), call.subtask
    if subtask.intent not in ("return", "refund"):
        raise Refused("This ask is not for a return.")
    if not can_come_back(subtask, order):
        raise Refused(f"The order is {order.status}; only delivered goods can be returned.")
    picked = chosen(subtask, order, items)
    basis, _ = allowed_by(subtask, clause, picked)
    check_returnable(balance_of(order), picked)
    text = worded(
        call.shop,
        "return_started",
        items=order.describe(picked),
        order=order.number,
        reference=Return.reference_for(subtask.pk),
        instructions=call.shop.return_instructions or worded(call.shop, "return_instructions"),
    )

    def apply(change: Change, subtask: Subtask, agent: str) -> None:
        open_return(change, subtask, picked, actor=agent)

    summary = f"Start a return of {order.describe(picked)} on {order}."
    letter = Letter(text, then=Wait.GOODS, clauses=(basis.pk,))
    return Write(summary, f"order {order}: {order.describe(picked)}", (letter,), apply)


@tool(read_only=False, repeatable=False, states=(Stage.ASSESS,))
def message_seller(
    call: ToolCall,
    order_id: OrderId,
    items: Items,
    question: Annotated[str, Field(description="Empty to ask whether they are liable.")] = "",
) -> Write:
    """Ask the order's seller about damaged goods, tell the buyer so, and wait for the answer."""
    order, subtask = call.order_of_ask(order_id), call.subtask
    if subtask.intent != "damage":
        raise Refused("Sellers are asked only about damaged goods.")
    if not order.seller_email:
        raise Refused("This order has no outside seller to ask.")
    asked = subtask.facts.get("seller_messages", 0)
    if asked >= MAX_SELLER_MESSAGES:
        raise Refused("The seller has been asked twice already. Hand it over.")
    picked = chosen(subtask, order, items)
    names = {"items": order.describe(picked), "order": order.number, "seller": order.seller}
    text = question.strip() or worded(call.shop, "seller_question", quote=subtask.quote, **names)
    letters = [Letter(text, then=Wait.SELLER, seller=order.seller_email)]
    if not asked:
        names["seller"] = order.seller or "the seller"
        letters.append(Letter(worded(call.shop, "seller_asked", **names)))

    def apply(change: Change, subtask: Subtask, agent: str) -> None:
        subtask.items = picked
        subtask.facts["seller_messages"] = asked + 1

    summary = f"Ask {order.seller or 'the seller'} about {names['items']} on {order}."
    return Write(summary, f"the seller of order {order}", tuple(letters), apply)


@tool(read_only=False, repeatable=False, states=(Stage.ASSESS,))
def offer_replacement(
    call: ToolCall, order_id: OrderId, items: Items, clause: ClauseNumber, reason: Reason
) -> Proposal:
    """Propose replacing damaged goods. A person decides, and then the buyer is asked."""
    order, subtask = call.order_of_ask(order_id), call.subtask
    require_undecided(subtask)
    liability = require_liability(subtask, order)
    picked = chosen(subtask, order, items)
    basis, checks = allowed_by(subtask, clause, picked)
    value = balance_of(order).owed(Claim.Target.ITEMS, picked)
    if not value:
        raise Refused("Everything paid for this order is already refunded or replaced.")
    kind, target = Claim.Kind.REPLACEMENT, Claim.Target.ITEMS
    return Proposal(kind, target, order, value, reason, picked, basis, (*checks, *liability))


@tool(read_only=False, repeatable=False, states=(Stage.ASSESS, Stage.COLLECT, Stage.REFUND))
def issue_refund(
    call: ToolCall,
    order_id: OrderId,
    what: Literal["overcharge", "items"],
    reason: Reason,
    items: Items = [],  # noqa: B006 (pydantic copies it)
    clause: Annotated[str, Field(description="Needed for items, not for an overcharge.")] = "",
    amount: Annotated[str, Field(description="Such as 9.95. Empty for all that is owed.")] = "",
) -> Proposal:
    """Propose a refund of an overcharge, of returned goods that have arrived, or of damaged goods.

    A person decides. The buyer is told once it is paid, so do not reply as well.
    """
    order, subtask = call.order_of_ask(order_id), call.subtask
    require_undecided(subtask)
    balance = balance_of(order)
    picked: dict[str, int] = {}
    basis = None
    if what == "overcharge":
        # Otherwise a small overcharge could be passed off as the refund that was asked for.
        about_charge = subtask.intent == "refund" and OVERCHARGE.search(subtask.quote)
        if not (subtask.intent == "billing" or about_charge):
            raise Refused("This ask is not about a wrong charge.")
        paid, total = shown(order.paid, order.currency), shown(order.total, order.currency)
        checks = [f"The buyer paid {paid} for an order that comes to {total}."]
    else:
        picked = chosen(subtask, order, items)
        grounds = grounds_for_items(subtask, order, picked)
        basis, checks = allowed_by(subtask, clause, picked)
        checks += grounds
    try:
        value = Decimal(amount) if amount else balance.owed(what, picked)
    except InvalidOperation:
        raise Refused("Give the amount as a plain number, such as 9.95.") from None
    return Proposal(Claim.Kind.REFUND, what, order, value, reason, picked, basis, tuple(checks))


def grounds_for_items(subtask: Subtask, order: Order, items: dict[str, int]) -> list[str]:
    """The `collect` state, which damaged goods skip."""
    if subtask.intent == "damage":
        return require_liability(subtask, order)
    if not subtask.facts.get("goods_received"):
        raise Refused("The goods have not come back. Use start_return first.")
    if items != subtask.items:
        raise Refused(f"Refund exactly what came back: {subtask.items}.")
    return ["The returned goods were received."]
