from django.db import models
from django.utils import timezone


class HistoryUpload(models.Model):
    """A past helpdesk's export on its way in, or with no file, a new audit of all history."""

    class State(models.TextChoices):
        QUEUED = "queued", "Waiting for a worker"
        RUNNING = "running"
        MAPPING = "mapping", "Needs your help"
        DONE = "done"
        REFUSED = "refused"

    file = models.FileField(upload_to="history/", blank=True)  # Deleted once it is in.
    name = models.CharField(max_length=255)
    by = models.CharField(max_length=254)
    options = models.JSONField(default=dict)  # The fields of audit.history.past.Options.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    stage = models.CharField(max_length=40, blank=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    problem = models.TextField(blank=True)
    question = models.JSONField(default=dict)  # The headings and kinds to be mapped.
    report = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/review/history/{self.pk}/"

    @property
    def busy(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)
