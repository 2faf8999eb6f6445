"""The rules, checked on a live database. Each query finds the tickets that break one."""

from collections.abc import Iterator
from datetime import timedelta

import pgtrigger
from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from agents.models import Run
from agents.roster import ROSTERS
from agents.tools import TOOLS
from approvals import invariants as money
from approvals.models import Approval, Payout, Replacement
from tickets.models import Event, Evidence, Message, Subtask, Ticket, ToolTouch
from tickets.subtasks import PROOFS

SHOWN = 20
Finding = tuple[str, QuerySet[Ticket]]


def having(
    rows: QuerySet[Subtask | Message | Event | ToolTouch | Approval | Run | Payout],
) -> Exists:
    return Exists(rows.filter(ticket=OuterRef("pk")))


def count_of(messages: QuerySet[Message]) -> Coalesce:
    own = messages.filter(ticket=OuterRef("pk")).order_by().values("ticket")
    return Coalesce(Subquery(own.annotate(n=Count("pk")).values("n")), 0)


def ownership(live: QuerySet[Ticket]) -> Iterator[Finding]:
    changes = Event.objects.filter(kind="owner.changed")
    last = changes.filter(ticket=OuterRef("pk")).order_by("-pk").values("data__after")[:1]
    strangers = [
        ticket_id
        for ticket_id, agent, email, recorded in live.exclude(state="closed")
        .annotate(recorded=Subquery(last))
        .values_list("pk", "owner_agent", "owner_person__email", "recorded")
        if (agent or email) != (recorded or "triage")
    ]
    yield "Rule 1: the owner is not the one on the record", live.filter(pk__in=strangers)
    unable = Q(owner_person__is_active=False) | Q(owner_person__role="reviewer")
    yield "Rule 1: the owner cannot work on tickets", live.exclude(state="closed").filter(unable)
    yield (
        "Rule 1: an owner changed with no reason",
        live.filter(having(changes.filter(data__reason=""))),
    )
    routes = changes.filter(data__how="route").values("ticket").annotate(n=Count("pk"))
    yield "Rule 5: routed twice", live.filter(pk__in=routes.filter(n__gt=1).values("ticket"))
    yield (
        "Rule 5: back with an agent that gave it up",
        live.extra(where=["gave_up ? owner_agent"]),
    )


def accounting(live: QuerySet[Ticket]) -> Iterator[Finding]:
    from_buyer = Message.objects.filter(direction="in", party="buyer")
    original = from_buyer.filter(text=OuterRef("request"))
    yield "Rule 2: no message holds the request", live.filter(~having(original), merged_into=None)
    counted = live.annotate(
        not_read=count_of(from_buyer.filter(state="unread")),
        loose=count_of(from_buyer.exclude(unaccounted=[])),
    )
    yield (
        "Rule 3: unread or unaccounted text is miscounted",
        counted.exclude(unread=F("not_read"), unaccounted=F("loose")),
    )
    over = Event.objects.filter(kind="closed", data__over_unaccounted=True)
    yield (
        "Rule 3: an agent closed over unaccounted text",
        live.filter(having(over.exclude(actor__contains="@"))),
    )


def closing(live: QuerySet[Ticket]) -> Iterator[Finding]:
    closed = live.filter(state="closed")
    yield (
        "Rule 4: closed with an open subtask",
        closed.filter(having(Subtask.objects.filter(state__in=Subtask.UNFINISHED))),
    )
    pending = Approval.objects.filter(state="pending")
    unsettled = Payout.objects.exclude(state__in=["paid", "failed", "cancelled"])
    in_hand = Approval.objects.filter(replacement__state__in=["offered", "accepted"])
    yield (
        "Rule 4: closed with an approval, payout or replacement pending",
        closed.filter(having(pending) | having(unsettled) | having(in_hand)),
    )
    done = Subtask.objects.filter(state="done")
    proper = Q(evidence__in=[Evidence.SIGNED, Evidence.PAYOUT, Evidence.DISPATCH])
    for intent, proofs in PROOFS.items():
        proper |= Q(intent=intent, evidence__in=proofs)
    yield "Rule 4: done on the wrong kind of evidence", live.filter(having(done.exclude(proper)))
    paid = Payout.objects.filter(
        approval__subtask=OuterRef("pk"), order=OuterRef("order"), state="paid"
    )
    sent = Replacement.objects.filter(approval__subtask=OuterRef("pk"), state="dispatched")
    unproved = done.filter(
        Q(~Exists(paid), evidence=Evidence.PAYOUT) | Q(~Exists(sent), evidence=Evidence.DISPATCH)
    )
    yield (
        "Rule 4: the payout or dispatch behind a subtask is missing",
        live.filter(having(unproved)),
    )
    reached = Message.objects.filter(
        subtask=OuterRef("pk"), ticket=OuterRef("ticket"), state="sent", then="told"
    )
    here = Q(ticket=OuterRef("ticket")) | Q(ticket__merged_into=OuterRef("ticket"))
    signed = Event.objects.filter(here, kind="subtask.done", actor__contains="@")
    untold = done.filter(~Exists(reached), ~Exists(signed)).exclude(evidence=Evidence.SIGNED)
    yield "Rule 4: done, but the buyer was not told", live.filter(having(untold))


def progress(live: QuerySet[Ticket]) -> Iterator[Finding]:
    idle = live.filter(due_at=None)
    with_agent = idle.exclude(state="closed").exclude(owner_agent="")
    waits = having(Subtask.objects.filter(state="waiting"))
    queued = having(Approval.objects.filter(state="pending"))
    workable = Q(having(Subtask.objects.filter(state="open")), needs_person="")
    yield (
        "Stuck: an agent has it, with nothing due and nobody to wait on",
        with_agent.filter(workable | (~waits & ~queued)),
    )
    yield (
        "Stuck: unread text or a chore, and no work due",
        idle.filter(Q(unread__gt=0) | ~Q(chores=[])),
    )
    old = timezone.now() - timedelta(minutes=1)
    endless = Run.objects.filter(stop="", started_at__lt=old)
    yield "Rule 7: a run ended with no stop reason", idle.filter(having(endless))


def tools(live: QuerySet[Ticket]) -> Iterator[Finding]:
    allowed = Q(pk=None)
    for roster in ROSTERS.values():
        for agent in roster.agents:
            allowed |= Q(agent=agent.name, tool__in=agent.tools)
    # A tool from a package that has since been removed cannot be judged.
    worked = ToolTouch.objects.filter(ok=True, tool__in=TOOLS)
    yield "Rule 7: an agent used a tool that it lacks", live.filter(having(worked.exclude(allowed)))
    foreign = Subtask.objects.filter(order__isnull=False, state__in=Subtask.UNFINISHED)
    foreign = foreign.exclude(order__email=F("ticket__email"))
    yield "Rule 7: an ask is on another buyer's order", live.filter(having(foreign))
    asked = Subtask.objects.filter(pk=OuterRef("subtask_id"), order=None)
    blind = worked.filter(Exists(asked), tool__in=[n for n, tool in TOOLS.items() if tool.states])
    yield "Rule 6: a write ran with no order", live.filter(having(blind))
    confirmed = Message.objects.filter(state="sent", then="told", subtask__evidence=Evidence.PAYOUT)
    ever_paid = Event.objects.filter(kind="payout.paid")
    paid_before_merge = Exists(ever_paid.filter(ticket__merged_into=OuterRef("pk")))
    yield (
        "Rule 10: told of a refund never paid",
        live.filter(having(confirmed), ~having(ever_paid), ~paid_before_merge),
    )
    drafts = Approval.objects.filter(state="pending", kind__in=["reply", "action"])
    yield (
        "Rule 11: an agent's draft outlived a person taking over",
        live.filter(having(drafts), owner_agent=""),
    )


def missing_triggers() -> Iterator[str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT tgname FROM pg_trigger WHERE tgenabled <> 'D'")
        present = {name for (name,) in cursor.fetchall()}
    for model, trigger in pgtrigger.registered():
        if trigger.get_pgid(model) not in present:
            yield f"Rule 12: the trigger {trigger.name} on {model._meta.db_table} is off or gone."


def violations() -> Iterator[str]:
    live = Ticket.objects.filter(imported=False)
    for rules in (ownership, accounting, closing, progress, tools):
        for problem, tickets in rules(live):
            if ids := list(tickets.order_by("pk").values_list("pk", flat=True)[:SHOWN]):
                more = " and perhaps more" * (len(ids) == SHOWN)
                yield f"{problem} (ticket {', '.join(map(str, ids))}{more})."
    yield from money.violations()
    yield from missing_triggers()
