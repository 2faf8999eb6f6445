"""Tuning MiniLM into the tagger. Maintainers run this; it needs PyTorch and Transformers.

    python -m agents.reading.tuning

It learns a low-rank change to each linear layer (LoRA) and a head, and writes them to `tagger.npz`.
"""

import argparse
import logging
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoModel, AutoTokenizer

from agents.reading import clauses, composing, corpus, tokens
from agents.reading.corpus import BACKGROUND, LABELS, Example
from agents.reading.tokens import BEGINS, UNSETTLED

logger = logging.getLogger(__name__)

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_RANK = 16
_RATE = 2e-3
_BATCH = 32
_PAD, _MASK = 0, 103
# An ask begins after these, whichever side of them an example's tag stands.
_JOINING = {"and", "but", "&", "n", "oh", "so", "then"}


@dataclass
class _Row:
    ids: list[int]
    labels: list[int]
    # Each stretch counts by the root of its length, so that a short ask is not drowned.
    weights: list[float]
    # On a word's first token: 1 if an ask other than the first begins there, else 0. Otherwise -1.
    starts: list[int]
    # For a message after a close, 1 if it takes the matter up again, else 0. Otherwise -1.
    unsettled: int = -1


class _LowRank(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.down = nn.Parameter(torch.randn(layer.in_features, _RANK) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(_RANK, layer.out_features))

    def forward(self, values: Tensor) -> Tensor:
        return self.layer(values) + values @ self.down @ self.up


def _row(example: Example, tokenizer: Tokenizer) -> _Row:
    words = clauses.words(clauses.split(example.text), example.text)
    by_word = tokens.of_words(tokenizer, words)
    labels, weights, starts = [0] * len(words), [0.0] * len(words), [0] * len(words)
    asked = False
    for stretch in example.stretches:
        own = [at for at, word in enumerate(words) if stretch.start <= word.start < stretch.end]
        while own[1:] and words[own[0]].text.lower().strip(",") in _JOINING:
            del own[0]
        for at in own:
            labels[at], weights[at] = LABELS.index(stretch.label), len(own) ** -0.5
        if own and stretch.label not in BACKGROUND:
            starts[own[0]] = int(asked and stretch.begins_an_ask)
            asked = True
    columns = [
        (token, labels[at], weights[at] / len(each), -1 if place else starts[at])
        for at, each in enumerate(by_word)
        for place, token in enumerate(each)
    ]
    framed = [(tokens.FIRST, 0, 0.0, -1), *columns[: tokens.AT_ONCE], (tokens.LAST, 0, 0.0, -1)]
    ids, labels, weights, starts = map(list, zip(*framed, strict=True))
    return _Row(ids, labels, weights, starts)


def _row_after_close(text: str, unsettled: bool, tokenizer: Tokenizer) -> _Row:
    ids = tokens.of_text(tokenizer, text)
    return _Row(ids, [0] * len(ids), [0.0] * len(ids), [-1] * len(ids), int(unsettled))


def _batches(rows: list[_Row], rng: random.Random) -> list[list[_Row]]:
    """Rows of a like length together, since padding costs as much as words do."""
    batches = []
    for first in range(0, len(rows), 64 * _BATCH):
        near = sorted(rows[first : first + 64 * _BATCH], key=lambda row: len(row.ids))
        some = [near[at : at + _BATCH] for at in range(0, len(near), _BATCH)]
        batches += rng.sample(some, len(some))
    return batches


def _loss(encoder: nn.Module, head: nn.Linear, batch: list[_Row]) -> Tensor:
    ids, labels, weights, starts = (
        nn.utils.rnn.pad_sequence([torch.tensor(vars(row)[name]) for row in batch], True, filler)
        for name, filler in (("ids", _PAD), ("labels", 0), ("weights", 0), ("starts", -1))
    )
    # With a few words hidden, it cannot lean on any single one.
    seen = torch.where((torch.rand(ids.shape) < 0.07) & (weights > 0), _MASK, ids)
    with torch.autocast("cpu", torch.bfloat16):
        hidden = encoder(input_ids=seen, attention_mask=ids != _PAD).last_hidden_state
    out = head(hidden.float())
    wrong = cross_entropy(out[..., :BEGINS].mT, labels, reduction="none", label_smoothing=0.02)
    real = ids != _PAD
    overall = (out[..., UNSETTLED] * real).sum(dim=1) / real.sum(dim=1)
    unsettled = torch.tensor([row.unsettled for row in batch])
    losses = (wrong * weights).sum() / 4 + _yes_or_no(out[..., BEGINS], starts) / 2
    return (losses + _yes_or_no(overall, unsettled)) / len(batch)


def _yes_or_no(logits: Tensor, answers: Tensor) -> Tensor:
    known = answers >= 0
    return binary_cross_entropy_with_logits(logits[known], answers[known].float(), reduction="sum")


def tune(count: int) -> dict[str, Tensor]:
    rng = random.Random(0)  # noqa: S311
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(BASE).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    examples = corpus.shipped()
    messages, after_close = composing.messages(examples, rng), composing.after_close(examples, rng)
    rows = [
        _row(next(messages), tokenizer)
        if at % 4
        else _row_after_close(*next(after_close), tokenizer)
        for at in range(count)
    ]
    batches = _batches(rows, rng)

    # Plain attention and 16-bit weights make it nearly twice as fast on a processor.
    encoder = AutoModel.from_pretrained(BASE, attn_implementation="eager")
    encoder = encoder.requires_grad_(False).bfloat16()
    for name, layer in list(encoder.encoder.named_modules()):
        if isinstance(layer, nn.Linear):
            encoder.encoder.set_submodule(name, _LowRank(layer))
    head = nn.Linear(encoder.config.hidden_size, UNSETTLED + 1)
    learnt = {name: each for name, each in encoder.named_parameters() if each.requires_grad}
    learnt |= dict(head.named_parameters("head"))

    optimiser = torch.optim.AdamW(learnt.values(), _RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, len(batches), pct_start=0.05, anneal_strategy="linear"
    )
    for number, batch in enumerate(batches):
        loss = _loss(encoder, head, batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(learnt.values(), 1.0)
        optimiser.step()
        schedule.step()
        if number % 100 == 0:
            logger.info("Batch %d of %d: loss %.2f", number, len(batches), loss.item())
    return learnt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=160_000)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("tagger.npz"))
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logger.setLevel(logging.INFO)
    arrays = {name: each.detach().half().numpy() for name, each in tune(options.messages).items()}
    np.savez(options.out, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
