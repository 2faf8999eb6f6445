"""The trained classifier: one half reads words and spellings, the other reads meaning.

It is stored as plain arrays, so loading a router runs no code. Words are kept only as hashes.
"""

from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from agents.reading import mentions, tagger
from agents.reading.corpus import LABELS
from agents.reading.encoder import Encoder, Floats, softmax

Hashes = NDArray[np.uint32]

# The meaning half's share of the joint score.
_MEANING_SHARE = 0.6
_SPELLING_WEIGHT = 0.4
_MAX_CHARACTERS = 1500


def hashed(terms: list[str]) -> Hashes:
    return np.array([crc32(term.encode()) for term in terms], dtype=np.uint32)


def terms(text: str) -> tuple[Hashes, Floats]:
    """Words, word pairs and, so that misspellings still count, runs of four letters."""
    said = mentions.plain_words(text)
    whole = [*said, *map(" ".join, pairwise(["^", *said])), *("?" * ("?" in text))]
    runs = ["~" + f"<{word}>"[at : at + 4] for word in said for at in range(len(word[:24]) - 1)]
    ids, first = np.unique(hashed(whole + runs), return_index=True)
    return ids, np.where(first < len(whole), 1, _SPELLING_WEIGHT).astype(np.float32)


def weigh(text: str, vocabulary: Hashes, idf: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The text's TF-IDF vector, as columns and values."""
    ids, weights = terms(text)
    columns = np.searchsorted(vocabulary, ids) % len(vocabulary)
    known = vocabulary[columns] == ids
    values = weights * np.where(known, idf[columns], idf.max())
    # Unknown words count towards the length, so that unfamiliar text gets unsure scores.
    return columns[known], values[known] / (np.linalg.norm(values) or 1)


@dataclass(frozen=True)
class Weights:
    vocabulary: Hashes
    idf: Floats
    word_weights: Floats
    word_bias: Floats
    # The next four are empty when it was trained without the encoder.
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats
    familiar_words: Hashes
    # With the encoder, and without.
    thresholds: Floats
    # Hashes of the shop's messages that it learnt from, which cannot be used to judge it.
    learnt: Hashes

    def save(self, path: Path) -> None:
        """Replace the file in one step, because workers may be reading it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, **{field.name: getattr(self, field.name) for field in fields(self)})
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Weights":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})


class Router:
    def __init__(self, weights: Weights, encoder: Encoder | None) -> None:
        self.weights = weights
        self.encoder = encoder if weights.output_bias.size else None
        self.tagger = tagger.load(self.encoder.folder) if self.encoder else None
        self.threshold = float(weights.thresholds[0 if self.encoder else 1])
        self._familiar = set(weights.familiar_words.tolist())

    def scores(self, text: str, *, quick: bool = False) -> dict[str, float]:
        """The probability of each label. `quick` asks only the TF-IDF half."""
        text = mentions.generic(text[:_MAX_CHARACTERS])
        w = self.weights
        columns, values = weigh(text, w.vocabulary, w.idf)
        logits = values @ w.word_weights[columns] + w.word_bias
        if self.encoder and not quick:
            hidden = np.maximum(self.encoder.embed(text) @ w.hidden_weights + w.hidden_bias, 0)
            meaning = hidden @ w.output_weights + w.output_bias
            logits = _MEANING_SHARE * meaning + (1 - _MEANING_SHARE) * logits
        return dict(zip(LABELS, softmax(logits).tolist(), strict=True))

    def is_foreign(self, text: str, fewest_words: int = 4) -> bool:
        """Whether it is written mostly in words that training never met."""
        text = mentions.without_references(text[:_MAX_CHARACTERS])
        said = [word for word in mentions.words(text) if word.isalpha()]
        letters = sum(map(len, said))
        if len(said) < fewest_words and "".join(said).isascii():
            return False
        met = sum(len(word) for word in said if crc32(word.encode()) in self._familiar)
        return met < 0.3 * letters
