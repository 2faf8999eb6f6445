import json
from functools import cached_property
from typing import Any

import pgtrigger
from django.db import models
from django.utils import timezone

from agents.models.runs import Run
from shop.models import append_only
from shop.rows import Row


class Prompt(models.Model):
    """All of a request but its messages. A run names one, so a deploy cannot change it midway."""

    version = models.CharField(max_length=64, primary_key=True)  # A hash of `request`.
    # JSON as text, here and below: jsonb reorders keys, and the model must see the same again.
    request = models.TextField()

    class Meta:
        triggers = (append_only(),)

    def __str__(self) -> str:
        return self.version

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.request))

    @property
    def model(self) -> str:
        return str(self.parameters["model"])


class DailySpend(models.Model):
    """Kept by a trigger on Turn, so that checking the cap reads one row."""

    day = models.DateField(primary_key=True)  # In UTC.
    dollars = models.DecimalField(max_digits=14, decimal_places=6)

    def __str__(self) -> str:
        return f"${self.dollars} on {self.day}"


class Turn(Row):
    """One call to a model, whether it was answered or not."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="turns")
    follows = models.BigIntegerField(null=True)  # The turn before it in the conversation.
    at = models.DateTimeField(default=timezone.now)
    sent = models.TextField(blank=True)  # The content that this call added. Blank on a retry.
    received = models.TextField(blank=True)
    stop_reason = models.CharField(max_length=40, blank=True)  # Blank if the call failed.
    problem = models.TextField(blank=True)  # Why the answer is not part of the conversation.

    input_tokens = models.PositiveIntegerField(default=0)  # Including the next two.
    cached_tokens = models.PositiveIntegerField(default=0)  # Read from the cache.
    cache_write_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cost = models.DecimalField(max_digits=12, decimal_places=6, default=0)  # US dollars.
    latency_ms = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ("id",)
        triggers = (
            append_only(),
            pgtrigger.Trigger(
                name="add_to_daily_spend",
                when=pgtrigger.After,
                operation=pgtrigger.Insert,
                func="""
                    INSERT INTO agents_dailyspend AS so_far (day, dollars)
                    VALUES ((NEW.at AT TIME ZONE 'UTC')::date, NEW.cost)
                    ON CONFLICT (day) DO UPDATE SET dollars = so_far.dollars + NEW.cost;
                    RETURN NULL;
                """,
            ),
        )

    def __str__(self) -> str:
        return f"turn {self.pk} of run {self.run_id}"

    @property
    def blocks(self) -> list[dict[str, Any]]:
        return list(json.loads(self.received or "[]"))

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def tool_uses(self) -> list[dict[str, Any]]:
        return [block for block in self.blocks if block["type"] == "tool_use"]
