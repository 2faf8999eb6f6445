"""A specialist's run: each of the model's turns becomes a step, and each result its next input."""

from collections.abc import Generator
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from agents.engines.claude.api import Block
from agents.engines.claude.briefing import briefing, look_ups
from agents.engines.claude.conversation import (
    MISFIT,
    Conversation,
    NoAnswer,
    begin,
    needs_us,
    resume,
)
from agents.engines.claude.marking import record, text_block
from agents.engines.claude.photos import PhotoChanged
from agents.engines.claude.prompts import prompt_of
from agents.models import Turn
from agents.steps import (
    Call,
    Calls,
    Cannot,
    Consult,
    Envelope,
    Finding,
    Handoff,
    Reply,
    Result,
    Step,
    Steps,
)
from agents.tools import TOOLS

Exchange = Generator[Step, Result, list[Block]]

NOT_ACTED_ON = "A turn that calls tools cannot also end the run, so its text was not acted on."
ALONE = "As a consult, make this call alone in its turn. It then goes to the owner as a proposal."


class Outcome(BaseModel):
    outcome: Literal["answered", "declined", "question", "handoff", "consult", "finding", "cannot"]
    to: Annotated[str, Field(description="A handoff's intent or a consult's agent; else empty.")]
    clauses: Annotated[list[str], Field(description="Numbers of the clauses that this rests on.")]
    text: Annotated[str, Field(description="The message to the buyer, or the reason or question.")]


def work(envelope: Envelope) -> Steps:
    try:
        conversation, turn = yield from first_turn(envelope)
        while True:
            if turn.tool_uses:
                content = yield from use_tools(envelope, turn)
            else:
                content = yield from conclude(envelope, turn)
            turn = conversation.say(content)
    except NoAnswer as error:
        yield Cannot(str(error))
    except PhotoChanged:
        yield Cannot("The run cannot go on, because one of the buyer's photos is not as it was.")


def first_turn(envelope: Envelope) -> Generator[Step, Result, tuple[Conversation, Turn]]:
    run, prompt = envelope.run, prompt_of(envelope.agent, Outcome)
    start = resume if envelope.resumed and run.prompt_version else begin
    conversation = start(run, prompt, envelope.budget)
    if conversation.turns:
        # Taking a stored turn's step again is safe: had a write worked, the run would be over.
        last = conversation.turns[-1]
        return conversation, last if needs_us(last) else conversation.say([])
    calls = look_ups(envelope)
    results = (yield Calls(calls)).parts  # Even if there are none: the lock is held until here.
    content = [text_block(*briefing(envelope, list(zip(calls, results, strict=True))))]
    if envelope.subtask.intent == "damage":
        content += conversation.album.references(envelope.ticket)
    return conversation, conversation.say(content)


def use_tools(envelope: Envelope, turn: Turn) -> Exchange:
    uses = turn.tool_uses
    calls = tuple(Call(use["name"], use.get("input")) for use in uses)
    proposals = [call for call in calls if is_proposal(envelope, call)]
    if proposals and len(calls) == 1:
        results = [(yield as_finding(calls[0]))]
    else:
        parts = zip(calls, (yield Calls(calls)).parts, strict=True)
        results = [Result.error(ALONE) if call in proposals else part for call, part in parts]
    content: list[Block] = [
        {
            "type": "tool_result",
            "tool_use_id": use["id"],
            "content": record("result", result.data),
            "is_error": not result.ok,
        }
        for use, result in zip(uses, results, strict=True)
    ]
    return [*content, text_block(NOT_ACTED_ON)] if '"outcome"' in turn.text else content


def is_proposal(envelope: Envelope, call: Call) -> bool:
    """A consult keeps the owner's prompt and tools, and so its cache. Its writes only propose."""
    writes = call.tool in envelope.agent.tools and not TOOLS[call.tool].read_only
    return writes and bool(envelope.consulted_by)


def as_finding(call: Call) -> Step:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    reason = str(arguments.get("reason") or f"Proposes {call.tool}.")
    if call.tool == "escalate_to_human":
        return Cannot(reason)
    clause = arguments.get("clause")
    return Finding(reason, (str(clause),) if clause else (), proposal=call)


def conclude(envelope: Envelope, turn: Turn) -> Exchange:
    """Returns only if the run goes on: the outcome was refused, or it was a consult."""
    try:
        step = as_step(Outcome.model_validate_json(turn.text), envelope)
    except ValidationError:
        return [text_block(MISFIT)]
    result = yield step
    if result.ok:
        return [text_block(record("consult_result", result.data))]
    return [text_block(record("not_done", result.data))]


def as_step(outcome: Outcome, envelope: Envelope) -> Step:
    text, clauses = outcome.text.strip(), tuple(outcome.clauses)
    match outcome.outcome:
        case "answered" | "declined" | "question":
            reply = Reply(text, outcome.outcome, clauses)
            return Finding(text, clauses, reply=reply) if envelope.consulted_by else reply
        case "handoff" if not envelope.consulted_by:
            return Handoff(outcome.to, text)
        case "consult":
            return Consult(outcome.to, text)
        case "finding":
            return Finding(text, clauses)
        case _:
            return Cannot(text)
