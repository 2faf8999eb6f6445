from django.db import models
from django.db.models import Q
from django.utils import timezone

from tickets.models.messages import Message
from tickets.models.tickets import Ticket


class Mail(models.Model):
    """One e-mail that came in or went out, and what became of it."""

    class Kind(models.TextChoices):
        REQUEST = "request"
        REPLY = "reply"
        AUTOMATIC = "automatic"
        BOUNCE = "bounce"
        UNREADABLE = "unreadable"  # Set aside until a person has looked.
        DISMISSED = "dismissed"
        SENT = "sent"

    key = models.CharField(max_length=64, unique=True)  # The same for every copy of a mail.
    kind = models.CharField(max_length=10, choices=Kind)
    address = models.CharField(max_length=254, blank=True)  # The other party's.
    subject = models.TextField(blank=True)
    # Incoming: its Message-ID. Sent: the provider's id, if it gave one.
    header_id = models.CharField(max_length=255, blank=True)
    references = models.JSONField(default=list)
    raw = models.FileField(upload_to="mail/%Y/%m/", blank=True)
    why = models.TextField(blank=True)  # Why it opened no ticket.
    ticket = models.ForeignKey(Ticket, models.PROTECT, null=True, related_name="mails")
    message = models.OneToOneField(Message, models.PROTECT, null=True, related_name="mail")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = (
            models.Index(fields=["address", "at"], name="mail_of_address"),
            models.Index(fields=["header_id"], condition=~Q(header_id=""), name="mail_by_id"),
            models.Index(fields=["kind", "id"], condition=Q(message=None), name="mail_unanswered"),
            models.Index(
                fields=["id"],
                condition=Q(message=None, kind__in=["automatic", "bounce"]),
                name="mail_from_machines",
            ),
        )

    def __str__(self) -> str:
        return f"mail {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/mail/{self.pk}/"


class Mailbox(models.Model):
    """How far an IMAP folder has been read."""

    name = models.CharField(max_length=600, unique=True)
    connected_at = models.DateTimeField(default=timezone.now)
    left_alone = models.PositiveIntegerField()  # Messages that were there before.
    uid_validity = models.BigIntegerField()
    last_uid = models.BigIntegerField()
    # After the server renumbers the folder, mail up to this UID is being read a second time.
    reread_until = models.BigIntegerField(default=0)
    caught_up_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name
