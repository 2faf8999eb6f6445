"""Work outside the queue that waits for a person."""

from django.db.models import Q, QuerySet

from accounts.models import User
from approvals.models import Payout, Replacement
from shop.payments import MANUAL
from tickets.models import Return, Subtask, Ticket


def tickets_of(user: User) -> QuerySet[Ticket]:
    return Ticket.objects.filter(owner_person=user).exclude(state=Ticket.State.CLOSED)


def refunds_for_people() -> QuerySet[Payout]:
    """To pay by hand, or to check because the outcome is unknown."""
    by_hand = Q(backend=MANUAL, state__in=[Payout.State.HELD, Payout.State.SENDING])
    return Payout.objects.filter(by_hand | Q(state=Payout.State.UNKNOWN))


def goods_awaited() -> QuerySet[Return]:
    return Return.objects.filter(received_at=None, subtask__state__in=Subtask.UNFINISHED)


def replacements_to_dispatch() -> QuerySet[Replacement]:
    return Replacement.objects.filter(state=Replacement.State.ACCEPTED)
