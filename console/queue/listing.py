"""The pending approvals, most urgent first."""

from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from django.db.models import Case, Count, F, IntegerField, Q, QuerySet, Subquery, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Left, Now
from django.db.models.lookups import Exact, LessThan
from django.http import QueryDict

from accounts.models import User
from approvals.models import Approval
from console.queue import presence
from console.responses import fingerprint
from shop.models import Claim, Shop
from shop.prepared import prepared

PAGE = 40
FOR_SUPERVISORS = "supervisor"
FILTERS = {
    "refund": "Refunds",
    "replacement": "Replacements",
    "route": "Routes",
    "reply": "Replies",
    "action": "Actions",
    FOR_SUPERVISORS: "Needs a supervisor",
}


@dataclass(frozen=True)
class Place:
    """Which part of the queue is on show. It lives in the address."""

    kind: str = ""
    after: int = 0  # The approval that ended the previous page.

    @classmethod
    def of(cls, query: QueryDict) -> "Place":
        kind, after = query.get("kind", ""), query.get("after", "")
        return cls(kind if kind in FILTERS else "", int(after[:18]) if after.isdecimal() else 0)

    @property
    def query(self) -> str:
        chosen = urlencode({name: value for name, value in vars(self).items() if value})
        return f"?{chosen}" if chosen else ""


def for_supervisors(shop: Shop) -> Q:
    """This only sorts work between people. `Facts.why_supervisor` is what guards a decision."""
    above = Claim.objects.filter(state=Claim.State.RESERVED)
    for currency, ceiling in shop.ceilings.items():
        above = above.exclude(currency=currency, committed__lte=Decimal(ceiling))
    return ~Q(escalated="") | Q(claim__in=above)


def pending(shop: Shop, kind: str = "") -> QuerySet[Any]:
    """Each row says whether it needs a supervisor and whether the buyer owes it an answer."""
    asked_at = Cast(KT("detail__asked_at_message"), IntegerField())
    rows = (
        Approval.objects.filter(state=Approval.State.PENDING)
        .annotate(
            needs_supervisor=Case(When(for_supervisors(shop), then=True), default=False),
            asked=Case(
                When(Exact(asked_at, F("ticket__buyer_messages")), then=True), default=False
            ),
        )
        .order_by("due_at", "pk")
    )
    if kind == FOR_SUPERVISORS:
        return rows.filter(needs_supervisor=True)
    return rows.filter(kind=kind) if kind else rows


@dataclass(frozen=True)
class Listing:
    place: Place
    rows: list[dict[str, Any]]
    more: bool
    counts: dict[str, int]

    @property
    def total(self) -> int:
        return sum(count for kind, count in self.counts.items() if kind != FOR_SUPERVISORS)

    @property
    def filters(self) -> list[tuple[str, str, int | None]]:
        """A kind with nothing waiting is left out, unless it is the one on show."""
        return [
            (kind, label, self.counts.get(kind))
            for kind, label in FILTERS.items()
            if kind in self.counts or kind == self.place.kind
        ]

    @property
    def next_page(self) -> Place:
        return Place(self.place.kind, self.rows[-1]["pk"])

    @property
    def version(self) -> str:
        return fingerprint(self.rows, self.more, sorted(self.counts.items()))


@lru_cache(maxsize=64)
def page_of(ceilings: tuple[tuple[str, str], ...], kind: str, *, later: bool) -> prepared[Any]:
    """Every open queue asks for its page again every few seconds, so it is prepared."""

    def page(after: int) -> QuerySet[Any]:
        rows = pending(Shop(ceilings=dict(ceilings)), kind)
        if later:
            due = Subquery(Approval.objects.filter(pk=after).values("due_at"))
            rows = rows.filter(Q(due_at__gt=due) | Q(pk__gt=after), due_at__gte=due)
        return rows.values(
            *("pk", "kind", "summary", "created_at", "needs_supervisor", "asked"),
            email=F("ticket__email"),
            subject=F("ticket__subject"),
            opening=Left("ticket__request", 80),
            amount=F("claim__amount"),
            currency=F("claim__currency"),
            overdue=LessThan(F("due_at"), Now()),
        )[: PAGE + 1]

    return prepared(page)


@lru_cache(maxsize=8)
def counter(ceilings: tuple[tuple[str, str], ...]) -> prepared[Any]:
    def by_kind() -> QuerySet[Any]:
        kinds = Approval.objects.filter(state=Approval.State.PENDING).values_list("kind")
        high = for_supervisors(Shop(ceilings=dict(ceilings)))
        return kinds.annotate(cards=Count("pk"), high=Count("pk", filter=high))

    return prepared(by_kind)


def listing_for(shop: Shop, place: Place, lookers: presence.Lookers) -> Listing:
    ceilings = tuple(shop.ceilings.items())
    page = page_of(ceilings, place.kind, later=bool(place.after))
    found = [row | {"lookers": lookers.get(row["pk"], [])} for row in page.dicts(place.after)]
    kinds = counter(ceilings).values()
    counts = {kind: cards for kind, cards, _ in kinds}
    counts[FOR_SUPERVISORS] = sum(high for _, _, high in kinds)
    return Listing(place, found[:PAGE], len(found) > PAGE, counts)


def serve_next(user: User, shop: Shop, kind: str, lookers: presence.Lookers) -> int | None:
    """The most urgent card that this person can decide and nobody else has open.

    Cards that they skipped come round again only when nothing else is left.
    """
    free = pending(shop, kind).filter(asked=False).exclude(pk__in=lookers)
    if not user.can_supervise and kind != FOR_SUPERVISORS:
        free = free.filter(needs_supervisor=False)
    skipped = presence.skipped_by(user)
    ids = free.values_list("pk", flat=True)
    fresh = (pk for pk in ids.exclude(pk__in=skipped)[:PAGE] if presence.reserve(pk, user))
    if (found := next(fresh, None)) or not skipped:
        return found
    left = set(ids.filter(pk__in=skipped))
    return next((pk for pk in skipped if pk in left and presence.reserve(pk, user)), None)
