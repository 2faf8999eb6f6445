from django.db import models
from django.utils import timezone

from shop.models.orders import money_field
from shop.rows import Row


class ProviderRefund(Row):
    """A refund in a provider's books, ours or not, as last seen. These are the sandbox's books."""

    class Status(models.TextChoices):
        PENDING = "pending"
        PAID = "paid"
        FAILED = "failed"

    backend = models.CharField(max_length=40)
    reference = models.CharField(max_length=200)  # The provider's id for it.
    payment_id = models.CharField(max_length=200)
    amount = money_field()
    currency = models.CharField(max_length=3)
    status = models.CharField(max_length=10, choices=Status)
    detail = models.TextField(blank=True)  # Why it is pending or failed.
    # The fields of the RefundRequest that made it. Blank if it was made elsewhere.
    key = models.TextField(blank=True)
    approval_mark = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["backend", "reference"], name="one_row_per_refund"),
        )
        indexes = (
            models.Index(fields=["payment_id"], name="refunds_of_payment"),
            models.Index(fields=["created_at"], name="refunds_by_date"),
        )

    def __str__(self) -> str:
        return self.reference

    @property
    def stands(self) -> bool:
        """The money has gone back, or is on its way."""
        return self.status != self.Status.FAILED
