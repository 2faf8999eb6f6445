from django.db import models
from django.utils import timezone

from shop.rows import Row
from tickets.models import Subtask, Ticket


class Stop(models.TextChoices):
    """Why a run ended."""

    READ = "read", "Read the message"
    ANSWERED = "answered", "Answered"
    DECLINED = "declined", "Declined under a clause"
    ASKED = "asked", "Asked the buyer"
    PROPOSED = "proposed", "Made a proposal"
    ACTED = "acted", "Acted and now waits"
    FINDING = "finding", "Returned a finding"
    CRITIQUED = "critiqued", "Checked a proposal"
    HANDOFF = "handoff", "Handed off"
    ESCALATED = "escalated", "Asked for a person"
    CANNOT = "cannot", "Could not do it"
    OUT_OF_TURNS = "out_of_turns", "Ran out of turns"
    OUT_OF_MONEY = "out_of_money", "Spent the ticket's budget"
    OUT_OF_TIME = "out_of_time", "Ran out of time"
    SUPERSEDED = "superseded", "The ticket changed meanwhile"
    TAKEN_OVER = "taken_over", "Someone else took the ticket"
    ENGINE_DOWN = "engine_down", "The model could not be reached"
    ERROR = "error", "Failed"


BROKE_OFF = (Stop.OUT_OF_TURNS, Stop.OUT_OF_MONEY, Stop.OUT_OF_TIME, Stop.ENGINE_DOWN, Stop.ERROR)


class Run(Row):
    """One agent's go at one subtask, one reading of a message, or one critique."""

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="runs")
    subtask = models.ForeignKey(
        Subtask, models.PROTECT, null=True, related_name="runs", db_index=False
    )
    # Set on a consult.
    parent = models.ForeignKey("self", models.PROTECT, null=True, db_index=False)
    agent = models.CharField(max_length=40)
    engine = models.CharField(max_length=40)
    model = models.CharField(max_length=100, blank=True)
    prompt_version = models.CharField(max_length=64, blank=True)
    # How many messages the buyer had sent when it began. It cannot resume past a new one.
    buyer_messages = models.PositiveIntegerField(default=0)
    stop = models.CharField(max_length=20, choices=Stop, blank=True)  # Blank while running.
    detail = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("id",)
        indexes = (
            models.Index(
                fields=["ticket"], condition=models.Q(stop__in=BROKE_OFF), name="broken_runs"
            ),
        )

    def __str__(self) -> str:
        return f"run {self.pk} of {self.agent}"


class Label(models.Model):
    """What a person said a piece of buyer text asks for. The router learns from these."""

    ticket = models.ForeignKey(Ticket, models.PROTECT, null=True, related_name="labels")
    text = models.TextField()
    intents = models.JSONField()  # ["context"] if it asks for nothing.
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return ", ".join(self.intents)
