import secrets
from datetime import timedelta

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import User
from shop.rows import Row

TRIAGE = "triage"


def new_token() -> str:
    # Hex survives mail systems that change an address's case.
    return secrets.token_hex(16)


class Ticket(Row):
    """Written only inside `tickets.changes.changing`."""

    class State(models.TextChoices):
        OPEN = "open"  # Its owner has something to do.
        WAITING = "waiting"
        CLOSED = "closed"

    class Channel(models.TextChoices):
        API = "api", "API"
        MAIL = "mail"
        FORM = "form"

    external_id = models.CharField(max_length=255, blank=True)
    channel = models.CharField(max_length=10, choices=Channel, default=Channel.API)
    email = models.CharField(max_length=254, blank=True)
    subject = models.TextField(blank=True)
    request = models.TextField()
    token = models.CharField(max_length=32, default=new_token)
    imported = models.BooleanField(default=False)  # From a past helpdesk.
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, db_index=False)

    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    owner_agent = models.CharField(max_length=40, blank=True, default=TRIAGE)
    owner_person = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="tickets", db_index=False
    )
    roster = models.CharField(max_length=40, default="split")
    route = models.CharField(max_length=40, blank=True)  # The first owner that triage chose.
    gave_up = models.JSONField(default=list)  # Agents that only a person can hand it back to.
    needs_person = models.TextField(blank=True)  # Why, while nobody is available to take it.

    # What higher packages have pending here, such as "approval:12", each with a sentence
    # and its subtask. Any hold blocks closing.
    holds = models.JSONField(default=dict)
    buyer_messages = models.PositiveIntegerField(default=0)
    unread = models.PositiveIntegerField(default=0)  # Buyer messages that triage has not read.
    unaccounted = models.PositiveIntegerField(default=0)  # Messages with unaccounted text.

    chores = models.JSONField(default=list)  # For the worker, such as "critique:12".
    due_at = models.DateTimeField(null=True)
    lease = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)  # Leases taken since one ended well.
    failing_since = models.DateTimeField(null=True)
    spent = models.DecimalField(max_digits=12, decimal_places=6, default=0)  # US dollars.

    version = models.PositiveIntegerField(default=1)  # Rises with every visible change.
    waiting_on = models.CharField(max_length=10, blank=True)
    waiting_since = models.DateTimeField(default=timezone.now)
    buyer_wait = models.DurationField(default=timedelta)  # Finished waits on the buyer.
    close_count = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    first_reply_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(owner_agent="") ^ Q(owner_person=None), name="one_owner"
            ),
            models.CheckConstraint(
                condition=~Q(state="closed") | Q(holds={}), name="nothing_pending_when_closed"
            ),
            models.UniqueConstraint(
                fields=["external_id", "imported"],
                condition=~Q(external_id=""),
                name="one_ticket_per_external_id",
            ),
        )
        indexes = (
            models.Index(fields=["email"], name="tickets_of_buyer"),
            models.Index(fields=["token"], name="ticket_by_link"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_tickets"),
            models.Index(
                fields=["owner_person", "id"], condition=~Q(state="closed"), name="tickets_in_hand"
            ),
            # All that the board counts and the list filters by, so neither reads the table.
            models.Index(
                fields=["id"],
                include=[
                    *("state", "owner_agent", "owner_person", "waiting_on", "waiting_since"),
                    *("created_at", "first_reply_at", "buyer_wait"),
                ],
                condition=~Q(state="closed"),
                name="unclosed_tickets",
            ),
            models.Index(fields=["id"], condition=~Q(needs_person=""), name="wanting_a_person"),
            models.Index(fields=["owner_agent", "id"], name="tickets_of_agent"),
            models.Index(
                fields=["owner_person", "id"],
                condition=Q(owner_person__isnull=False),
                name="tickets_of_person",
            ),
            models.Index(
                fields=["merged_into"], condition=Q(merged_into__isnull=False), name="duplicates"
            ),
        )
        triggers = (
            pgtrigger.Protect(
                name="original_is_kept",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    "OLD.request <> NEW.request OR OLD.subject <> NEW.subject"
                    " OR OLD.email <> NEW.email"
                ),
            ),
            pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
        )

    def __str__(self) -> str:
        return f"ticket {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/tickets/{self.pk}/"

    def with_duplicates(self) -> "models.QuerySet[Ticket]":
        """This ticket and those merged into it, which keep their own events and flags."""
        return Ticket.objects.filter(Q(pk=self.pk) | Q(merged_into=self))

    @property
    def owner(self) -> str:
        """An agent's name or a person's e-mail."""
        return self.owner_person.email if self.owner_person else self.owner_agent

    @property
    def is_closed(self) -> bool:
        return self.state == self.State.CLOSED

    @property
    def with_agent(self) -> bool:
        """Whether an agent may act on it."""
        return bool(self.owner_agent) and not self.needs_person and not self.is_closed
