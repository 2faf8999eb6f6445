"""The ticket list and search. Every filter is in the address, so that any count can link here."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Role, User
from agents.roster import ROSTERS
from agents.stuck import stuck
from console.access import Request, page
from console.names import owner_name, owner_shown
from console.pages.ticket_actions import MAX_REASON, fields_of, mover, possible_owners
from console.responses import done, require_valid
from shop.models import Shop
from tickets import clocks, search
from tickets.handover import reassign_each
from tickets.merging import check_mergeable, merge
from tickets.models import Ticket, Wait

PAGE = 50
COUNTED = 1_000  # Past this, the list says "1,000+".
QUEUE = "queue"  # As an owner: triage holds it until a person takes it.
CLOSED = Q(state=Ticket.State.CLOSED)
STATES = {
    "active": ("Active", ~CLOSED),
    "open": ("Open", Q(state=Ticket.State.OPEN)),
    "waiting": ("Waiting", Q(state=Ticket.State.WAITING)),
    "closed": ("Closed", CLOSED),
    "all": ("All", Q()),
}
WAITS = {"owner": "its owner", **dict(Wait.choices)}
TROUBLES = {"reply": "First reply overdue", "resolution": "Resolution overdue", "stuck": "Stuck"}


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=300, label="Search")
    state = forms.ChoiceField(required=False, choices=[(state, state) for state in STATES])
    owner = forms.CharField(required=False, max_length=254)
    waits = forms.ChoiceField(required=False, choices=WAITS)
    trouble = forms.ChoiceField(required=False, choices=TROUBLES)
    before = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    thorough = forms.BooleanField(required=False)


@dataclass
class Row:
    ticket: Ticket
    owner: str
    waits: str
    due: datetime | None


def owned_by(owner: str, people: list[User], me: User) -> Q:
    if owner == QUEUE:
        return ~CLOSED & ~Q(needs_person="")
    if owner == "me" or "@" in owner:
        person = me if owner == "me" else next((p for p in people if p.email == owner), None)
        return Q(owner_person=person) if person else Q(pk=None)
    return Q(owner_agent=owner, needs_person="")


def filtered(chosen: dict[str, Any], shop: Shop, people: list[User], me: User) -> QuerySet[Ticket]:
    tickets = Ticket.objects.filter(STATES[chosen["state"]][1])
    if chosen["owner"]:
        tickets = tickets.filter(owned_by(chosen["owner"], people, me))
    if waits := chosen["waits"]:
        tickets = tickets.filter(~CLOSED, waiting_on="" if waits == "owner" else waits)
    if chosen["trouble"] == "stuck":
        return stuck(tickets)
    if chosen["trouble"]:
        late = clocks.reply_late if chosen["trouble"] == "reply" else clocks.resolution_late
        return tickets.filter(~CLOSED, late(shop))
    return tickets


def rows_of(tickets: QuerySet[Ticket], shop: Shop, people: list[User]) -> list[Row]:
    by_id = {person.pk: person for person in people}
    rows = []
    unshown = ("request", "holds", "chores", "gave_up", "token", "lease", "spent")
    for ticket in tickets.defer(*unshown).annotate(opening=Left("request", 160)):
        ticket.owner_person = by_id.get(ticket.owner_person_id or 0)
        deadlines = (clocks.reply_due(ticket, shop), clocks.resolution_due(ticket, shop))
        due = min(filter(None, deadlines), default=None)
        rows.append(Row(ticket, owner_shown(ticket), WAITS.get(ticket.waiting_on, ""), due))
    return rows


def owner_choices(people: list[User], shop: Shop, chosen: str) -> dict[str, str]:
    choices = {"me": "Me", QUEUE: "Waiting for a person"}
    choices |= {agent.name: owner_name(agent.name) for agent in ROSTERS[shop.roster].agents}
    choices |= {person.email: str(person) for person in people if person.role != Role.REVIEWER}
    return choices | ({chosen: choices.get(chosen) or owner_name(chosen)} if chosen else {})


@page(can="read")
def listing(request: Request) -> HttpResponse:
    form = Filters(request.GET)
    require_valid(form)
    chosen = form.cleaned_data
    text = chosen["q"]
    number = search.ticket_number(text)
    if number and text.startswith("#") and is_only_a_ticket(number):
        return redirect("ticket", number)
    chosen["state"] = chosen["state"] or ("all" if text else "active")
    shop, people = Shop.current(), list(User.objects.order_by("name", "email"))
    tickets = filtered(chosen, shop, people, request.user)
    rest = tickets.filter(pk__lt=chosen["before"]) if chosen["before"] else tickets
    newest = rest.order_by("-pk").values_list("pk", flat=True)[: PAGE + 1]
    quick = not chosen["thorough"]
    ids, back_to = search.matching(rest, text, PAGE + 1, quick=quick) if text else (newest, 0)
    rows = rows_of(Ticket.objects.filter(pk__in=ids).order_by("-pk"), shop, people)
    if back_to:
        count = f"{len(rows)} so far"
    elif len(rows) <= PAGE and not chosen["before"]:
        count = f"{len(rows)}"
    elif text:
        count = f"{PAGE}+"
    else:
        total = tickets.order_by("-pk").values("pk")[: COUNTED + 1].count()
        count = f"{COUNTED:,}+" if total > COUNTED else f"{total:,}"
    context = {
        "chosen": chosen,
        "narrowed": any(chosen[name] for name in ("q", "owner", "waits", "trouble")),
        "rows": rows[:PAGE],
        "older": rows[PAGE - 1].ticket.pk if len(rows) > PAGE else None,
        "count": count,
        "back_to": Ticket.objects.filter(pk__gte=back_to).first() if back_to else None,
        "states": [(name, label) for name, (label, _) in STATES.items()],
        "owners": owner_choices(people, shop, chosen["owner"]),
        "waits": WAITS,
        "troubles": TROUBLES,
        "now": timezone.now(),
        "selects": request.user.can_supervise,
    }
    return render(request, "tickets/list.html", context)


def is_only_a_ticket(number: int) -> bool:
    """Shops number their orders "#1001" too."""
    return list(search.referred_to(f"#{number}")[:2]) == [(number,)]


def selected(request: Request) -> list[int]:
    values = (request.POST if request.method == "POST" else request.GET).getlist("ticket")
    numbers = [search.ticket_number(value) or 0 for value in values]
    if not numbers:
        raise Refused("Select some tickets first.")
    return numbers


@page(can="supervise", methods=["GET", "POST"])
def reassign_selection(request: Request) -> HttpResponse:
    ids = set(selected(request))
    if request.method != "POST":
        context = {"dialog": "tickets/dialogs.html#reassign", "ids": ids, "limit": MAX_REASON}
        return render(
            request, "tickets/dialog.html", context | possible_owners(Shop.current().roster)
        )
    typed = fields_of(request)
    refused = reassign_each(ids, mover(typed["owner"], by=request.user, reason=typed["reason"]))
    why = " ".join(f"#{pk}: {reason}" for pk, reason in list(refused.items())[:5])
    if len(refused) == len(ids):
        raise Refused(why)
    if refused:
        messages.error(request, f"{len(refused)} did not move. {why}")
    return done(request, f"Reassigned {len(ids) - len(refused)} of {len(ids)}.")


@page(can="supervise", methods=["GET", "POST"])
def merge_selection(request: Request) -> HttpResponse:
    ids = selected(request)
    if request.method == "POST":
        return done(request, "Merged.", to=merge(ids, by=request.user).get_absolute_url())
    tickets = list(Ticket.objects.filter(pk__in=ids).order_by("pk"))
    check_mergeable(tickets)
    context = {"dialog": "tickets/dialogs.html#merge", "ids": ids, "tickets": tickets}
    return render(request, "tickets/dialog.html", context)


urlpatterns = [
    path("tickets/", listing, name="tickets"),
    path("tickets/reassign/", reassign_selection),
    path("tickets/merge/", merge_selection),
]
