"""Words as the tagger's tokens. Tuning and reading must make them in just the same way."""

import re
from collections.abc import Sequence

from tokenizers import Tokenizer

from agents.reading.clauses import Word
from agents.reading.corpus import LABELS

# The most that the tagger reads in one pass.
AT_ONCE = 254
FIRST, LAST = 101, 102
# What comes out for each token: a score for each label, then these two.
BEGINS, UNSETTLED = len(LABELS), len(LABELS) + 1
# The first few tokens say what a word is, and the limit bounds the work on any text.
_TOKENS_A_WORD = 4
_LINK = re.compile(r"https?://\S+|(?<=\w)@\S+")
_NUMBER = re.compile(r"(?<![$£€\d.,])(?:\b[a-z]{1,5}-?)?\d{3,}[\w-]*")
_REPEATED = re.compile(r"(\W)\1+")


def of_words(tokenizer: Tokenizer, words: Sequence[Word]) -> list[list[int]]:
    """At least one token for each word."""
    encoded = tokenizer.encode([_plain(word) for word in words], None, True, False)
    tokens: list[list[int]] = [[] for _ in words]
    for token, word in zip(encoded.ids, encoded.word_ids, strict=True):
        tokens[word].append(token)
    unknown = [tokenizer.token_to_id("[UNK]")]
    return [each[:_TOKENS_A_WORD] or unknown for each in tokens]


def of_text(tokenizer: Tokenizer, text: str) -> list[int]:
    """The tokens for one pass over a text, with nothing set aside as framing."""
    words = [Word(0, 0, word, ends_a_line=False) for word in text.split()[:AT_ONCE]]
    tokens = [token for each in of_words(tokenizer, words) for token in each]
    return [FIRST, *tokens[:AT_ONCE], LAST]


def _plain(word: Word) -> str:
    """Which order or address it names says nothing, and the end of a line is as good as a stop."""
    text = word.text[:60].encode(errors="ignore").decode().lower().replace("’", "'")
    text = _REPEATED.sub(r"\1", _NUMBER.sub("#", _LINK.sub("@", text))).replace("'", "")
    return f"{text}." if word.ends_a_line and text[-1:].isalnum() else text
