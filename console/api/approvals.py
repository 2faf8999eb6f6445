from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any, Literal, cast

from django.db.models import F, QuerySet
from django.http import Http404, HttpRequest
from ninja import Field, Query, Router, Schema

from accounts.errors import NotAllowed
from accounts.models import User
from approvals import decisions
from approvals.facts import Facts
from approvals.models import Approval, Payout
from console.api.shared import AS_MONEY, Id, Page, Paging, page_of, problems, spelled_out
from shop.ledger import Balance, balance_of
from shop.models import Claim
from shop.money import plain
from shop.orders.records import LARGEST_AMOUNT
from shop.prepared import prepared

router = Router(tags=["approvals"])
State = Annotated[Approval.State, spelled_out(Approval.State)]


class ApprovalOut(Schema):
    id: int
    ticket: int
    kind: str
    state: str
    summary: str
    amount: str | None
    currency: str | None
    version: int


class DecisionIn(Schema):
    decision: Literal["approve", "reject"]
    version: int
    reason: str = ""
    amount: Decimal | None = Field(None, gt=0, lt=LARGEST_AMOUNT, json_schema_extra=AS_MONEY)
    intents: list[str] | None = None


class PayoutOut(Schema):
    id: int
    ticket: int
    order: str
    amount: str
    currency: str
    state: str


def with_facts(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    return approvals.annotate(buyer_messages=F("ticket__buyer_messages"))


@prepared
def with_order(approval_id: int) -> QuerySet[Approval]:
    return with_facts(Approval.objects.filter(pk=approval_id).select_related("claim__order"))


def approvals_out(approvals: Iterable[Approval]) -> list[dict[str, Any]]:
    """Prefetching would leave rows that refer to each other, and a pause to collect them."""
    approvals = list(approvals)
    theirs = Claim.objects.filter(pk__in=[each.claim_id for each in approvals if each.claim_id])
    claims = Claim.objects.filter(order__in=theirs.values("order")).select_related("order")
    by_id, live = {}, defaultdict(list)
    for claim in claims:
        by_id[claim.pk] = claim
        if claim.state != Claim.State.RELEASED:
            live[claim.order_id].append(claim)
    for approval in approvals:
        Approval.claim.field.set_cached_value(approval, by_id.get(approval.claim_id or 0))
    return [approval_out(approval, live) for approval in approvals]


def approval_out(approval: Approval, live: dict[int, list[Claim]]) -> dict[str, Any]:
    claim = approval.claim
    balance = Balance(claim.order, live[claim.order_id]) if claim else None
    return {
        "id": approval.pk,
        "ticket": approval.ticket_id,
        "kind": approval.kind,
        "state": approval.state,
        "summary": approval.summary,
        "amount": plain(claim.amount, claim.order.currency) if claim else None,
        "currency": claim.order.currency if claim else None,
        "version": Facts(approval, vars(approval)["buyer_messages"], balance).version,
    }


@router.get("approvals", response={200: Page[ApprovalOut], **problems()})
def list_approvals(
    request: HttpRequest, paging: Query[Paging], state: State | None = None
) -> dict[str, Any]:
    found = Approval.objects.filter(state=state) if state else Approval.objects.all()
    page = page_of(request, with_facts(found), paging, lambda approval: approval)
    return page | {"items": approvals_out(page["items"])}


@router.post(
    "approvals/{approval_id}/decision", response={200: ApprovalOut, **problems(403, 404, 409)}
)
def decide(request: HttpRequest, approval_id: Id, body: DecisionIn) -> dict[str, Any]:
    """Only for a signed-in person, with their session and CSRF token."""
    by = cast(Any, request).auth
    if not isinstance(by, User):
        raise NotAllowed("A token cannot decide an approval. A person must sign in.")
    if not decisions.ticket_of(approval_id):
        raise Http404
    terms: dict[str, Any] = {"by": by, "version": body.version, "reason": body.reason}
    if body.decision == "approve":
        decisions.approve(approval_id, amount=body.amount, intents=body.intents, **terms)
    else:
        decisions.reject(approval_id, **terms)
    approval = with_order.one(approval_id)
    order = approval.claim and approval.claim.order
    return approval_out(approval, {order.pk: balance_of(order).claims} if order else {})


def payout_out(payout: Payout) -> dict[str, Any]:
    return {
        "id": payout.pk,
        "ticket": payout.ticket_id,
        "order": payout.order.number,
        "amount": plain(payout.amount, payout.currency),
        "currency": payout.currency,
        "state": payout.state,
    }


@router.get("payouts", response={200: Page[PayoutOut], **problems()})
def list_payouts(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    return page_of(request, Payout.objects.select_related("order"), paging, payout_out)
