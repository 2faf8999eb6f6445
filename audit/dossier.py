"""One ticket's record, laid out for a reviewer, in a fixed number of queries."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from agents.models import Run
from approvals.models import Decision, Payout
from audit.debts import Account
from audit.models import Flag, Verdict
from audit.stories import Story, stories_of
from shop.models import Clause
from shop.money import shown
from tickets.intake import outside
from tickets.models import Event, Evidence, Message, Subtask, Ticket, ToolTouch


@dataclass(frozen=True)
class Close:
    event: Event
    evidence: list[str]
    last_reply: Message | None
    next_word: Message | None  # What the buyer said next, on this ticket or a new one.


@dataclass
class Ask:
    """A row of asked, touched, told."""

    quote: str
    subtask: Subtask | None = None
    touched: list[ToolTouch] = field(default_factory=list)
    payouts: list[Payout] = field(default_factory=list)
    told: list[Message] = field(default_factory=list)
    stopped: list[Event] = field(default_factory=list)  # Replies that rule 10 kept back.
    marks: list[str] = field(default_factory=list)  # Where the three do not agree.


@dataclass(frozen=True)
class Seen:
    """What was in front of an approver."""

    decision: Decision

    @property
    def figures(self) -> list[tuple[str, str]]:
        seen = self.decision.seen
        labels = {
            "amount": "Proposed",
            "paid": "Buyer paid",
            "total": "Order total",
            "committed": "Refunded or set aside",
        }
        return [
            (label, shown(Decimal(seen[name]), seen["currency"]))
            for name, label in labels.items()
            if name in seen
        ]


class Dossier:
    def __init__(self, ticket: Ticket, earlier: Ticket | None = None) -> None:
        self.ticket = ticket
        *before, self.story = stories_of([earlier, ticket] if earlier else [ticket])
        self.before = before[0] if before else None
        self.flags = list(ticket.flags.select_related("follows", "order").order_by("pk"))
        self.events = list(ticket.events.order_by("at", "pk"))
        self.touches = list(ticket.touches.all())
        self.payouts = list(Payout.objects.filter(ticket=ticket).select_related("approval"))
        self.verdicts = list(
            Verdict.objects.filter(flag__ticket=ticket).select_related("by", "flag")
        )
        decisions = Decision.objects.filter(approval__ticket=ticket)
        self.seen = list(map(Seen, decisions.select_related("by", "approval__clause__policy")))
        runs = Run.objects.filter(ticket=ticket)
        versions = runs.values_list("agent", "engine", "model", "prompt_version")
        self.versions = list(dict.fromkeys(versions))
        routers = (event.data.get("router") for event in self.events)
        self.routers = list(dict.fromkeys(filter(None, routers)))
        cited = [clause for message in self.story.told for clause in message.clauses]
        self.cited = list(Clause.objects.filter(pk__in=cited).select_related("policy"))

    @property
    def accounts(self) -> list[Account]:
        flagged = {flag.order_id for flag in self.flags}
        return [a for a in self.story.accounts if a in self.story.about or a.order.pk in flagged]

    @property
    def policy_versions(self) -> list[int]:
        clauses = [*self.cited, *(seen.decision.approval.clause for seen in self.seen)]
        results = (touch.result for touch in self.touches if isinstance(touch.result, dict))
        searched = {version for result in results if (version := result.get("policy_version"))}
        return sorted(searched | {clause.policy.version for clause in clauses if clause})

    @cached_property
    def closes(self) -> list[Close]:
        own = closes_of(self.story, None)
        if not self.before:
            return own
        earlier = closes_of(self.before, next(iter(self.story.said), None))
        return [close for close in earlier if close.event.at <= self.ticket.created_at][-1:] + own

    @cached_property
    def asks(self) -> list[Ask]:
        rows = [self.row_for(subtask) for subtask in self.story.subtasks]
        for message in self.story.said:
            rows += self.rows_without_subtask(message)
        return rows

    def row_for(self, subtask: Subtask) -> Ask:
        pk = subtask.pk
        row = Ask(
            subtask.quote,
            subtask,
            touched=[touch for touch in self.touches if touch.subtask_id == pk],
            payouts=[payout for payout in self.payouts if payout.approval.subtask_id == pk],
            told=[message for message in self.story.told if message.subtask_id == pk],
            stopped=[
                e for e in self.events if e.kind == "reply.refused" and e.data.get("subtask") == pk
            ],
        )
        if not row.told:  # A person's reply belongs to no one ask.
            since = (m for m in self.story.told if m.created_at >= subtask.created_at)
            row.told = [message for message in since if message.subtask_id is None]
        causes = (cause for flag in self.flags for cause in flag.causes.values())
        row.marks = [cause["why"] for cause in causes if cause["subtask"] == pk]
        row.marks += [flag.reason for flag in self.still_owed if covers(subtask, flag)]
        row.marks += self.false_claims(row.told)
        return row

    @property
    def still_owed(self) -> list[Flag]:
        return [f for f in self.flags if f.kind == Flag.Kind.UNPAID_ASK and not f.outcome]

    def false_claims(self, told: list[Message]) -> list[str]:
        causes = {key: cause for flag in self.flags for key, cause in flag.causes.items()}
        return [causes[key]["why"] for m in told if (key := f"claim:{m.pk}") in causes]

    def rows_without_subtask(self, message: Message) -> list[Ask]:
        """Words that no subtask stands for: all of a past ticket's, and what triage missed."""
        words, subtasks = message.words, self.story.subtasks
        past = self.ticket.imported and message.created_at <= self.imported_until
        spans = [[0, len(words)]] if past else message.unaccounted
        for subtask in subtasks:
            if subtask.message_id == message.pk:
                spans = outside(words, spans, subtask.start, subtask.end)
        missed = []
        for flag in self.still_owed:
            if flag.message_id == message.pk and not any(covers(s, flag) for s in subtasks):
                spans = outside(words, spans, flag.start, flag.end)
                missed.append(Ask(words[flag.start : flag.end], marks=[flag.reason]))
        rest = " … ".join(words[start:end].strip() for start, end in spans)
        rows = [Ask(rest, marks=[] if past else ["Never accounted for."])] if rest else []
        rows += missed
        for row in rows:
            row.told = answers_to(message, self.story)
        if rows:
            rows[-1].marks += self.false_claims(rows[-1].told)
        return rows

    @cached_property
    def imported_until(self) -> datetime:
        times = (event.at for event in self.events if event.data.get("imported"))
        return max(times, default=self.ticket.created_at)


def covers(subtask: Subtask, flag: Flag) -> bool:
    """Whether the subtask stood for the money that the flag says is unpaid."""
    overlaps = subtask.start < flag.end and flag.start < subtask.end
    same_words = subtask.message_id == flag.message_id and overlaps
    return subtask.pk == flag.follows_id or (
        same_words and subtask.intent in (flag.intent, "refund")
    )


def answers_to(message: Message, story: Story) -> list[Message]:
    """The replies that came after it, up to the next time that the buyer wrote after one."""
    answers = []
    for later in story.messages[story.messages.index(message) + 1 :]:
        if later.state == Message.State.SENT:
            answers.append(later)
        elif answers and later.direction == Message.Direction.IN:
            break
    return answers


def closes_of(story: Story, afterwards: Message | None) -> list[Close]:
    closes = []
    intents = {subtask.pk: subtask.intent for subtask in story.subtasks}
    for event in story.closes:
        evidence = [
            f"{intents.get(item['subtask'], 'ask').capitalize()}: {proof_in(item)}"
            for item in event.data.get("evidence", [])
        ]
        replies = [message for message in story.told if message.created_at <= event.at]
        own = [message for message in replies if message.author == event.actor]
        later = [m for m in story.said[event.data.get("said", 0) :] if m.created_at >= event.at]
        last_reply = next(reversed(own or replies), None)
        closes.append(Close(event, evidence, last_reply, next(iter(later), afterwards)))
    return closes


def proof_in(item: dict[str, str]) -> str:
    if not item["evidence"]:
        return f"{item['state']}, with no evidence."
    if item["evidence"] == Evidence.SIGNED:
        return f"signed off. {item['text']}"
    return item["text"]
