"""Adding and inviting people, changing their role, and deactivating them."""

import logging

from django import forms
from django.core.mail import send_mail
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import pluralize
from django.urls import path

from accounts.errors import Refused
from accounts.models import Role, User
from console import staffing
from console.access import Request, page
from console.responses import done, require_valid
from shop.connection import free_connection
from shop.models import Shop, ShopEvent
from tickets.handover import deactivate
from tickets.notices import mail_leaves

log = logging.getLogger(__name__)
HERE = "/setup/people/"
NO_MAIL = "No mail leaves this instance, so pass it on yourself."
INVITATION = """{by} has added you to the support console of {shop}.

Choose your password here, within three days:

{link}

Then sign in as {email}.
"""


class PersonForm(forms.Form):
    email = forms.EmailField(label="E-mail", max_length=254)
    name = forms.CharField(max_length=100, required=False)
    role = forms.ChoiceField(choices=Role.choices)


def listing(request: Request, invitation: dict[str, str] | None = None) -> HttpResponse:
    context = {
        "people": User.objects.order_by("-is_active", "email"),
        "roles": Role.choices,
        "form": PersonForm(),
        "invitation": invitation,
        "mail_leaves": mail_leaves(),
        "record": ShopEvent.objects.filter(kind__startswith="user.").order_by("-pk")[:20],
    }
    return render(request, "setup/people.html", context)


def invite(request: Request, user: User) -> HttpResponse:
    """Mails a password-reset link, or shows it when mail cannot leave."""
    # An admin who held such a link to an account in use could approve refunds in its name.
    if user.last_login or user.has_usable_password() or not user.is_active:
        raise Refused("Only someone new can be invited. Others reset their password at sign-in.")
    link, why = staffing.password_link(user), NO_MAIL
    if mail_leaves():
        text = INVITATION.format(by=request.user, shop=Shop.current(), link=link, email=user.email)
        free_connection()
        try:
            send_mail("Your invitation to Answerable", text, None, [user.email])
        except Exception:  # Each mail back end has errors of its own.
            log.exception("An invitation could not be sent.")
            why = "The invitation could not be mailed, so pass it on yourself."
        else:
            return done(request, f"Invited {user.email}.", to=HERE)
    return listing(request, {"email": user.email, "link": link, "why": why})


def reset(request: Request, user: User) -> HttpResponse:
    """Only where a person cannot have the link mailed to themselves."""
    if mail_leaves() or not user.is_active:
        raise Refused("An active person resets their own password, from the sign-in page.")
    link = staffing.reset_link(user, actor=request.user.email)
    return listing(request, {"email": user.email, "link": link, "why": NO_MAIL})


@page(can="administer", methods=["GET", "POST"])
def people(request: Request) -> HttpResponse:
    if request.method != "POST":
        return listing(request)
    form = PersonForm(request.POST)
    require_valid(form)
    return invite(request, staffing.add_person(**form.cleaned_data, by=request.user))


@page(can="administer", methods=["POST"])
def act_on(request: Request, pk: int, action: str) -> HttpResponse:
    user, moved = get_object_or_404(User, pk=pk), 0
    match action:
        case "invite":
            return invite(request, user)
        case "reset":
            return reset(request, user)
        case "role":
            moved = staffing.change_role(user, request.POST.get("role", ""), by=request.user)
            said = f"{user} is now {request.POST['role']}."
        case "deactivate":
            moved = deactivate(user, by=request.user)
            said = f"{user} is deactivated."
        case "reactivate":
            staffing.reactivate(user, by=request.user)
            said = f"{user} can sign in again."
        case _:
            raise Http404
    handed_on = f" {moved} ticket{pluralize(moved)} went to a colleague or the queue."
    return done(request, said + handed_on * bool(moved), to=HERE)


urlpatterns = [
    path("setup/people/", people, name="setup-people"),
    path("setup/people/<int:pk>/<slug:action>/", act_on, name="setup-person"),
]
