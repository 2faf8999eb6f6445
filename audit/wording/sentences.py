"""What a message itself says, without greeting, signature or quoted history."""

import re

from agents.reading import framing, mentions

MAX_CHARACTERS = 6000
# A line break ends a sentence unless the next line goes on in lower case, as wrapped mail does.
_BETWEEN = re.compile(r"(?<=[.!?…])(?<!\b[MD]r\.)(?<!\bMrs\.)\s+|\n(?![a-z])")
_LABEL = r"(?:(?:re|ref|about|it'?s|it is|this is)\b\W*)?my order(?: is my order)?"
_ONLY_NAMES_AN_ORDER = re.compile(rf"\W*{_LABEL}\W*")
_ASIDE = re.compile(r"\s*\([^()]{1,40}\)")


def words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.IGNORECASE | re.VERBOSE)


def sentences(text: str) -> list[str]:
    """Unlike a request's clauses these keep the thanks within a line, which here say much."""
    text = text[:MAX_CHARACTERS]
    body = "\n".join(text[start:end] for start, end in framing.body_lines(text))
    body = _ASIDE.sub(lambda aside: "" if only_names_an_order(aside[0]) else aside[0], body)
    found = [sentence for sentence in _BETWEEN.split(body) if sentence.strip()]
    return [sentence for sentence in found if not only_names_an_order(sentence)] or found


def only_names_an_order(text: str) -> bool:
    return len(text) < 60 and bool(_ONLY_NAMES_AN_ORDER.fullmatch(mentions.generic(text)))
