"""Play money: every refund succeeds at once, in a table of our own."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from shop.models import ProviderRefund
from shop.payments.interface import Payment, RefundRequest
from shop.prepared import prepared


@prepared
def refunds_of(payment_id: str) -> QuerySet[ProviderRefund]:
    return ProviderRefund.objects.filter(backend="sandbox", payment_id=payment_id)


class Sandbox:
    key_lifetime = timedelta(days=3650)
    can_fail_for = timedelta(0)

    def check(self) -> None:
        pass

    def payment(self, request: RefundRequest) -> Payment:
        return Payment(request.currency, refundable=request.amount)

    def refunds(self, payment_id: str) -> list[ProviderRefund]:
        return refunds_of(payment_id)

    def refunds_since(self, since: datetime) -> Iterable[ProviderRefund]:
        return ()  # They are in the table already.

    def refund(self, request: RefundRequest) -> ProviderRefund:
        name = {"backend": "sandbox", "reference": f"play_{request.key.replace('-', '')[:20]}"}
        refund = ProviderRefund(**name, **vars(request), status=ProviderRefund.Status.PAID)
        try:
            with transaction.atomic():
                refund.save()
        except IntegrityError:  # The key was used before.
            return ProviderRefund.objects.get(**name)
        return refund
