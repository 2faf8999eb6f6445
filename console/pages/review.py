"""The reviewer's list of flags, and the page on which each is judged."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import path

from agents.roster import INTENTS
from audit import flags
from audit.dossier import Dossier
from audit.models import Flag, Verdict
from audit.models.flags import reason_from
from audit.similar import similar_to
from audit.verdicts import awaits_verdict, give_verdict, reopen_with_ask
from console.access import Request, page
from console.exports import csv_response
from console.responses import done, require_valid
from shop.models import Order
from shop.money import rounded
from tickets.models import Ticket

PER_PAGE = 50
UNFINISHED = (Flag.State.OPEN, Flag.State.FOLLOWING)
SOURCES = [("live", "Handled here"), ("past", "From history")]
EXPORTED = (
    *("flag", "ticket", "external_id", "source", "kind", "amount", "currency", "order", "buyer"),
    *("reason", "ticket_opened", "raised", "state", "verdict", "outcome"),
)


class Filters(forms.Form):
    state = forms.ChoiceField(choices=[*Flag.State.choices, ("all", "All")], required=False)
    kind = forms.ChoiceField(choices=Flag.Kind.choices, required=False)
    source = forms.ChoiceField(choices=SOURCES, required=False)


class Reopening(forms.Form):
    intent = forms.CharField(label="Kind of ask")
    quote = forms.CharField(label="The buyer's words")
    order = forms.ModelChoiceField(Order.objects.all(), required=False)


def chosen_filters(request: Request) -> dict[str, str]:
    form = Filters(request.GET)
    require_valid(form)
    state = form.cleaned_data["state"] or Flag.State.OPEN
    return form.cleaned_data | {"state": "" if state == "all" else state}


def carried(request: Request) -> str:
    """The list's filters, which go along from flag to flag."""
    query = QueryDict(mutable=True)
    query.update({name: request.GET[name] for name in Filters.base_fields if request.GET.get(name)})
    return f"?{query.urlencode()}" if query else ""


@page(can="review")
def flag_list(request: Request) -> HttpResponse:
    filters = chosen_filters(request)
    groups = flags.listed(source=filters["source"]).order_by().values_list("state", "kind")
    if filters["state"] in UNFINISHED:  # Finished flags only pile up, so are counted when shown.
        groups = groups.filter(state__in=UNFINISHED)
    counts = list(groups.annotate(n=Count("*")))

    def count(state: str, kind: str) -> int:
        return sum(n for s, k, n in counts if state in ("", s) and kind in ("", k))

    # The ids come from an index alone, so only the rows on show are joined to their tickets.
    pages: Paginator[Any] = Paginator(flags.listed(**filters).values("pk"), PER_PAGE)
    pages.count = count(filters["state"], filters["kind"])
    shown = pages.get_page(request.GET.get("page"))
    rows = flags.listed().filter(pk__in=shown.object_list)
    shown.object_list = rows.annotate(opening=Left("ticket__request", 200))
    context = {
        "filters": filters,
        "carried": carried(request),
        "page": shown,
        "states": [(*choice, count(choice[0], filters["kind"])) for choice in Flag.State.choices],
        "kinds": [(*choice, count(filters["state"], choice[0])) for choice in Flag.Kind.choices],
        "of_any_kind": count(filters["state"], ""),
        "sources": SOURCES,
        "owed": flags.total_owed(flags.listed(source=filters["source"])),
        "any_flags": bool(counts) or Flag.objects.exists(),
    }
    return render(request, "review/list.html", context)


@page(can="review")
def export(request: Request) -> HttpResponseBase:
    return csv_response("flags.csv", EXPORTED, exported(flags.listed(**chosen_filters(request))))


def exported(listed: QuerySet[Flag]) -> Iterator[list[object]]:
    """From values, since making a flag, a ticket and an order for each row takes far longer."""
    rows = listed.values_list(
        *("pk", "ticket", "ticket__external_id", "imported", "kind", "amount", "currency"),
        *("order__number", "ticket__email", "causes"),
        *("ticket__created_at", "raised_at", "state", "verdict", "outcome"),
    )
    for row in rows.iterator():
        *ids, imported, kind, amount, currency, order, buyer, causes = row[:10]
        yield [
            *(*ids, "history" if imported else "live", kind),
            "" if amount is None else rounded(amount, currency),
            *(currency, order or "", buyer, reason_from(causes), *row[10:]),
        ]


def flag_at(pk: int) -> Flag:
    related = Flag.objects.select_related("ticket__owner_person", "earlier", "message", "follows")
    return get_object_or_404(related, pk=pk)


def next_address(request: Request, flag: Flag) -> str:
    """The next flag in the list, or the list itself."""
    after = Q(amount=flag.amount, pk__lt=flag.pk)
    if flag.amount is not None:
        after |= Q(amount__lt=flag.amount) | Q(amount=None)
    others = flags.listed(**chosen_filters(request)).filter(after)
    following = others.values_list("pk", flat=True).first()
    return (f"/review/{following}/" if following else "/review/") + carried(request)


@page(can="review")
def detail(request: Request, pk: int) -> HttpResponse:
    flag = flag_at(pk)
    dossier = Dossier(flag.ticket, flag.earlier)
    context = {
        "flag": flag,
        "ticket": flag.ticket,
        "dossier": dossier,
        "others": [each for each in dossier.flags if each != flag and awaits_verdict(each)],
        "choices": Verdict.Choice.choices,
        "intents": INTENTS,
        "missed": missed_ask(flag, dossier),
        "carried": carried(request),
        "next": next_address(request, flag),
    }
    return render(request, "review/detail.html", context)


def missed_ask(flag: Flag, dossier: Dossier) -> dict[str, Any]:
    """What the reopening form starts with."""
    unpaid = flag if flag in dossier.still_owed else next(iter(dossier.still_owed), None)
    said = dossier.story.said
    for message in said:
        if unpaid and message.pk == unpaid.message_id:
            quote = message.words[unpaid.start : unpaid.end]
            return {"intent": unpaid.intent, "quote": quote, "order": unpaid.order_id}
    marked = next((ask for ask in dossier.asks if ask.marks), None)
    subtask = marked.subtask if marked else None
    return {
        "intent": subtask.intent if subtask else "",
        "quote": marked.quote.partition(" … ")[0] if marked else said[-1].words if said else "",
        "order": next((account.order.pk for account in dossier.accounts), None),
    }


@page(can="review", methods=["POST"])
def verdict(request: Request, pk: int) -> HttpResponse:
    flag = flag_at(pk)
    give_verdict(
        flag,
        request.POST.get("choice", ""),
        by=request.user,
        note=request.POST.get("note", ""),
        whole_ticket="whole_ticket" in request.POST,
    )
    flag.refresh_from_db()
    if flag.state == Flag.State.OPEN:
        here = flag.get_absolute_url() + carried(request)
        return done(request, "Verdict saved. The money is still owed: reopen it to pay.", here)
    return done(request, f"Verdict saved: {flag.verdict_label}.", next_address(request, flag))


@page(can="review", methods=["POST"])
def reopen(request: Request, pk: int) -> HttpResponse:
    flag, form = flag_at(pk), Reopening(request.POST)
    require_valid(form)
    ticket = reopen_with_ask(flag, by=request.user, **form.cleaned_data).ticket
    where = f"for {ticket.owner_person}" if ticket.owner_person else "and queued for a person"
    return done(request, f"Reopened {where}.", flag.get_absolute_url() + carried(request))


@page(can="review")
def similar(request: Request, pk: int) -> HttpResponse:
    flag = flag_at(pk)
    context = {"flag": flag, "groups": similar_to(flag), "carried": carried(request)}
    return render(request, "review/similar.html", context)


@page(can="review")
def record(request: Request, pk: int) -> HttpResponse:
    ticket = get_object_or_404(Ticket.objects.select_related("owner_person"), pk=pk)
    messages = ticket.messages.order_by("created_at", "pk").prefetch_related("attachments")
    context = {"ticket": ticket, "dossier": Dossier(ticket), "conversation": messages}
    return render(request, "review/record.html", context)


urlpatterns = [
    path("review/", flag_list),
    path("review/flags.csv", export),
    path("review/<int:pk>/", detail),
    path("review/<int:pk>/verdict/", verdict),
    path("review/<int:pk>/reopen/", reopen),
    path("review/<int:pk>/similar/", similar),
    path("review/tickets/<int:pk>/record/", record),
]
