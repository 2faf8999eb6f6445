"""Who has which card open. This is a courtesy: a decision is guarded by its version."""

from collections import defaultdict

from django.core.cache import cache
from django.db.models import QuerySet

from accounts.models import User
from shop.prepared import prepared

LOOK_SECONDS = 12  # An open card renews this on every poll.
RESERVE_SECONDS = 2
SKIP_SECONDS = 15 * 60
MOST_SKIPS = 200

Lookers = dict[int, list[str]]  # Names, by approval.


def look_at(approval_id: int | None, user: User) -> None:
    cache.set(f"looking:{user.pk}", approval_id, LOOK_SECONDS)


@prepared
def everyone() -> QuerySet[User]:
    return User.objects.filter(is_active=True).only("name", "email").order_by("pk")


def others_looking(user: User) -> Lookers:
    names = {f"looking:{other.pk}": str(other) for other in everyone() if other.pk != user.pk}
    lookers = defaultdict(list)
    for key, approval_id in cache.get_many(names).items():
        if approval_id:
            lookers[approval_id].append(names[key])
    return dict(lookers)


def reserve(approval_id: int, user: User) -> bool:
    """Settles which of two people who press Next together gets the card."""
    return bool(cache.get_or_set(f"served:{approval_id}", user.pk, RESERVE_SECONDS) == user.pk)


def skipped_by(user: User) -> list[int]:
    """The longest ago first."""
    return list(cache.get(f"skipped:{user.pk}", []))


def skip(approval_id: int, user: User) -> None:
    skipped = [*(pk for pk in skipped_by(user) if pk != approval_id), approval_id]
    cache.set(f"skipped:{user.pk}", skipped[-MOST_SKIPS:], SKIP_SECONDS)
