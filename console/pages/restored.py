"""Reconciling the gap between a backup and its restore."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from approvals import statement
from approvals.models import Approval, Payout
from approvals.replacements import IN_HAND
from approvals.restoring import RELEASED
from console.access import Request, page
from console.recovery import release
from console.recovery.restore import RESTORED
from console.responses import done
from shop.models import Shop, ShopEvent
from shop.payments import has_outside_provider
from tickets.mail.outbox import UNSENT
from tickets.models import Mailbox, Message, Notice

MOST = 200
CLOCK_MARGIN = timedelta(minutes=10)  # The provider keeps its own time, in whole seconds.


@page(can="supervise", methods=["GET", "POST"])
def restored(request: Request) -> HttpResponse:
    if request.method == "POST":
        checked, note = request.POST.getlist("checked"), request.POST.get("note", "")
        release.release(by=request.user, checked=checked, note=note)
        said = "Mail and money can leave again. Agents stay paused until you change the mode."
        return done(request, said, to="/board/#mode")
    context: dict[str, object] = {
        "record": ShopEvent.objects.filter(kind__in=[RESTORED, RELEASED]).order_by("-pk")[:10]
    }
    if restored_at := Shop.current().restored_at:
        made_at = release.backup_made_at() or restored_at
        payouts = Payout.objects.filter(state__in=Payout.UNSETTLED).select_related("order")
        promised = Approval.objects.filter(state=Approval.State.PENDING).exclude(claim=None)
        in_hand = Approval.objects.filter(replacement__state__in=IN_HAND)
        unrecorded = statement.unmatched_refunds(made_at - CLOCK_MARGIN, timezone.now())
        messages = Message.objects.filter(state__in=UNSENT)
        context |= {
            "restored_at": restored_at,
            "made_at": made_at,
            "checks": release.CHECKS,
            "most": MOST,
            "payouts": payouts.order_by("pk")[:MOST],
            "approvals": [*promised.order_by("pk")[:MOST], *in_hand.order_by("pk")[:MOST]],
            "fetches": has_outside_provider(),
            "fetched": (statement.fetched_at() or made_at) > restored_at,
            "unrecorded": unrecorded.order_by("created_at")[:MOST],
            "held": messages[:MOST],
            "held_count": messages.count(),
            "notices": Notice.objects.filter(state=Notice.State.QUEUED).count(),
            "mailbox": bool(settings.IMAP_HOST),
            "caught_up": Mailbox.objects.filter(caught_up_at__gt=restored_at).exists(),
        }
    return render(request, "recovery/restored.html", context)


urlpatterns = [path("restored/", restored)]
