"""Every page in the URL configuration passes axe in both themes and fits a phone.

A new route is looked at with no change here. If its address takes an id, the tour fails until it
is given one; if it is no page, until it is named in NOT_PAGES.
"""

from urllib.parse import urlsplit

import pytest
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.core.management import call_command
from django.urls import resolve
from playwright.sync_api import expect

from accounts.models import User
from approvals.models import Approval, Payout
from audit.models import Flag, HistoryUpload
from console.staffing import password_link
from shop.models import Upload
from tests.browser import NARROW, WIDE, assert_accessible, sign_in
from tests.console import busy_shop
from tests.console.trust.routes import all_routes, expectations, starred
from tests.fixtures import PASSWORD
from tests.tickets.mail.post import letter, ticket_from
from tickets.models import Mail, Subtask

NOT_PAGES = {
    "data and files": """
        healthz readyz metrics api/v1/ api/v1/openapi.json api/v1/tickets api/v1/tickets/*
        api/v1/approvals api/v1/payouts api/v1/audit/flags api/v1/orders/*
        attachments/*/ mail/*/download/ refunds/export/ reports/export/ review/flags.csv
        accounts/2fa/recovery-codes/download/
    """,
    "parts of a page, for its polls": """
        pulse/ queue/list/ queue/*/watch/ queue/*/outcome/ tickets/*/live/ setup/webhooks/calls/
    """,
    "redirects": """
        / queue/*/next/ accounts/3rdparty/signup/
        accounts/social/login/cancelled/ accounts/social/login/error/
        accounts/social/signup/ accounts/social/connections/
        accounts/oidc/*/login/ accounts/oidc/*/login/callback/ accounts/oidc/*/logout/
        accounts/oidc/*/logout/callback/ accounts/oidc/*/logout/backchannel/
    """,
    "redirects, since signing in by a mailed code is off": """
        accounts/confirm-email/ accounts/login/code/confirm/
        accounts/reauthenticate/code/ accounts/reauthenticate/code/confirm/
    """,
}
# The tour is cut into legs, by the first part of the address, so that workers can share it.
LEGS = {
    "tickets": "tickets",
    "queue": "deciding",
    "refunds": "deciding",
    "review": "deciding",
    "accounts": "accounts",
}
OPEN_DIALOG = """async (address) => {
    document.getElementById("dialogs").replaceChildren();
    await htmx.ajax("GET", address, { target: "#dialogs", swap: "innerHTML" });
    document.querySelector("#dialogs dialog").showModal();
}"""


def pages():
    table, others = expectations(), " ".join(NOT_PAGES.values()).split()
    routes = {route for route, _ in all_routes() if "GET" in table.get(route, ["GET"])}
    return routes - set(others)


class Tour:
    def __init__(self, page):
        self.page, self.seen = page, set()

    def look(self, address=None):
        page = self.page
        page.set_viewport_size(WIDE)
        assert_accessible(page)
        page.set_viewport_size(NARROW)
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], page.url
        self.seen.add(starred(resolve(urlsplit(address or page.url).path).route))

    def go(self, *addresses, status=200):
        for address in addresses:
            assert self.page.goto(address).status == status, address
            self.look()

    def submit(self, label, text):
        self.page.get_by_label(label).fill(text)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        self.look()

    def dialogs(self, *addresses):
        for address in addresses:
            self.page.evaluate(OPEN_DIALOG, address)
            self.look(address)

    def finish(self, leg):
        routes = {route for route in pages() if LEGS.get(route.split("/")[0], "rest") == leg}
        self.go(*(f"/{route}" for route in sorted(routes - self.seen) if "*" not in route))
        assert not routes - self.seen, "The tour has no address that stays on these."


def one_of_each(rows, *fields):
    return [row.get_absolute_url() for row in rows.order_by(*fields, "pk").distinct(*fields)]


@pytest.fixture
def admin(transactional_db):
    call_command("seed_demo")
    return User.objects.get(role="admin")


@pytest.fixture
def ticket(admin):
    """In a shop where every page has rows."""
    ticket = busy_shop.mailed_ticket(admin)
    busy_shop.accepted_replacement(admin)
    busy_shop.troubled_payouts(admin)
    busy_shop.drafts()
    busy_shop.things_set_up(admin)
    busy_shop.calls_and_differences(ticket)
    return ticket


def test_tickets_and_their_dialogs(visit, admin, ticket):
    here, ask = ticket.get_absolute_url(), Subtask.objects.filter(waiting_on="dispatch").last()
    tour = Tour(visit(admin, here))
    tour.look()
    about_ask = ("sign-off", "drop", "correct", "seller", "receive", "answer", "dispatch")
    words = f"{here}messages/{ticket.messages.earliest('pk').pk}"
    duplicates = f"ticket={ticket.pk}&ticket={ticket_from(letter()).pk}"
    tour.dialogs(
        *(f"{here}{name}/" for name in ("take", "reassign", "close", "reopen", "model-calls")),
        *(f"/tickets/{ask.ticket_id}/subtasks/{ask.pk}/{name}/" for name in about_ask),
        *(f"{words}/{name}/" for name in ("add-subtask", "dismiss")),
        *(f"/tickets/{name}/?{duplicates}" for name in ("reassign", "merge")),
        f"/tickets/touches/{ticket.touches.earliest('pk').pk}/",
    )
    busy_shop.in_trouble()
    tour.finish("tickets")


def test_the_queue_refunds_and_review(visit, admin, ticket):
    flag = Flag.objects.earliest("pk")
    tour = Tour(visit(admin, "/healthz"))
    tour.go(
        *one_of_each(Approval.objects.all(), "kind", "state"),
        *one_of_each(Payout.objects.all(), "state"),
        *one_of_each(HistoryUpload.objects.all(), "state"),
        f"/refunds/new/?ticket={ticket.pk}",
        f"/review/{flag.pk}/",
        f"/review/{flag.pk}/similar/",
        f"/review/tickets/{ticket.pk}/record/",
        f"/review/cases/{ticket.pk}/",
    )
    busy_shop.in_trouble()
    tour.finish("deciding")


def test_the_rest_of_the_console(visit, admin, ticket):
    tour = Tour(visit(admin, "/setup/privacy/"))
    tour.submit("Buyer's e-mail", ticket.email)
    tour.go(
        *one_of_each(Upload.objects.all(), "state"),
        *one_of_each(Mail.objects.all(), "kind"),
        f"/t/{ticket.token}/",
        f"/demo/{ticket.pk}/",
        "/setup/policy/1/",
        "/setup/policy/conditions/?clause=1",
    )
    busy_shop.in_trouble()
    tour.finish("rest")


def test_the_account_pages(visit, staff, supervisor):
    tour = Tour(visit(None, "/no-such-page/"))
    assert_accessible(tour.page)
    tour.go(urlsplit(password_link(staff)).path, "/accounts/password/reset/key/0-spent/")
    tour.go("/accounts/password/reset/", "/accounts/confirm-email/spent/", "/accounts/signup/")
    tour.go("/accounts/3rdparty/login/error/", status=401)
    tour.go("/accounts/login/")
    sign_in(tour.page, supervisor)
    tour.go("/accounts/2fa/", "/accounts/reauthenticate/?next=/accounts/2fa/totp/activate/")
    tour.submit("Password", PASSWORD)

    TOTP.activate(supervisor, generate_totp_secret())
    RecoveryCodes.activate(supervisor)
    signed_in, tour.page = tour.page, visit(None, "/accounts/login/")
    sign_in(tour.page, supervisor)
    tour.look()
    tour.page.get_by_role("button", name="Use another account").click()
    expect(tour.page.get_by_label("Password")).to_be_visible()
    staff.set_unusable_password()  # As for someone who has only used single sign-on.
    staff.save()
    tour.page = visit(staff, "/accounts/password/set/")
    tour.look()
    tour.page = signed_in
    tour.go("/accounts/2fa/")
    tour.finish("accounts")


def test_axe_can_fail_in_the_dark_theme_alone(visit):
    page = visit(None, "/accounts/login/")
    page.locator("h1").evaluate("(heading) => (heading.style.color = '#222')")
    with pytest.raises(AssertionError, match=r"dark theme:\s+color-contrast"):
        assert_accessible(page)


def test_the_menu_s_keys_work_while_it_is_folded_away(visit, staff):
    page = visit(staff, "/todo/", viewport=NARROW)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Go to Queue")
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.get_by_label("Search tickets")).to_be_focused()
