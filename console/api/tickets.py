from typing import Annotated, Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from ninja import Query, Router, Schema, Status
from pydantic import StrictInt

from approvals.models import Approval, Payout
from approvals.payouts import under_way
from console.api.approvals import ApprovalOut, approvals_out, with_facts
from console.api.shared import TOKEN, Id, Page, Paging, described, page_of, problems, spelled_out
from shop.connection import at_one_instant
from shop.prepared import prepared
from tickets.intake import MAX_SUBJECT, MAX_TEXT, open_ticket, receive_from_buyer
from tickets.models import Message, Ticket

router = Router(tags=["tickets"])
State = Annotated[Ticket.State, spelled_out(Ticket.State)]


class TicketIn(Schema):
    email: str = described("sam@example.com", format="idn-email")
    text: str = described("Where is order SU-88421?", maxLength=MAX_TEXT)
    subject: Annotated[str, described(maxLength=MAX_SUBJECT)] | None = None
    external_id: str | StrictInt | None = None


class MessageIn(Schema):
    text: str = described("Thank you.", minLength=1, maxLength=MAX_TEXT)


class SubtaskOut(Schema):
    id: int
    intent: str
    quote: str
    state: str
    order: str | None
    waiting_on: str
    evidence: str


class TouchOut(Schema):
    agent: str
    tool: str
    ok: bool
    touched: str


class MessageOut(Schema):
    id: int
    direction: str
    text: str


class TicketBrief(Schema):
    id: int
    external_id: str
    email: str
    state: str
    owner: str
    merged_into: int | None


class TicketOut(TicketBrief):
    busy: bool
    subject: str
    request: str
    subtasks: list[SubtaskOut]
    unaccounted: list[str]
    touches: list[TouchOut]
    messages: list[MessageOut]
    approvals: list[ApprovalOut]


def brief(ticket: Ticket) -> dict[str, Any]:
    return {
        "id": ticket.pk,
        "external_id": ticket.external_id,
        "email": ticket.email,
        "state": ticket.state,
        "owner": ticket.owner,
        "merged_into": ticket.merged_into_id,
    }


def is_busy(ticket: Ticket, messages: list[Message]) -> bool:
    if ticket.due_at and ticket.due_at <= timezone.now():
        return True
    if any(m.state in (Message.State.QUEUED, Message.State.SENDING) for m in messages):
        return True
    paying = any(key.startswith("payout:") for key in ticket.holds)
    return paying and under_way().filter(ticket=ticket).exclude(state=Payout.State.PENDING).exists()


@prepared
def messages_of(ticket_id: int) -> QuerySet[Message]:
    return Message.objects.filter(ticket=ticket_id)


def ticket_out(ticket: Ticket, *, new: bool = False) -> dict[str, Any]:
    """A new ticket has only its first message, which saves asking for the rest."""
    messages = messages_of(ticket.pk)
    subtasks = [] if new else ticket.subtasks.select_related("order")
    approvals = [] if new else with_facts(Approval.objects.filter(ticket=ticket).order_by("pk"))
    return brief(ticket) | {
        "busy": is_busy(ticket, messages),
        "subject": ticket.subject,
        "request": ticket.request,
        "subtasks": [
            vars(subtask) | {"order": subtask.order and subtask.order.number}
            for subtask in subtasks
        ],
        "unaccounted": [m.words[start:end] for m in messages for start, end in m.unaccounted],
        "touches": [] if new else list(ticket.touches.values(*TouchOut.model_fields)),
        "messages": [message for message in messages if message.seen_by_buyer],
        "approvals": [] if new else approvals_out(approvals),
    }


def snapshot(ticket_id: int) -> dict[str, Any]:
    """Read at one instant, so that `busy` is true of the rest."""
    with at_one_instant():
        return ticket_out(
            get_object_or_404(Ticket.objects.select_related("owner_person"), pk=ticket_id)
        )


@router.post("tickets", auth=TOKEN, response={200: TicketOut, 201: TicketOut, **problems(409, 413)})
def create_ticket(request: HttpRequest, body: TicketIn) -> Status[dict[str, Any]]:
    """Repeating an `external_id` returns the first ticket, with 200 instead of 201."""
    external_id = "" if body.external_id is None else str(body.external_id)
    with transaction.atomic():
        ticket, new = open_ticket(
            body.email, body.text, subject=body.subject or "", external_id=external_id
        )
        if new:
            return Status(201, ticket_out(ticket, new=True))
    return Status(200, snapshot(ticket.pk))


@router.get("tickets", response={200: Page[TicketBrief], **problems()})
def list_tickets(
    request: HttpRequest, paging: Query[Paging], state: State | None = None
) -> dict[str, Any]:
    """Live tickets; those imported from a past helpdesk are left out."""
    tickets = Ticket.objects.filter(imported=False).select_related("owner_person").defer("request")
    return page_of(request, tickets.filter(state=state) if state else tickets, paging, brief)


@router.get("tickets/{ticket_id}", response={200: TicketOut, **problems(404)})
def get_ticket(request: HttpRequest, ticket_id: Id) -> dict[str, Any]:
    return snapshot(ticket_id)


@router.post(
    "tickets/{ticket_id}/messages", auth=TOKEN, response={201: TicketOut, **problems(404, 413)}
)
def add_message(request: HttpRequest, ticket_id: Id, body: MessageIn) -> Status[dict[str, Any]]:
    """A further message from the buyer."""
    get_object_or_404(Ticket.objects.only("pk"), pk=ticket_id)
    return Status(201, snapshot(receive_from_buyer(ticket_id, body.text).ticket_id))
