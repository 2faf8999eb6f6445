from decimal import Decimal

import pgtrigger
from django.conf import settings
from django.db import models
from django.utils import timezone

from shop.prepared import prepared


def append_only() -> pgtrigger.Trigger:
    """Rule 12."""
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)


class Mode(models.TextChoices):
    """From the strictest to the freest."""

    PAUSED = "paused"
    DRAFT = "draft"
    LIVE = "live"


STRICTEST_FIRST = Mode.values


def default_ceilings() -> dict[str, str]:
    return {"USD": "150"}


class Shop(models.Model):
    """What admins and supervisors set in the console. There is one row."""

    name = models.CharField(max_length=100, default="Customer support")
    mode = models.CharField(max_length=10, choices=Mode)
    agent_modes = models.JSONField(default=dict, blank=True)
    roster = models.CharField(max_length=40, default="split")
    ceilings = models.JSONField(default=default_ceilings, blank=True)
    reset_url = models.URLField(blank=True)
    return_instructions = models.TextField(blank=True)
    templates = models.JSONField(default=dict, blank=True)
    first_reply_hours = models.PositiveIntegerField(default=8)
    resolution_hours = models.PositiveIntegerField(default=72)
    is_demo = models.BooleanField(default=False)
    # Set by a restore. No mail or money leaves until a supervisor clears it.
    restored_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = (models.CheckConstraint(condition=models.Q(id=1), name="one_shop"),)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def current(cls) -> "Shop":
        if shop := the_shop.first():
            return shop
        return cls.objects.get_or_create(pk=1, defaults={"mode": settings.MODE})[0]

    def mode_of(self, agent: str) -> str:
        """The stricter of the shop's switch and the agent's own."""
        own = self.agent_modes.get(agent, Mode.LIVE)
        return str(min(self.mode, own, key=STRICTEST_FIRST.index))

    def ceiling(self, currency: str) -> Decimal | None:
        return Decimal(self.ceilings[currency]) if currency in self.ceilings else None


@prepared
def the_shop() -> "models.QuerySet[Shop]":
    return Shop.objects.filter(pk=1)


class ShopEvent(models.Model):
    """The record of changes that belong to no one ticket."""

    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=40)
    actor = models.CharField(max_length=254)
    text = models.TextField()
    data = models.JSONField(default=dict)

    class Meta:
        triggers = (append_only(),)

    def __str__(self) -> str:
        return self.text


class Service(models.Model):
    """The last known health of something we depend on: worker, model, mailbox, payments."""

    name = models.CharField(max_length=40, primary_key=True)
    last_ok = models.DateTimeField(null=True)
    down_since = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name
