"""The supervisors' board: who has what, what is late or stuck, and the agents' switch."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Count, Min, OuterRef, Q, Subquery
from django.db.models.functions import JSONObject
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.models import User
from agents import modes
from agents.models import Run, Stop
from agents.models.runs import BROKE_OFF
from agents.roster import ROSTERS
from agents.spending import spent_today
from agents.stuck import stuck
from audit.reports import conditions
from console.access import Request, page
from console.names import owner_name
from console.pages.ticket_list import CLOSED, QUEUE, WAITS, Row, rows_of
from console.responses import announce, done, fingerprint, is_htmx, unchanged
from shop.models import Mode, Shop, ShopEvent
from tickets import clocks
from tickets.models import Ticket

LISTED = 6
# Each column is a filter of the ticket list, so that a count and its list cannot differ.
WAIT_COLUMNS = {
    "owner": "Owner",
    "approval": "Approval",
    "buyer": "Buyer",
    "seller": "Seller",
    "goods": "Goods",
    "payout": "Payout",
    "dispatch": "Dispatch",
    "delivery": "Our reply",
}
LATE_COLUMNS = {"reply": "First reply", "resolution": "Resolution"}


@dataclass
class Load:
    """One owner's tickets that are not closed. `owner` is the list's filter; blank is everyone."""

    owner: str
    name: str
    person: User | None = None
    waits: Counter[str] = field(default_factory=Counter)
    late: Counter[str] = field(default_factory=Counter)
    since: dict[str, datetime] = field(default_factory=dict)

    def add(self, group: Mapping[str, Any]) -> None:
        wait = group["waiting_on"] or "owner"
        self.waits[wait] += group["count"]
        self.late.update({name: group[name] for name in LATE_COLUMNS})
        self.since[wait] = min(self.since.get(wait, group["since"]), group["since"])

    def link(self, **filters: str) -> str:
        owner = {"owner": self.owner} if self.owner else {}
        return f"/tickets/?{urlencode(owner | filters)}".removesuffix("?")

    @property
    def active(self) -> int:
        return self.waits.total()

    @property
    def longest(self) -> datetime | None:
        return min(self.since.values(), default=None)

    def cells(self) -> list[tuple[int, str, str, str]]:
        """Each count with its list, its meaning and its tone."""
        return [
            (self.active, self.link(), "active", "total"),
            *(
                (self.waits[wait], self.link(waits=wait), f"waiting on {WAITS[wait]}", "")
                for wait in WAIT_COLUMNS
            ),
            *(
                (self.late[late], self.link(trouble=late), f"late for {label.lower()}", "late")
                for late, label in LATE_COLUMNS.items()
            ),
        ]


def loads(shop: Shop, people: list[User]) -> tuple[list[Load], Load]:
    """A row for each owner, and their sum. Whoever has a ticket gets a row, known or not."""
    queued = Q(pk__in=Ticket.objects.exclude(needs_person=""))
    groups = (
        Ticket.objects.filter(~CLOSED)
        .values("owner_agent", "owner_person", "waiting_on", queued=queued)
        .annotate(
            count=Count("*"),
            since=Min("waiting_since"),
            reply=Count("pk", filter=clocks.reply_late(shop)),
            resolution=Count("pk", filter=clocks.resolution_late(shop)),
        )
    )
    by_owner = defaultdict(list)
    for group in groups:
        by_owner[
            QUEUE if group["queued"] else group["owner_person"] or group["owner_agent"]
        ].append(group)
    agents = [agent.name for agent in ROSTERS[shop.roster].agents]
    agents += sorted(
        name for name in by_owner if isinstance(name, str) and name not in (*agents, QUEUE)
    )
    rows: dict[int | str, Load] = {}
    if QUEUE in by_owner:
        rows[QUEUE] = Load(QUEUE, "Waiting for a person")
    rows |= {p.pk: Load(p.email, str(p), p) for p in people if p.can_work or p.pk in by_owner}
    rows |= {agent: Load(agent, owner_name(agent)) for agent in agents}
    everyone = Load("", "Everyone")
    for owner, row in rows.items():
        for group in by_owner[owner]:
            row.add(group)
            everyone.add(group)
    return list(rows.values()), everyone


def stuck_tickets(shop: Shop, people: list[User]) -> tuple[int, list[tuple[Row, str, str]]]:
    """How many, and the oldest few with their stop reason and its detail."""
    tickets = stuck(Ticket.objects.all())
    runs = Run.objects.filter(ticket=OuterRef("pk"), parent=None).order_by("-pk")
    last = Subquery(runs.values(json=JSONObject(stop="stop", detail="detail"))[:1])
    listed = []
    for row in rows_of(tickets.annotate(last=last).order_by("pk")[:LISTED], shop, people):
        run = vars(row.ticket)["last"]
        if row.ticket.failing_since:
            listed.append((row, "Failing, and being tried again", ""))
        elif run and run["stop"] in BROKE_OFF:
            listed.append((row, Stop(run["stop"]).label, run["detail"]))
        else:
            listed.append((row, "No worker has picked it up", ""))
    return tickets.count() if len(listed) == LISTED else len(listed), listed


def switches(shop: Shop) -> list[dict[str, Any]]:
    agents = [agent.name for agent in ROSTERS[shop.roster].agents]
    return [
        {
            "agent": agent,
            "name": owner_name(agent),
            "mode": shop.agent_modes.get(agent, Mode.LIVE),
            "effective": shop.mode_of(agent),
            "drafts": drafts,
        }
        for agent, drafts in modes.draft_records(agents).items()
    ]


def figures() -> dict[str, Any]:
    shop, people = Shop.current(), list(User.objects.order_by("name", "email"))
    rows, everyone = loads(shop, people)
    stuck_count, stuck_rows = stuck_tickets(shop, people)
    oldest = Ticket.objects.filter(~CLOSED).order_by("waiting_since")[:LISTED]
    changes = ShopEvent.objects.filter(
        kind__in=[modes.MODE_CHANGED, modes.ROSTER_CHANGED, conditions.TOLD]
    ).order_by("-pk")[:3]
    shown = {
        "loads": rows,
        "everyone": everyone,
        "longest_waits": [everyone.since.get(wait) for wait in WAIT_COLUMNS],
        "stuck_count": stuck_count,
        "stuck": stuck_rows,
        "oldest": rows_of(
            Ticket.objects.filter(pk__in=oldest).order_by("waiting_since"), shop, people
        ),
        "mode": shop.mode,
        "switches": switches(shop),
        "changes": list(changes),
        "spent": spent_today(),
        "away": [person.pk for person in people if person.away],
    }
    return shown | {
        "version": fingerprint(shown),
        "shop": shop,
        "budget": settings.DAILY_BUDGET,
        "modes": Mode.choices[::-1],
        "wait_columns": WAIT_COLUMNS.values(),
        "late_columns": LATE_COLUMNS.values(),
    }


@page(can="supervise")
def board(request: Request) -> HttpResponse:
    context = figures()
    template = "board/board.html#board" if is_htmx(request) else "board/board.html"
    return unchanged(request, context["version"]) or render(request, template, context)


@page(can="supervise", methods=["POST"])
def switch(request: Request) -> HttpResponse:
    mode, agent = request.POST.get("mode", ""), request.POST.get("agent", "")
    modes.set_mode(mode, by=request.user, agent=agent)
    said = f"{owner_name(agent) if agent else 'Everything'} is set to {mode}."
    if is_htmx(request):
        return announce(render(request, "board/board.html#board", figures()), said)
    return done(request, said, to="/board/")


urlpatterns = [path("board/", board, name="board"), path("board/mode/", switch)]
