"""Rules 3 and 4: every ask is a subtask, and each finishes only on its own kind of proof."""

from datetime import timedelta

from accounts.errors import Refused
from accounts.models import User
from accounts.people import require_supervisor, require_worker
from shop.models import Order
from tickets.changes import SYSTEM, Change, changing
from tickets.models import Evidence, Message, Stage, Subtask, Wait

UNCLEAR = "unclear"  # A greeting that has yet to say what it wants.
MONEY_PROOFS = {Evidence.PAYOUT, Evidence.DISPATCH, Evidence.REFUSAL}
# A person's signature proves any ask. An intent that is not here has no other proof.
PROOFS: dict[str, set[Evidence]] = {
    "status": {Evidence.LOOKUP},
    "receipt": {Evidence.LOOKUP},
    "password": {Evidence.LOOKUP},
    "policy": {Evidence.CLAUSE},
    "return": MONEY_PROOFS,
    "damage": MONEY_PROOFS,
    "billing": {Evidence.PAYOUT},
    "refund": MONEY_PROOFS | {Evidence.REFUND_RECORD},
}
PATIENCE = {
    Wait.BUYER: timedelta(days=5),
    Wait.SELLER: timedelta(days=3),
    Wait.GOODS: timedelta(days=21),
    Wait.APPROVAL: timedelta(days=3),
    Wait.PAYOUT: timedelta(days=10),
    Wait.DISPATCH: timedelta(days=5),
    Wait.DELIVERY: timedelta(days=1),
}


def is_about_money(intent: str) -> bool:
    return Evidence.PAYOUT in PROOFS.get(intent, ())


def add_subtask(
    change: Change,
    intent: str,
    message: Message | None,
    span: tuple[int, int],
    *,
    actor: str,
    order: Order | None = None,
    quote: str = "",
) -> Subtask:
    """Quotes that span of the buyer's message. Only a person's own addition has no message."""
    if change.ticket.is_closed:
        raise Refused("Reopen the ticket first.")
    start, end = span
    subtask = Subtask(
        ticket=change.ticket,
        intent=intent,
        quote=message.words[start:end] if message else quote,
        message=message,
        start=start,
        end=end,
        stage=Stage.IDENTIFY if is_about_money(intent) else "",
    )
    if order:
        set_order(change, subtask, order)
    change.insert(subtask)
    change.record("subtask.added", actor, f"Noted an ask: {intent}.", subtask=subtask.pk)
    return subtask


def set_order(change: Change, subtask: Subtask, order: Order) -> None:
    if not order.email or order.email != change.ticket.email:
        raise Refused("That order was not placed with this ticket's e-mail address.")
    if subtask.order_id not in (None, order.pk) and change.holds_on(subtask):
        raise Refused(change.holds_on(subtask)[0])
    if subtask.order_id != order.pk:
        subtask.order, subtask.items = order, {}
    if subtask.stage == Stage.IDENTIFY:
        subtask.stage = Stage.ASSESS


def set_intent(change: Change, subtask: Subtask, intent: str, *, actor: str) -> None:
    if subtask.evidence or not subtask.unfinished:
        raise Refused("That ask is already settled.")
    before, subtask.intent = subtask.intent, intent
    if not is_about_money(intent):
        subtask.stage = ""
    elif not subtask.stage:
        subtask.stage = Stage.ASSESS if subtask.order_id else Stage.IDENTIFY
    if before != UNCLEAR:
        text = f"The {before} ask is really about {intent}."
        data = {"subtask": subtask.pk, "before": before, "after": intent}
        change.record("subtask.corrected", actor, text, **data)


def wait_for(change: Change, subtask: Subtask, wait: str) -> None:
    if not subtask.unfinished:
        return
    subtask.state, subtask.waiting_on = Subtask.State.WAITING, wait
    subtask.deadline = change.now + PATIENCE[Wait(wait)]


def wait_with(subtask: Subtask, other: Subtask) -> None:
    """Shares the other's wait, and its deadline."""
    subtask.state, subtask.waiting_on = other.state, other.waiting_on
    subtask.deadline = other.deadline


def resume(change: Change, subtask: Subtask, **facts: object) -> None:
    """Ends a wait, and gives the subtask back to the owner with what was learned."""
    subtask.facts.update(facts)
    if subtask.unfinished:
        subtask.state, subtask.waiting_on, subtask.deadline = Subtask.State.OPEN, "", None
        change.wake()


def prove(subtask: Subtask, evidence: str, ref: str, text: str, order_id: int | None) -> None:
    """Attaches evidence. The subtask is done only once the buyer has been told, too."""
    # A person approved the payout or dispatch for this very subtask, whatever its intent.
    approved = evidence in (Evidence.PAYOUT, Evidence.DISPATCH)
    if not approved and evidence not in PROOFS.get(subtask.intent, ()):
        raise Refused(f"That does not prove a {subtask.intent} ask.")
    if order_id != subtask.order_id:
        raise Refused("That is about another order than the one this ask names.")
    subtask.evidence, subtask.evidence_ref, subtask.evidence_text = evidence, ref, text
    subtask.told = False
    if approved and subtask.stage:
        subtask.stage = Stage.CONFIRM


def disprove(change: Change, subtask: Subtask) -> None:
    """Opens a subtask again because its proof fell through. The ticket must be open."""
    subtask.evidence = subtask.evidence_ref = subtask.evidence_text = ""
    subtask.told, subtask.finished_at, subtask.state = False, None, Subtask.State.OPEN
    if subtask.stage == Stage.CONFIRM:
        subtask.stage = Stage.REFUND
    resume(change, subtask)


def mark_told(change: Change, subtask: Subtask) -> None:
    if subtask.unfinished and subtask.evidence:
        subtask.told = True
        finish(change, subtask, Subtask.State.DONE, SYSTEM, subtask.evidence_text)


def finish(change: Change, subtask: Subtask, state: str, actor: str, text: str) -> None:
    subtask.state, subtask.waiting_on, subtask.deadline = state, "", None
    subtask.finished_at = change.now
    change.record(f"subtask.{state}", actor, text, subtask=subtask.pk, evidence=subtask.evidence)
    if not change.ticket.is_closed:  # A listener may have closed it on this proof.
        change.wake()


def finishable(change: Change, subtask_id: int, reason: str) -> Subtask:
    subtask = change.subtask(subtask_id)
    if not subtask.unfinished:
        raise Refused("That subtask is already finished.")
    if holds := change.holds_on(subtask):
        raise Refused(holds[0])
    if not reason.strip():
        raise Refused("Say why, for the record.")
    return subtask


def sign_off(ticket_id: int, subtask_id: int, *, by: User, note: str) -> None:
    """A person vouches that the ask is dealt with and that the buyer knows."""
    require_worker(by)
    with changing(ticket_id) as change:
        subtask = finishable(change, subtask_id, note)
        if subtask.evidence in (Evidence.PAYOUT, Evidence.DISPATCH):
            subtask.told = True
        else:
            subtask.evidence, subtask.evidence_ref = Evidence.SIGNED, by.email
            subtask.evidence_text = note
        finish(change, subtask, Subtask.State.DONE, by.email, f"Signed off {subtask}: {note}")


def drop(ticket_id: int, subtask_id: int, *, by: User, reason: str) -> None:
    require_supervisor(by, "drop a subtask")
    with changing(ticket_id) as change:
        subtask = finishable(change, subtask_id, reason)
        finish(change, subtask, Subtask.State.DROPPED, by.email, f"Dropped {subtask}: {reason}")
