from django.db import models
from django.utils import timezone

from shop.models import append_only
from shop.rows import Row
from tickets.models.tickets import Ticket


class Event(Row):
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=40)
    actor = models.CharField(max_length=254)  # An agent, a person's e-mail, or "system".
    text = models.TextField()  # One sentence for the ticket's story.
    data = models.JSONField(default=dict)

    class Meta:
        ordering = ("id",)
        triggers = (append_only(),)

    def __str__(self) -> str:
        return self.text


class ToolTouch(Row):
    """One tool call, whether it worked or was refused."""

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="touches")
    subtask_id = models.BigIntegerField(null=True)
    run_id = models.BigIntegerField(null=True)
    at = models.DateTimeField(default=timezone.now)
    agent = models.CharField(max_length=40)
    consulted_by = models.CharField(max_length=40, blank=True)
    tool = models.CharField(max_length=100)
    read_only = models.BooleanField()
    arguments = models.JSONField()
    ok = models.BooleanField()
    result = models.JSONField()
    touched = models.TextField(blank=True)  # Such as "order SU-88421".
    duration_ms = models.PositiveIntegerField()

    class Meta:
        ordering = ("id",)
        triggers = (append_only(),)

    def __str__(self) -> str:
        return f"{self.agent} called {self.tool}"
