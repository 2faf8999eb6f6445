"""Flags raised in the very transaction that records their cause. An ordinary close costs none."""

from typing import Any

from django.db.models import QuerySet

from approvals.models import Approval, Payout
from audit.debts import account_of
from audit.findings import Finding, raise_flags
from audit.history.past import HISTORY
from audit.models import Flag
from tickets.changes import Change, on
from tickets.models import TRIAGE, Event, Evidence, Subtask, Ticket, ToolTouch
from tickets.ownership import to_person
from tickets.subtasks import is_about_money

Kind = Flag.Kind
REOPENED_ON_REVIEW = "review.reopened"
FROM_REVIEW = "from_review"  # In the facts of a subtask that a reviewer added.


def flag(change: Change, kind: str, cause: str, why: str, **fields: Any) -> None:
    raise_flags([Finding(change.ticket.pk, kind, cause, why, **fields)])


def flags_of(ticket: Ticket) -> QuerySet[Flag]:
    return Flag.objects.filter(ticket__in=ticket.with_duplicates())


@on("closed")
def flag_close(change: Change, event: Event) -> None:
    count = change.ticket.close_count
    if count > 1 and not (follows_review(change) or may_be_thanks(change)):
        why = "It was closed, reopened and closed again."
        flag(change, Kind.CLOSED_TWICE, f"close:{count}", why)
    if event.data.get("over_unaccounted"):
        why = f"{event.actor} closed it over text that was not accounted for."
        flag(change, Kind.OVERRIDE, f"unaccounted:{count}", why)


def follows_review(change: Change) -> bool:
    """The close that ends a reviewer's own reopening is no news to reviewers."""
    marks = change.ticket.events.filter(kind__in=["closed", REOPENED_ON_REVIEW])
    return marks.values_list("kind", flat=True).last() == REOPENED_ON_REVIEW


def may_be_thanks(change: Change) -> bool:
    """A message reopened it and brought no ask. The sweep reads it, which is too slow for here."""
    last = change.ticket.events.filter(kind="reopened").last()
    if not last or last.actor != TRIAGE:
        return False
    closed = change.ticket.events.filter(kind="closed", pk__lt=last.pk).last()
    return bool(closed and all(subtask.created_at <= closed.at for subtask in change.subtasks))


@on("reopened")
def leave_history(change: Change, event: Event) -> None:
    """No agent ever worked on a past ticket, so it comes back to life with a person."""
    if change.ticket.owner_agent == HISTORY:
        to_person(change, "A ticket from the past helpdesk was reopened.", actor=event.actor)


@on("subtask.dropped")
def flag_drop(change: Change, event: Event) -> None:
    subtask = change.subtask(event.data["subtask"])
    order = subtask.order
    flag(
        change,
        Kind.OVERRIDE,
        f"dropped:{subtask.pk}",
        f"{event.actor} dropped {subtask}.",
        subtask_id=subtask.pk,
        amount=account_of(order).owed([subtask.intent]) if order else None,
        currency=order.currency if order else "",
    )


@on("approval.approved")
def flag_own_approval(change: Change, event: Event) -> None:
    kind = event.data["approval_kind"]
    if event.data["own"] and kind in (Approval.Kind.REFUND, Approval.Kind.REPLACEMENT):
        approval = Approval.objects.select_related("claim__order").get(pk=event.data["approval"])
        assert approval.claim is not None
        flag(
            change,
            Kind.OVERRIDE,
            f"own:{approval.pk}",
            f"{event.actor} approved their own {kind}.",
            subtask_id=approval.subtask_id,
            amount=approval.claim.amount,
            currency=approval.claim.order.currency,
        )


@on("message.failed")
def flag_late_bounce(change: Change, event: Event) -> None:
    if event.data.get("after_close"):
        why = "A reply bounced after the close."
        flag(change, Kind.LATE_FAILURE, f"message:{event.data['message']}", why)


@on("payout.failed")
def flag_late_refund_failure(change: Change, event: Event) -> None:
    payout = Payout.objects.select_related("approval").get(pk=event.data["payout"])
    subtask_id = payout.approval.subtask_id
    followers = flags_of(change.ticket).filter(follows=subtask_id)
    followers.update(state=Flag.State.FOLLOWING, outcome="")
    if event.data.get("after_close"):
        flag(
            change,
            Kind.LATE_FAILURE,
            f"payout:{payout.pk}",
            "A refund failed after the close.",
            subtask_id=subtask_id,
            amount=payout.amount,
            currency=payout.currency,
        )


@on("close.refused")
def flag_refused_close(change: Change, event: Event) -> None:
    subtask_id = event.data.get("subtask")
    why = f"The {event.actor} agent said it was done while an ask had no proof."
    flag(change, Kind.REFUSED_CLOSE, f"done:{subtask_id}", why, subtask_id=subtask_id)


@on("reply.refused")
def flag_untrue_reply(change: Change, event: Event) -> None:
    subtask_id = event.data.get("subtask")
    why = "An agent's reply claimed what the record does not bear out, and was stopped."
    flag(change, Kind.MISMATCH, f"reply:{subtask_id}", why, subtask_id=subtask_id)


def agent_writes(change: Change) -> list[ToolTouch]:
    saved = change.ticket.touches.filter(read_only=False, ok=True)
    return [*saved, *(touch for touch in change.touches if touch.ok and not touch.read_only)]


def flag_write(change: Change, touch: ToolTouch, then: str) -> None:
    why = f"The {touch.agent} agent ran {touch.tool}, and {then}."
    cause = f"corrected:{touch.subtask_id}:{touch.tool}"
    flag(change, Kind.MISMATCH, cause, why, subtask_id=touch.subtask_id)


@on("subtask.corrected")
def flag_write_before_correction(change: Change, event: Event) -> None:
    for touch in agent_writes(change):
        if touch.subtask_id == event.data["subtask"]:
            flag_write(change, touch, "a person then corrected the ask")


@on("owner.changed")
def flag_write_on_wrong_route(change: Change, event: Event) -> None:
    """Passing on a ticket whose own asks are finished, or asking for a person, corrects nothing."""
    if event.data["how"] not in ("handoff", "reassignment") or not change.ticket.owner_agent:
        return
    unfinished = {subtask.pk for subtask in change.subtasks if subtask.unfinished}
    for touch in agent_writes(change):
        writer = touch.consulted_by or touch.agent
        if touch.subtask_id in unfinished and writer != change.ticket.owner_agent:
            flag_write(change, touch, f"the ask then went to the {change.ticket.owner} agent")


@on("subtask.done", "subtask.dropped", "subtask.lapsed")
def finish_following(change: Change, event: Event) -> None:
    subtask = change.subtask(event.data["subtask"])
    if subtask.facts.get(FROM_REVIEW):
        followers = flags_of(change.ticket).filter(follows=subtask, outcome="")
        followers.update(state=Flag.State.DONE, outcome=outcome_of(subtask))


def outcome_of(subtask: Subtask) -> str:
    if subtask.evidence in (Evidence.PAYOUT, Evidence.DISPATCH, Evidence.REFUND_RECORD):
        return Flag.Outcome.PAID
    if not is_about_money(subtask.intent):
        return Flag.Outcome.HANDLED
    # Signed off after a refund that was made in the shop's own system.
    account = account_of(subtask.order) if subtask.order else None
    was_owed = flags_of(subtask.ticket).filter(follows=subtask, kind=Kind.UNPAID_ASK).exists()
    if account and was_owed and account.balance.committed and not account.debts():
        return Flag.Outcome.PAID
    return Flag.Outcome.DECLINED
