"""What a year of tickets leaves besides: flags, verdicts, mails, webhook calls and tallies."""

from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction

from accounts.models import User
from audit.models import Flag, TicketTally, Verdict
from tickets.models import Endpoint, Mail, Notice
from tickets.webhooks import EVENTS

RAW = b"From: postmaster@example.com\nSubject: Not delivered\n\n" + b"It did not arrive.\n" * 200


def fill(model: Any, source: str, **columns: str) -> None:
    """One row for each of `source`. Columns that are not given in SQL take their defaults."""
    others = [f for f in model._meta.concrete_fields if f.column not in (*columns, "id")]
    defaults = [field.get_db_prep_save(field.get_default(), connection) for field in others]
    names = ", ".join(f'"{name}"' for name in (*columns, *(field.column for field in others)))
    values = ", ".join([*columns.values(), *["%s"] * len(others)])
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({names}) SELECT {values} FROM {source}", defaults
        )


def add_flags() -> None:
    """One closed ticket in twenty is flagged, and half of those flags still wait for a verdict."""
    closed = "tickets_ticket t JOIN tickets_subtask s ON s.ticket_id = t.id AND t.state = 'closed'"
    each = {
        "ticket_id": "t.id",
        "raised_at": "t.closed_at",
        "state": "CASE WHEN mod(t.id / 101, 2) = 0 THEN 'open' ELSE 'done' END",
        "causes": """'{"billing": {"why": "It may have gone wrong.", "subtask": null}}'""",
    }
    kinds = "(ARRAY['sample', 'sample', 'repeat_contact', 'closed_twice'])[mod(t.id, 101)]"
    fill(Flag, f"{closed} WHERE mod(t.id, 101) BETWEEN 1 AND 4", kind=kinds, **each)
    fill(
        Flag,
        f"{closed} JOIN shop_order o ON o.id = s.order_id WHERE mod(t.id, 101) = 0",
        kind="'unpaid_ask'",
        order_id="o.id",
        amount="5 + mod(t.id, 97)",
        currency="o.currency",
        kept="o.paid - (SELECT coalesce(sum(amount), 0) FROM shop_claim WHERE order_id = o.id)",
        outcome="CASE WHEN mod(t.id / 101, 2) = 0 THEN '' ELSE 'paid' END",
        **each,
    )
    by = str(User.objects.get(role="admin").pk)
    judged = "audit_flag WHERE state = 'done'"
    fill(Verdict, judged, flag_id="id", by_id=by, at="raised_at", choice="'fine'")


def add_mails() -> None:
    """A mail for each message, and an automatic reply or a bounce for each fifty."""
    raw = default_storage.save("mail/seed.eml", ContentFile(RAW))
    fill(
        Mail,
        "tickets_message m JOIN tickets_ticket t ON t.id = m.ticket_id ORDER BY m.id",
        key="lpad(m.id::text, 64, '0')",
        kind="CASE WHEN m.direction = 'in' THEN 'request' ELSE 'sent' END",
        address="t.email",
        header_id="'<' || m.id || '@mail.example>'",
        ticket_id="t.id",
        message_id="m.id",
        at="m.created_at",
    )
    fill(
        Mail,
        "tickets_message WHERE mod(id, 50) = 0",
        key="lpad(id::text, 64, 'f')",
        kind="CASE WHEN mod(id, 250) = 0 THEN 'bounce' ELSE 'automatic' END",
        raw=f"'{raw}'",
        at="created_at",
    )


def add_webhook_calls() -> None:
    """Three a ticket for the 30 days that they are kept, of which one in a hundred failed."""
    endpoint = Endpoint.objects.create(url="https://hooks.example/", events=list(EVENTS))
    fill(
        Notice,
        "tickets_ticket, generate_series(1, 3) WHERE created_at > now() - interval '29 days'",
        endpoint_id=str(endpoint.pk),
        ticket_id="id",
        event="'ticket.closed'",
        data="jsonb_build_object('ticket', id)",
        state="CASE WHEN mod(id, 100) = 0 THEN 'failed' ELSE 'sent' END",
        problem="CASE WHEN mod(id, 100) = 0 THEN 'It answered 500.' ELSE '' END",
        created_at="created_at",
        due_at="NULL",
    )


def add_ticket_tallies() -> None:
    """Each ticket's is that of the worked ticket that it was copied from."""
    worked = TicketTally.objects.count()
    fill(
        TicketTally,
        f"tickets_ticket t JOIN audit_tickettally w ON w.ticket_id = mod(t.id - 1, {worked}) + 1"
        f" WHERE t.id > {worked} ORDER BY t.id",
        ticket_id="t.id",
        day="t.created_at::date",
        marks="w.marks",
    )


def add_paperwork() -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # No key checks.
        for add in (add_flags, add_mails, add_webhook_calls, add_ticket_tallies):
            add()
