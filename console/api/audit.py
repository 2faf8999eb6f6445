from typing import Annotated, Any, cast

from django.http import HttpRequest
from ninja import Query, Router, Schema

from accounts.models import User
from accounts.people import require_reviewer
from audit import flags
from audit.models import Flag
from console.api.shared import Page, Paging, page_of, problems, spelled_out
from shop.money import plain

router = Router(tags=["audit"])
State = Annotated[Flag.State, spelled_out(Flag.State)]


class FlagOut(Schema):
    id: int
    ticket: int
    external_id: str | None
    imported: bool
    kind: str
    amount: str | None
    currency: str | None
    reason: str
    state: str
    verdict: str | None
    outcome: str | None


def flag_out(flag: Flag) -> dict[str, Any]:
    return {
        "id": flag.pk,
        "ticket": flag.ticket_id,
        "external_id": flag.ticket.external_id or None,
        "imported": flag.ticket.imported,
        "kind": flag.kind,
        "amount": None if flag.amount is None else plain(flag.amount, flag.currency),
        "currency": flag.currency or None,
        "reason": flag.reason,
        "state": flag.state,
        "verdict": flag.verdict or None,
        "outcome": flag.outcome or None,
    }


@router.get("audit/flags", response={200: Page[FlagOut], **problems(403)})
def list_flags(
    request: HttpRequest,
    paging: Query[Paging],
    kind: Flag.Kind | None = None,
    state: State | None = None,
) -> dict[str, Any]:
    """For a token, or a signed-in reviewer, supervisor or admin."""
    if isinstance(caller := cast(Any, request).auth, User):
        require_reviewer(caller, "review flags")
    return page_of(request, flags.listed(kind=kind or "", state=state or ""), paging, flag_out)
