from typing import Any

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from accounts.models import User
from shop.models import Order, append_only, money_field
from tickets.models import Message, Subtask, Ticket


def reason_from(causes: dict[str, Any]) -> str:
    return " ".join(dict.fromkeys(cause["why"] for cause in causes.values()))


class Flag(models.Model):
    """A reason to look at a ticket again. It points at the buyer's words and holds none."""

    class Kind(models.TextChoices):
        CLOSED_TWICE = "closed_twice", "Closed twice"
        REPEAT_CONTACT = "repeat_contact", "Repeat contact"
        UNPAID_ASK = "unpaid_ask", "Unpaid ask"
        REFUSED_CLOSE = "refused_close", "Refused close"
        MISMATCH = "mismatch", "Mismatch"
        OVERRIDE = "override", "Override"
        LATE_FAILURE = "late_failure", "Late failure"
        SAMPLE = "sample", "Sample"

    class State(models.TextChoices):
        OPEN = "open", "To review"
        FOLLOWING = "following", "Being put right"
        DONE = "done", "Done"

    class Outcome(models.TextChoices):
        PAID = "paid"
        DECLINED = "declined"
        HANDLED = "handled"  # The missing ask was not about money.
        NOT_OWED = "not_owed", "No longer owed"

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="flags", db_index=False)
    imported = models.BooleanField(default=False)  # As its ticket, so that lists need no join.
    kind = models.CharField(max_length=20, choices=Kind)
    # Each cause, such as "dropped:12", with a sentence and the subtask that it marks.
    causes = models.JSONField(default=dict)
    raised_at = models.DateTimeField(default=timezone.now)

    amount = money_field(null=True)
    currency = models.CharField(max_length=3, blank=True)
    earlier = models.ForeignKey(Ticket, models.PROTECT, null=True, related_name="+", db_index=False)

    # An unpaid ask: its order, what had not gone back on it, and where the buyer asked.
    order = models.ForeignKey(Order, models.PROTECT, null=True, related_name="+", db_index=False)
    kept = money_field(null=True)
    intent = models.CharField(max_length=40, blank=True)
    message = models.ForeignKey(
        Message, models.PROTECT, null=True, related_name="+", db_index=False
    )
    start = models.PositiveIntegerField(default=0)
    end = models.PositiveIntegerField(default=0)

    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    verdict = models.CharField(max_length=20, blank=True)  # The latest, for lists.
    follows = models.ForeignKey(
        Subtask, models.PROTECT, null=True, related_name="+", db_index=False
    )
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["ticket", "kind", "order"], nulls_distinct=False, name="flagged_once"
            ),
        )
        indexes = (
            models.Index(
                "state",
                F("amount").desc(nulls_last=True),
                F("id").desc(),
                include=["kind", "imported"],
                name="flags_by_money",
            ),
            models.Index(
                F("amount").desc(nulls_last=True),
                F("id").desc(),
                include=["kind", "imported"],
                name="all_flags_by_money",
            ),
            models.Index(fields=["state", "kind", "imported"], name="flags_by_state"),
            models.Index(fields=["kind", "id"], name="flags_by_kind"),
            models.Index(
                fields=["order", "currency"],
                include=["amount", "state", "imported"],
                condition=Q(kind="unpaid_ask", outcome=""),
                name="still_owed",
            ),
        )

    def __str__(self) -> str:
        return self.get_kind_display()

    def get_absolute_url(self) -> str:
        return f"/review/{self.pk}/"

    @property
    def reason(self) -> str:
        return reason_from(self.causes)

    @property
    def verdict_label(self) -> str:
        return Verdict.Choice(self.verdict).label if self.verdict else ""


class Verdict(models.Model):
    """What a reviewer made of a flag. A change of mind is a new verdict."""

    class Choice(models.TextChoices):
        DROPPED_ASK = "dropped_ask", "Dropped ask"
        WRONG_ROUTE = "wrong_route", "Wrong route"
        WRONG_ORDER = "wrong_order", "Wrong order"
        FALSE_CLAIM = "false_claim", "False claim"
        POLICY_ERROR = "policy_error", "Policy error"
        NEW_ISSUE = "new_issue", "New issue"
        FINE = "fine", "Fine"

    flag = models.ForeignKey(Flag, models.PROTECT, related_name="verdicts")
    by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    choice = models.CharField(max_length=20, choices=Choice)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ("id",)
        triggers = (append_only(),)

    def __str__(self) -> str:
        return self.get_choice_display()


class SweepMark(models.Model):
    """How far the sweep has read the events. There is one row."""

    read_to = models.BigIntegerField(default=0)
    # Ids are drawn before they commit, so a little later the sweep reads them a second time.
    reread_to = models.BigIntegerField(default=0)
    reread_next = models.BigIntegerField(default=0)
    reread_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"swept to event {self.read_to}"
