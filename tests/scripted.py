"""An engine that does what a test says, so that the rules are tried apart from any model."""

from agents.engines.local import LocalEngine
from agents.reading.types import Ask, Reading
from agents.steps import Call, Cannot


def reading(text, *asks, sure=True, unaccounted=(), **flags):
    """`asks` are intents for the whole text, or (intent, quote) pairs. `unaccounted` are quotes."""

    def span(quote):
        return text.index(quote), text.index(quote) + len(quote)

    pairs = [(ask, text) if isinstance(ask, str) else ask for ask in asks]
    found = tuple(Ask(intent, *span(quote), quote, 0.99) for intent, quote in pairs)
    loose = tuple(map(span, unaccounted))
    return Reading(found, loose, 0.99 if sure else 0.4, sure and bool(found), **flags)


class Scripted(LocalEngine):
    """Reads every message as `asks`. Agents named in `steps` take those; others use playbooks.

    A step may be a function, which is called with the envelope and returns the step.
    """

    steps_in_process = 0

    def __init__(self, *asks, steps=None, **how_read):
        self.asks, self.how_read = asks, how_read
        self.steps = {agent: list(script) for agent, script in (steps or {}).items()}
        self.results, self.envelopes = [], []

    def read(self, ticket, message, budget):
        return reading(message.words, *self.asks, **self.how_read)

    def work(self, envelope):
        self.envelopes.append(envelope)
        script = self.steps.get(envelope.agent.name)
        if script is None:
            yield from super().work(envelope)
        while script:
            step = script.pop(0)
            self.results.append((yield step(envelope) if callable(step) else step))
        yield Cannot("The script is over.")

    @property
    def errors(self):
        return [result.data["error"] for result in self.results if not result.ok]


def on_order(tool, order="SU-88421", **arguments):
    return Call(tool, {"order_id": order, **arguments})


REFUND_FEE = on_order("issue_refund", what="overcharge", reason="Charged twice.")
BOOKCASE = [{"key": "Oak bookcase", "quantity": 1}]
FEE = "You charged the delivery fee twice."
