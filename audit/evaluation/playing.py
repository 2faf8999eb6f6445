"""The scripted buyer, seller, warehouse and approver of one case."""

import time
from collections import Counter
from datetime import datetime, timedelta
from typing import Any, cast

from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Role, User
from agents.engines import Engine
from agents.inline import work_until_idle
from agents.models import Stop
from agents.reading.types import Ask, Reading
from agents.steps import Budget
from approvals import decisions
from approvals.facts import facts_of
from approvals.models import Approval
from approvals.replacements import record_dispatch
from audit.evaluation.format import Case
from audit.evaluation.scratch import BUYER
from tickets.intake import open_ticket, receive_from_buyer, receive_from_seller
from tickets.models import Message, Subtask, Ticket, Wait
from tickets.returns import receive_goods

MAX_MOVES = 40  # Of the people, between two messages of the buyer's.


class Misreading:
    """An engine whose reading of the first message is wrong, and confident."""

    def __init__(self, engine: Engine, intent: str) -> None:
        self.engine, self.intent = engine, intent

    def __getattr__(self, name: str) -> Any:
        return getattr(self.engine, name)

    def read(self, ticket: Ticket, message: Message, budget: Budget) -> Reading:
        if ticket.buyer_messages > 1:
            return self.engine.read(ticket, message, budget)
        ask = Ask(self.intent, 0, len(message.words), message.words, 1.0)
        return Reading((ask,), (), 1.0, sure=True)


class Play:
    def __init__(self, case: Case, engine: Engine) -> None:
        self.case, self.script = case, case.script
        misread = self.script.misread
        self.engine = cast(Engine, Misreading(engine, misread)) if misread else engine
        self.approver, _ = User.objects.bulk_create(
            User(email=f"{role}@example.com", role=role) for role in (Role.SUPERVISOR, Role.STAFF)
        )
        self.ticket, _ = open_ticket(BUYER, self.script.talk[0][0], subject=self.script.subject)
        self.turn_of: dict[int | None, int] = {self.ticket.messages.get().pk: 0}
        self.answered: set[str] = set()
        self.spells: list[tuple[datetime, datetime]] = []  # When the machine was working.

    def run(self) -> None:
        self.work()
        for turn, (words, *_) in enumerate(self.script.talk[1:], start=1):
            if not self.script.impatient:
                self.let_people_act()
            self.turn_of[receive_from_buyer(self.ticket.pk, words).pk] = turn
            self.work()
        self.let_people_act()

    def working_time(self, until: datetime | None = None) -> float:
        """In seconds, leaving out the time that people took."""
        spans = (min(end, until or end) - start for start, end in self.spells)
        return sum(max(span, timedelta(0)).total_seconds() for span in spans)

    def work(self) -> None:
        """An outage is waited out as a worker would, and is no part of the result."""
        ticket = self.ticket
        while True:
            began = timezone.now()
            work_until_idle(self.engine)
            self.spells.append((began, timezone.now()))
            ticket.refresh_from_db()
            if not (ticket.failing_since and ticket.due_at):
                break
            time.sleep(max((ticket.due_at - timezone.now()).total_seconds(), 0))
        # A reading or critique that is tried again is a new run, which makes up for the failed one.
        last_tries = {(run.prompt_version, run.subtask_id): run for run in ticket.runs.all()}
        for run in last_tries.values():
            if run.stop == Stop.ENGINE_DOWN:
                raise Refused(f"The model failed, so nothing was measured. {run.detail}")

    def let_people_act(self) -> None:
        for _ in range(MAX_MOVES):
            if self.ticket.is_closed:
                return
            if approval := self.ticket.approvals.filter(state=Approval.State.PENDING).first():
                self.decide(approval)
            elif not any(map(self.end_wait, self.ticket.subtasks.exclude(waiting_on=""))):
                return
            self.work()

    def decide(self, approval: Approval) -> None:
        """Money is approved unread, so that a wrong proposal shows in the end state."""
        terms: dict[str, Any] = {"by": self.approver, "version": facts_of(approval).version}
        if approval.kind == Approval.Kind.ROUTE:
            if (intents := self.true_route(approval)) is not None:
                decisions.approve(approval.pk, intents=intents, **terms)
                return
        elif self.script.approver == "approve":
            decisions.approve(approval.pk, **terms)
            return
        decisions.reject(approval.pk, reason="Not this time.", **terms)

    def true_route(self, approval: Approval) -> list[str] | None:
        """What a careful person ticks on the card, or None if they would take the ticket."""
        turn = self.turn_of.get(approval.message_id)
        asked = Counter(ask.intent for ask in self.case.expected if ask.turn == turn)
        if approval.message_id is None or (not asked and self.case.needs_person):
            return None
        noted = self.ticket.subtasks.filter(message=approval.message_id)
        missing = asked - Counter(noted.values_list("intent", flat=True))
        offered = Counter(ask["intent"] for ask in approval.detail["asks"])
        fits = all(count <= max(offered[intent], 1) for intent, count in missing.items())
        return list(missing) if fits else None

    def end_wait(self, subtask: Subtask) -> bool:
        """Whether whoever it waits on did something."""
        ticket_id, script, by = self.ticket.pk, self.script, self.approver
        if subtask.waiting_on == Wait.BUYER and (words := self.answer(subtask)):
            receive_from_buyer(ticket_id, words)
        elif subtask.waiting_on == Wait.SELLER and script.seller.strip():
            receive_from_seller(ticket_id, script.seller, subtask_id=subtask.pk)
        elif subtask.waiting_on == Wait.GOODS and script.goods != "never sent":
            receive_goods(ticket_id, subtask.pk, by=by, as_expected=script.goods == "as expected")
        elif subtask.waiting_on == Wait.DISPATCH:
            record_dispatch(ticket_id, subtask.pk, by=by, reference="Parcelco label")
        else:
            return False
        return True

    def answer(self, subtask: Subtask) -> str:
        """The buyer answers each question once."""
        about = subtask.facts.get("asked", "")
        question = f"{about} of {subtask.pk}"
        if question in self.answered:
            return ""
        self.answered.add(question)
        words = getattr(self.script.answers, about, "")
        if words is None:
            turn = self.turn_of.get(subtask.message_id)
            meant = (ask.order for ask in self.case.expected if ask.turn == turn)
            words = " and ".join(dict.fromkeys(order.number for order in meant if order))
        return str(words).strip()
