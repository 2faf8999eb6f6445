"""An engine only chooses. Every rule is kept by the harness, which both engines share."""

from functools import cache
from typing import Protocol

from django.conf import settings
from django.utils.module_loading import import_string

from agents.reading.types import Reading
from agents.steps import Budget, Envelope, Steps
from approvals.models import Approval
from tickets.models import Message, Ticket

# By name, so that a process imports only the libraries of the engine that it runs.
ENGINES = {
    "local": "agents.engines.local.LocalEngine",
    "claude": "agents.engines.claude.ClaudeEngine",
}


class Engine(Protocol):
    """Each method is called with no lock held, and may raise Unavailable or OutOfBudget."""

    name: str
    # How many of a new run's first steps wait on no network, and so run under the lock after all.
    steps_in_process: float
    critiques: bool

    def read(self, ticket: Ticket, message: Message, budget: Budget) -> Reading: ...

    def work(self, envelope: Envelope) -> Steps: ...

    def critique(self, approval: Approval, budget: Budget) -> list[str]:
        """Objections to a money proposal."""

    def check(self) -> str:
        """Tries a sample, and changes nothing. Returns one sentence or raises Refused."""


@cache
def load(path: str) -> Engine:
    engine: Engine = import_string(path)()
    return engine


def current_engine() -> Engine:
    return load(ENGINES[settings.ENGINE])


def check_engine() -> str:
    return current_engine().check()
