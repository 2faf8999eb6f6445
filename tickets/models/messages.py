import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models
from django.db.models import F, Func, Q
from django.utils import timezone

from shop.rows import Row
from tickets.models.subtasks import Subtask
from tickets.models.tickets import Ticket

# What `tickets.search` looks in. Without the separators, "88421" finds "SU-88421". The cut
# keeps a message of any length under PostgreSQL's limit for a vector.
SEPARATORS = "-#/"
WORDS = Func(
    "subject",
    "text",
    arg_joiner=" || ' ' || ",
    template=(
        f"to_tsvector('english', translate(left(%(expressions)s, 50000), '{SEPARATORS}', '   '))"
    ),
    output_field=SearchVectorField(),
)
BLOCK_SIZE = 512
BLOCK = Func(
    F("ticket"),
    template=f"ARRAY[%(expressions)s / {BLOCK_SIZE}]",
    output_field=ArrayField(models.BigIntegerField()),
)


class Message(Row):
    class Direction(models.TextChoices):
        IN = "in"
        OUT = "out"
        NOTE = "note"

    class Party(models.TextChoices):
        BUYER = "buyer"
        SELLER = "seller"

    class State(models.TextChoices):
        UNREAD = "unread"
        READ = "read"
        DRAFT = "draft"
        QUEUED = "queued"
        SENDING = "sending"
        SENT = "sent"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="messages", db_index=False)
    direction = models.CharField(max_length=4, choices=Direction)
    party = models.CharField(max_length=6, choices=Party, default=Party.BUYER)
    state = models.CharField(max_length=10, choices=State)
    author = models.CharField(max_length=254, blank=True)
    subject = models.TextField(blank=True)  # Only on a ticket's first message.
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    # Incoming.
    unaccounted = models.JSONField(default=list)  # [start, end] spans of `words`.
    authenticated = models.BooleanField(null=True)  # None: the channel cannot tell.

    # Outgoing.
    to = models.CharField(max_length=254, blank=True)
    by_agent = models.BooleanField(default=False)
    subtask = models.ForeignKey(
        Subtask, models.PROTECT, null=True, related_name="messages", db_index=False
    )
    # What becomes of the subtask once this has left: "told", a wait, or nothing.
    then = models.CharField(max_length=10, blank=True)
    clauses = models.JSONField(default=list)  # Ids of the clauses it cites.
    due_at = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        ordering = ("id",)
        indexes = (
            # With the id, or a long ticket's first message is sought by walking every message.
            models.Index(fields=["ticket", "id"], name="messages_of_ticket"),
            models.Index(
                fields=["due_at"], condition=Q(state__in=["queued", "sending"]), name="outbox"
            ),
            models.Index(fields=["id"], condition=Q(state="failed"), name="failed_messages"),
            GinIndex(
                WORDS,
                BLOCK,
                condition=Q(by_agent=False),
                gin_pending_list_limit=128,  # In kB. Every search reads all of that list.
                name="message_words",
            ),
        )
        triggers = (
            pgtrigger.Protect(
                name="words_are_kept",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    "OLD.state <> 'draft' AND (OLD.text, OLD.subject) <> (NEW.text, NEW.subject)"
                ),
            ),
            pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
        )

    def __str__(self) -> str:
        return f"message {self.pk}"

    @property
    def words(self) -> str:
        """All that the buyer wrote, since an ask can sit in the subject line."""
        return f"{self.subject}\n\n{self.text}" if self.subject else self.text

    @property
    def seen_by_buyer(self) -> bool:
        if self.party != self.Party.BUYER:
            return False
        return self.direction == self.Direction.IN or self.state == self.State.SENT


class Attachment(models.Model):
    message = models.ForeignKey(Message, models.PROTECT, related_name="attachments")
    file = models.FileField(upload_to="attachments/%Y/%m/")
    name = models.CharField(max_length=255)
    # An image type only if the bytes really are that image.
    content_type = models.CharField(max_length=100)
    size = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/attachments/{self.pk}/"

    @property
    def is_photo(self) -> bool:
        return self.content_type.startswith("image/")
