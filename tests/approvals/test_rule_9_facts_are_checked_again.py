"""Rule 9: what changed between the approval and the payment goes back to a person."""

import pytest

from shop.models import Order
from tests.approvals.steps import PAYMENT, approved, fresh, pay_due, propose

pytestmark = pytest.mark.usefixtures("invariants_hold")


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        (lambda fake: fake.add_refund(PAYMENT, 300), "Another $3.00 was refunded"),
        (lambda fake: fake.disputes.update({PAYMENT: "needs_response"}), "disputed"),
        (lambda fake: fake.disputes.update({PAYMENT: "prevented resolution"}), "disputed"),
        (lambda fake: fake.add_payment(PAYMENT, 500), "Only $5.00"),
        (lambda fake: fake.add_payment(PAYMENT, 20890, "eur"), "made in EUR"),
        (lambda fake: fake.charges.clear(), "404"),
        (lambda _: Order.objects.update(payment_id="pi_other"), "payment changed"),
        (lambda _: Order.objects.update(paid="198.95"), "At most $0.00"),
    ],
)
def test_rule_9_what_changed_since_approval_goes_back_to_a_person(payout, stripe, meanwhile, why):
    meanwhile(stripe)
    pay_due()
    approval = fresh(payout).approval
    assert (fresh(payout).state, approval.state, stripe.posts) == ("cancelled", "pending", [])
    assert why in approval.detail["returned"]


def test_rule_9_store_credit_does_not_hide_a_refund_made_meanwhile(stripe, order, staff):
    Order.objects.update(refunded_elsewhere=20)
    approval = propose(order, "5", "goodwill")
    approved(approval, staff)
    stripe.add_refund(PAYMENT, 500)
    pay_due()
    assert stripe.standing(PAYMENT) == [500]
    assert "made elsewhere" in fresh(approval).detail["returned"]
    approved(approval, staff)
    pay_due()
    assert stripe.standing(PAYMENT) == [500, 500]


@pytest.mark.parametrize("dispute", ["won", "prevented block"])
def test_what_the_approver_already_knew_does_not_stop_a_refund(stripe, order, staff, dispute):
    stripe.add_refund(PAYMENT, 300)
    stripe.disputes[PAYMENT] = dispute
    approval = propose(order, "5", "goodwill")
    approved(approval, staff)
    pay_due()
    assert fresh(order).refunded_elsewhere == 3
    approved(approval, staff)
    approved(propose(order, "6", "goodwill"), staff)
    pay_due()
    assert (stripe.standing(PAYMENT), fresh(order).refunded_elsewhere) == ([300, 500, 600], 3)
