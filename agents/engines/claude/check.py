"""Trying the key, the models and the schemas on a made-up ticket. Nothing is stored or run."""

from django.conf import settings
from pydantic import ValidationError

from accounts.errors import Refused
from agents.engines.claude import api, reader
from agents.engines.claude.marking import record, text_block, words
from agents.engines.claude.prompts import prompt_of
from agents.engines.claude.specialist import Outcome
from agents.models import Prompt, Turn
from agents.roster import RETURNS
from agents.spending import spent_today, why_capped
from agents.steps import Unavailable

SAMPLE = "You charged the $9.95 delivery fee twice on order SU-1001."
ASK = {"intent": "billing", "quote": SAMPLE, "order": "SU-1001", "state": "assess"}
ORDER = {
    "order_id": "SU-1001",
    "status": "delivered",
    "currency": "USD",
    "shipping": "9.95",
    "total": "58.95",
    "paid": "68.90",
    "refunded": "0.00",
    "overcharge_owed": "9.95",
    "items": [{"item": "Desk lamp", "key": "LAMP", "quantity": 1, "unit_price": "49.00"}],
}


def check() -> str:
    if why := why_capped(spent_today()):
        raise Refused(why)
    triage, specialist = check_triage(), check_specialist()
    return (
        f"{settings.MODELS['triage']} read a sample ticket in {triage.latency_ms / 1000:.1f} s "
        f"and {settings.MODELS[RETURNS.model]} took a turn on it in "
        f"{specialist.latency_ms / 1000:.1f} s, for ${triage.cost + specialist.cost:.4f} in all."
    )


def tried(what: str, prompt: Prompt, content: list[api.Block]) -> Turn:
    turn = Turn()
    try:
        api.call(prompt, {"messages": [{"role": "user", "content": content}]}, turn)
    except Unavailable as outage:
        raise Refused(f"The {what} call failed. {outage}") from None
    if turn.problem:
        raise Refused(f"The {what} call failed. {turn.problem}")
    return turn


def check_triage() -> Turn:
    turn = tried("triage", reader.prompt(), reader.brief(SAMPLE))
    try:
        reading = reader.checked(SAMPLE, reader.Triage.model_validate_json(turn.text))
    except ValidationError:
        raise Refused("The triage model's answer did not fit its schema.") from None
    if not (reading.sure and {ask.intent for ask in reading.asks} <= {"billing", "refund"}):
        raise Refused(f'The triage model did not read "{SAMPLE}" as a wrong charge.')
    return turn


def check_specialist() -> Turn:
    content = text_block(
        record("situation", {"route": RETURNS.name, "you": RETURNS.name}),
        words("original_request", SAMPLE),
        record("get_order_result", ORDER),
        record("your_ask", ASK),
    )
    turn = tried("specialist", prompt_of(RETURNS, Outcome), [content])
    if not any(use["name"] in RETURNS.tools for use in turn.tool_uses):
        raise Refused("The specialist model used none of its tools on a plain overcharge.")
    return turn
