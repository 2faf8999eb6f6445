"""The daily cap before a call and the banner after it, without a query for each."""

import time
from functools import lru_cache

from django.conf import settings
from django.db import transaction

from agents.engines.claude import api
from agents.models import Prompt, Turn
from agents.spending import spent_today, why_capped
from agents.steps import Unavailable
from shop.health import note_down, note_ok

SERVICE = "model"
TRUSTED_FOR = 2  # Seconds for which a good answer from the database is not asked for again.
FAILURE_SHOWN_FOR = 600  # Seconds for which other prompts' successes do not clear its banner.


class Gate:
    """What this process remembers. Threads may race on it: the worst outcome is one more query."""

    def __init__(self) -> None:
        self.under_cap_until = self.noted_ok_until = 0.0
        self.failing_until: dict[str, float] = {}
        self.stored: set[str] = set()

    def call(self, prompt: Prompt, request: api.Request, turn: Turn) -> None:
        if why := self.why_capped():
            self.note_down(turn, why)
            raise Unavailable(why, retry_after=None)
        try:
            api.call(prompt, request, turn)
        except Unavailable as outage:
            if outage.retry_after is None:
                self.failing_until[prompt.version] = time.monotonic() + FAILURE_SHOWN_FOR
            self.note_down(turn, str(outage))
            raise
        now = time.monotonic()
        self.failing_until.pop(prompt.version, None)
        if now > max([self.noted_ok_until, *self.failing_until.copy().values()]):
            self.noted_ok_until = now + TRUSTED_FOR
            note_ok(SERVICE)

    def note_down(self, turn: Turn, problem: str) -> None:
        turn.problem, self.noted_ok_until = problem, 0
        note_down(SERVICE, problem)

    def why_capped(self) -> str:
        if time.monotonic() < self.under_cap_until:
            return ""
        spent = spent_today()
        # Within a dollar or a tenth of the cap, every call looks.
        if spent < min(settings.DAILY_BUDGET * 0.9, settings.DAILY_BUDGET - 1):
            self.under_cap_until = time.monotonic() + TRUSTED_FOR
        return why_capped(spent)

    def store(self, prompt: Prompt) -> None:
        if prompt.version not in self.stored:
            Prompt.objects.bulk_create([prompt], ignore_conflicts=True)
            transaction.on_commit(lambda: self.stored.add(prompt.version))


@lru_cache(maxsize=1)
def gate_for(client: object, daily_budget: float) -> Gate:
    """What was learnt of one account and cap says nothing of another."""
    return Gate()


def shared_gate() -> Gate:
    return gate_for(api.shared_client(), settings.DAILY_BUDGET)
