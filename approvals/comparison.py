"""Our refunds beside the provider's. A busy shop's last 30 days are compared ahead of time."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any

from django.core.cache import cache
from django.db.models import Count, Sum
from django.utils import timezone

from approvals.models import Payout
from approvals.statement import made_between, unmatched_payouts, unmatched_refunds
from shop.models import ProviderRefund

USUAL_DAYS = 30
MOST_DIFFERENCES = 200
MANY_PAYOUTS = 2_000  # Fewer are compared while the page waits.
EVERY = 5 * 60
KEPT = "comparison:kept"


@dataclass(frozen=True)
class Comparison:
    at: datetime
    totals: list[dict[str, Any]]
    ours: list[Payout]
    theirs: list[ProviderRefund]


def compare(since: datetime, until: datetime) -> Comparison:
    paid = made_between(since, until).filter(state=Payout.State.PAID).values("backend", "currency")
    totals = paid.annotate(count=Count("pk"), total=Sum("amount")).order_by("backend", "currency")
    ours = unmatched_payouts(since, until).select_related("order").order_by("-pk")
    # Erasure does not reach the cache, so nothing about the buyer goes into it.
    ours = ours.only("order__number", "state", "amount", "currency", "reference")
    theirs = unmatched_refunds(since, until).order_by("-created_at")
    return Comparison(
        timezone.now(),
        [dict(total) for total in totals],
        list(ours[:MOST_DIFFERENCES]),
        list(theirs[:MOST_DIFFERENCES]),
    )


def compared_ahead(since: datetime) -> Comparison | None:
    """From that day to today, if a worker has done it lately."""
    kept: Comparison | None = cache.get(f"{KEPT}:{since.date()}")
    return kept


def compare_ahead() -> None:
    today = timezone.now().date()
    first = today - timedelta(days=USUAL_DAYS - 1)
    period = datetime.combine(first, time.min, UTC), datetime.combine(today, time.max, UTC)
    if made_between(*period)[:MANY_PAYOUTS].count() == MANY_PAYOUTS:
        cache.set(f"{KEPT}:{first}", compare(*period), 2 * EVERY)


def compare_if_due() -> None:
    if cache.add("comparison:asked", True, EVERY):
        compare_ahead()
