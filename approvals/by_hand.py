"""What people do with payouts: pay manual ones, settle unknown ones, and switch failed ones."""

from datetime import timedelta

from django.conf import settings

from accounts.errors import NotAllowed, Refused, Stale
from accounts.models import User
from accounts.people import require_supervisor, require_worker
from approvals import outcomes
from approvals.models import Approval, Payout
from approvals.outcomes import changing_payout
from approvals.payouts import lease_length, request_for, with_approval
from approvals.proposals import propose_money
from approvals.recheck import objection, refresh_order
from shop.connection import free_connection
from shop.ledger import locked_balance
from shop.models import Claim, ProviderRefund
from shop.payments import provider_for
from shop.payments.interface import Payment, ProviderError
from tickets.changes import Change
from tickets.intake import storable

State = Payout.State
CLAIM_LASTS = timedelta(hours=1)


def claim(payout_id: int, *, by: User) -> Payout:
    """Makes `by` the one person who may pay it. Raises Refused if they must not."""
    require_worker(by)
    listed = with_approval.one(payout_id)
    # Rule 11: with the shop down a person may still pay, and is told what to look at first.
    if unchecked := refresh_order(listed.order_id):
        unchecked += " Look at the order's refunds there before you pay."
    payment, refunds = ask_failed_provider(listed)
    with changing_payout(payout_id) as (change, payout):
        if not payout.by_hand:
            raise Refused("This refund is paid through the provider, not by hand.")
        if payout.state != State.HELD:
            raise Stale(f"Do not pay it. {standing(payout)}")
        if change.shop.restored_at:
            raise Refused("No money leaves after a restore until a supervisor allows it.")
        if change.now < payout.created_at + timedelta(seconds=settings.UNDO_SECONDS):
            raise Refused("The approver can still undo this. Try again in a few seconds.")
        if not (why := objection(payout, payment, refunds)):
            payout.claimed_by, payout.sends, payout.problem = by, 1, unchecked
            payout.first_sent_at = payout.last_sent_at = change.now
            payout.due_at = change.now + CLAIM_LASTS
            text = f"Claimed the refund of {payout.shown}, to pay it by hand. {unchecked}"
            outcomes.move(change, payout, State.SENDING, text.strip(), by)
            return payout
        outcomes.return_to_queue(change, payout, why)
    raise Stale(f"Do not pay it: it has gone back to the approval queue. {why}")


def ask_failed_provider(payout: Payout) -> tuple[Payment | None, list[ProviderRefund]]:
    """A provider also declines a payment that is disputed or already refunded. Hold no lock."""
    if not payout.approval.instead_of:
        return None, []
    failed = with_approval.one(payout.approval.instead_of)
    provider, request = provider_for(failed.backend), request_for(failed)
    free_connection()
    try:
        return provider.payment(request), provider.refunds(request.payment_id)
    except ProviderError as trouble:
        raise Refused(
            f"Do not pay it yet: {failed.through} could not be asked whether the buyer got this "
            f"money another way. {trouble}"
        ) from trouble


def switch(payout_id: int, *, by: User) -> Approval:
    """Proposes a refund that the provider failed once more, to be paid by hand."""
    require_worker(by)
    with changing_payout(payout_id) as (change, payout):
        if not payout.failed_for_good:
            raise Stale("Only a refund that the provider itself has failed can be paid by hand.")
        locked_balance(payout.order_id)
        if later := successor(payout):
            raise Stale(f"Another refund has taken its place, on ticket {later.ticket_id}.")
        if change.ticket.is_closed:
            raise Refused("Reopen the ticket first.")
        old, subtask = payout.claim, change.subtask(payout.approval.subtask_id)
        if subtask.order_id != payout.order_id:
            raise Refused("That ask is about another order now.")
        approval = propose_money(
            change,
            subtask,
            old.kind,
            old.target,
            old.items,
            payout.amount,
            by=by.email,
            reasoning=f"To be paid by hand, as it failed at {payout.through}. {payout.problem}",
            clause=payout.approval.clause,
        )
        approval.detail["instead_of"] = payout.pk
        approval.save(update_fields=["detail"])
        text = f"Proposed paying the failed refund of {payout.shown} by hand."
        change.record("payout.switched", by.email, text, payout=payout.pk, approval=approval.pk)
        return approval


def successor(failed: Payout) -> Approval | None:
    """A refund for the same thing, proposed since this one was sent, that is paid or may be."""
    old = failed.claim
    later = Approval.objects.filter(
        claim__order=failed.order_id,
        claim__target=old.target,
        claim__items=old.items,
        claim__gt=old.pk,
        created_at__gte=failed.first_sent_at or failed.created_at,
    )
    return later.exclude(claim__state=Claim.State.RELEASED).first()


def standing(payout: Payout) -> str:
    if payout.state == State.SENDING and payout.claimed_by:
        return f"{payout.claimed_by} has claimed this refund."
    return f"This refund is {payout.state}."


def check_may_settle(payout: Payout, by: User) -> None:
    if payout.by_hand and payout.state == State.HELD:
        raise Refused("Claim the refund first, so that nobody else pays it.")
    if payout.state != State.UNKNOWN and not (payout.by_hand and payout.state == State.SENDING):
        raise Stale(standing(payout))
    if payout.claimed_by_id not in (None, by.pk) and not by.can_supervise:
        raise NotAllowed(
            f"Only {payout.claimed_by}, who claimed it, or a supervisor can settle it."
        )


def record_paid(payout_id: int, *, by: User, reference: str) -> None:
    """For a claimed or unknown payout. Only now is the buyer told."""
    require_worker(by)
    reference = storable(reference.strip(), "reference", 200)
    if not reference:
        raise Refused("Give the payment's reference.")
    with changing_payout(payout_id) as (change, payout):
        check_may_settle(payout, by)
        if not payout.by_hand:
            check_reference(payout, reference)
        payout.reference = reference
        outcomes.mark_paid(change, payout, by)


def check_reference(payout: Payout, reference: str) -> None:
    if Payout.objects.filter(reference=reference, backend=payout.backend).exists():
        raise Refused("That reference belongs to another payout.")
    known = ProviderRefund.objects.filter(backend=payout.backend, reference=reference).first()
    if known is None:
        return
    if known.payment_id != payout.payment_id or known.key not in ("", str(payout.key)):
        raise Refused("At the provider, that refund is for another payment or payout.")
    if (known.status, known.amount) != (ProviderRefund.Status.PAID, payout.amount):
        raise Refused(f"At the provider, that is not a paid refund of {payout.shown}.")


def record_unpaid(payout_id: int, *, by: User, note: str) -> None:
    """A manual payout is there to claim again. A provider's is written off, and still polled."""
    require_worker(by)
    note = checked_note(note)
    with changing_payout(payout_id) as (change, payout):
        check_may_settle(payout, by)
        if not payout.by_hand:
            write_off(change, payout, by, note)
        elif change.shop.restored_at:
            raise Refused("After a restore, this waits until a supervisor lets money leave again.")
        else:
            payout.due_at, payout.problem = None, ""
            outcomes.mark_held(change, payout, f"The refund was not paid: {note}", by)


def write_off(change: Change, payout: Payout, by: User, note: str) -> None:
    require_supervisor(by, "write a refund off as unpaid")
    assert payout.last_sent_at
    if not payout.checked_at or payout.checked_at < payout.last_sent_at + lease_length():
        raise Refused("The refund may still turn up. Look it up again in a few minutes first.")
    outcomes.mark_failed(change, payout, f"{by} found that it was not paid: {note}", by)


def record_bounce(payout_id: int, *, by: User, note: str) -> None:
    """For money that was paid on a person's word and never arrived."""
    require_supervisor(by, "record that a paid refund failed")
    note = checked_note(note)
    with changing_payout(payout_id) as (change, payout):
        if payout.state != State.PAID or not payout.settled_by_id:
            raise Stale("Only a refund that a person recorded as paid can be marked as failed.")
        outcomes.mark_failed(change, payout, f"{by} found that it did not arrive: {note}", by)


def checked_note(note: str) -> str:
    if not note.strip():
        raise Refused("Say what you checked, for the record.")
    return storable(note.strip(), "note", 2000)
