"""What the demo lacks for every page to have rows, and every dialog a subject."""

from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import override_settings
from django.utils import timezone

import console
from accounts.tokens import create_token
from agents.models import Turn
from agents.models.runs import BROKE_OFF, Run
from approvals import outcomes
from approvals.replacements import answer_offer_as_person
from audit.evaluation.cases import save_from_ticket
from audit.history.past import Options
from audit.history.uploads import start_upload
from audit.tasks import import_history
from shop.models import ProviderRefund, Service
from shop.orders import uploads
from tests.approvals.steps import approved
from tests.console.queue_steps import BOOKCASE, refund
from tests.fixtures import CRACKED_PANEL, decide, make_order, set_shop, settled, write_in
from tests.scripted import Scripted
from tests.tickets.mail.post import letter, photo, ticket_from
from tickets.mail.receiving import receive
from tickets.models import Endpoint, Notice, Ticket
from tickets.replies import add_note

ORDERS = Path(console.__file__).with_name("static") / "orders-example.csv"
HISTORY = b"ticket_id,at,email,kind,text\n9,2026-03-20 10:00,kim@example.com,buyer,Where is it?\n"


def mailed_ticket(by):
    """Two asks and a photo."""
    mail = letter(CRACKED_PANEL, subject="Cracked bookcase", files=[("panel.png", photo())])
    engine = Scripted(("damage", CRACKED_PANEL[:45]), ("billing", CRACKED_PANEL[51:91]))
    ticket = settled(ticket_from(mail), engine)
    add_note(ticket.pk, "Northwood usually answers within a day.", by=by)
    return ticket


def accepted_replacement(by):
    offer = refund(3, amount="189.00", target="items", items=BOOKCASE, kind="replacement")
    decide(offer, by)
    settled(offer.ticket)
    answer_offer_as_person(offer.ticket_id, offer.subtask_id, by=by, accepted=True)


def troubled_payouts(by):
    """One to pay by hand, and one whose fate is unknown."""
    with override_settings(PAYMENTS="manual"):
        approved(refund(1), by)
    with outcomes.changing_payout(approved(refund(2), by).pk) as (change, payout):
        outcomes.mark_unknown(change, payout, "The provider did not answer.")


def drafts():
    set_shop(mode="draft")
    write_in("Where is SU-88590?", engine=Scripted("status"))
    order = make_order("SU-4", email="kim@example.com", name="Kim Example")
    write_in("I want to return the bookcase, SU-4.", order.email, Scripted("return"))


def things_set_up(by):
    create_token("helpdesk")
    Endpoint.objects.create(url="http://127.0.0.1/never-called", events=["alert"])
    receive(letter(sender=None, subject="Who sent this?"))
    save_from_ticket(Ticket.objects.filter(imported=False).earliest("pk"), by=by)
    for data in (ORDERS.read_bytes(), b"number,price\n1,2\n"):
        file = SimpleUploadedFile("orders.csv", data)
        uploads.process(uploads.add_upload(file, author=by.email).pk)
    for data in (HISTORY, HISTORY.replace(b"buyer", b"zork")):
        import_history(start_upload(SimpleUploadedFile("past.csv", data), Options(), by=by).pk)


def calls_and_differences(ticket):
    """Calls to the model and to a webhook, good and failed, and books that disagree."""
    run, endpoint = ticket.runs.earliest("pk"), Endpoint.objects.get()
    Turn.objects.create(run=run, stop_reason="end_turn", input_tokens=14_210, cost="0.0142")
    Turn.objects.create(run=run, problem="Anthropic is overloaded.")
    for state, problem in (("sent", ""), ("failed", "It answered 410.")):
        fields = {"state": state, "problem": problem, "due_at": None}
        Notice.objects.create(endpoint=endpoint, event="alert", ticket=ticket, data={}, **fields)
    theirs = ProviderRefund.objects.filter(status="paid").earliest("pk")
    theirs.reference = "re_made_elsewhere"
    theirs.save()


def in_trouble():
    """Just restored, with the mailbox down and a run that broke off."""
    Run.objects.filter(pk=Run.objects.latest("pk").pk).update(stop=BROKE_OFF[0])
    set_shop(restored_at=timezone.now())
    Service.objects.create(name="mailbox", down_since=timezone.now(), problem="It timed out.")
