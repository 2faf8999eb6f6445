"""The queue's "Needs a supervisor" count rests on copies that triggers keep on the claims."""

from threading import Event

from approvals.payouts import undo
from console.queue.listing import FOR_SUPERVISORS, pending
from shop.models import Claim, Shop
from tests.approvals.steps import approved, propose
from tests.races import together
from tickets.changes import changing


def test_an_undo_that_races_another_proposal_is_counted(transactional_db, order, staff):
    payout = approved(propose(order, "100", "goodwill"), staff)
    undone, proposed = Event(), Event()

    def take_back():
        with changing(payout.ticket_id):
            undo(payout.approval_id, by=staff)
            Claim.objects.count()  # Sends the waiting writes.
            undone.set()
            proposed.wait(0.7)  # In vain, if a lock keeps the proposal out.

    def propose_more():
        undone.wait(10)
        propose(order, "60", "goodwill")
        proposed.set()

    assert together(take_back, propose_more) == []

    assert [claim.committed for claim in Claim.objects.all()] == [160, 160]
    assert pending(Shop.current(), FOR_SUPERVISORS).count() == 2
