"""The engine that needs no key: a classifier reads, and playbooks in plain code act."""

import math
from collections.abc import Callable
from dataclasses import replace

from accounts.errors import Refused
from agents import routine
from agents.engines.local import damage, returns
from agents.engines.local.added import with_added_intents
from agents.reading import local, store
from agents.reading.types import Reading
from agents.steps import Budget, Call, Cannot, Envelope, Finding, Reply, Step, Steps
from agents.tools import TOOLS
from approvals.models import Approval
from tickets.models import Message, Ticket

SAMPLE = "Where is my order? It has not arrived yet."
PLAYBOOKS: dict[str, Callable[[Envelope], Steps]] = {
    **routine.PLAYBOOKS,
    "return": returns.take_back,
    "refund": returns.refund,
    "billing": returns.overcharge,
    "policy": returns.policy,
    "damage": damage.damage,
}


class LocalEngine:
    name = "local"
    steps_in_process = math.inf
    critiques = False  # A playbook's proposal is computed from the record, so it has no other view.

    def read(self, ticket: Ticket, message: Message, budget: Budget) -> Reading:
        reading = with_added_intents(message.words, local.read(message.words))
        return replace(reading, router=store.version())

    def work(self, envelope: Envelope) -> Steps:
        playbook = PLAYBOOKS.get(envelope.subtask.intent)
        if playbook is None:
            yield Cannot(f"There is no playbook for a {envelope.subtask.intent} ask.")
        elif envelope.consulted_by:
            steps = playbook(envelope)
            step = next(steps)
            while True:
                step = steps.send((yield as_advice(step)))
        else:
            yield from playbook(envelope)

    def critique(self, approval: Approval, budget: Budget) -> list[str]:
        return []

    def check(self) -> str:
        try:
            reading = local.read(SAMPLE)
        except OSError as error:
            raise Refused(f"The router could not be loaded: {error}") from error
        if [ask.intent for ask in reading.asks] != ["status"]:
            raise Refused(f'The router did not read "{SAMPLE}" as a question about delivery.')
        return f"The local router read a sample message with {reading.confidence:.0%} confidence."


def as_advice(step: Step) -> Step:
    """What a playbook would do as the owner, it proposes as a consult."""
    if isinstance(step, Reply):
        return Finding(step.text, step.clauses, reply=step)
    if isinstance(step, Call) and not TOOLS[step.tool].read_only:
        clause = step.arguments.get("clause")
        text = step.arguments.get("reason", "The policy allows it.")
        return Finding(text, (clause,) if clause else (), proposal=step)
    return step
