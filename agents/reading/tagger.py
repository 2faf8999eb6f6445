"""The tagger: MiniLM, tuned to say of each word what it asks for and whether an ask begins there.

The tuning is shipped as a small change to the encoder's weights, in `tagger.npz`.
"""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from agents.reading import encoder, tokens
from agents.reading.clauses import Word
from agents.reading.encoder import Floats
from agents.reading.tokens import BEGINS, FIRST, LAST, UNSETTLED

TUNING = Path(__file__).with_name("tagger.npz")
# Seven bits, as in the published model: some processors overflow on eight.
_LARGEST_WEIGHT = 64


class Tagger:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = encoder.tokenizer(folder)
        self._session = encoder.session(tuned_model(folder))
        with np.load(TUNING, allow_pickle=False) as tuning:
            self._weights = tuning["head.weight"].T.astype(np.float32)
            self._bias = tuning["head.bias"].astype(np.float32)

    def tag(self, words: Sequence[Word]) -> tuple[Floats, Floats]:
        """For each word, the chance of each label, and the chance that a further ask begins."""
        by_word = tokens.of_words(self._tokenizer, words)
        ids = [token for each in by_word for token in each]
        size = -(-len(ids) // -(-len(ids) // tokens.AT_ONCE))
        windows = ([FIRST, *ids[at : at + size], LAST] for at in range(0, len(ids), size))
        hidden = np.concatenate([encoder.run(self._session, each)[1:-1] for each in windows])
        firsts = np.cumsum([0, *map(len, by_word[:-1])])
        logits = hidden[firsts] @ self._weights + self._bias
        return encoder.softmax(logits[:, :BEGINS]), 1 / (1 + np.exp(-logits[:, BEGINS]))

    def unsettled(self, text: str) -> float:
        """The log-odds that a message after a close takes the matter up again."""
        hidden = encoder.run(self._session, tokens.of_text(self._tokenizer, text)).mean(axis=0)
        return float(hidden @ self._weights[:, UNSETTLED] + self._bias[UNSETTLED])


@cache
def load(folder: Path) -> Tagger:
    return Tagger(folder)


def tuned_model(folder: Path) -> Path:
    """The encoder with the tuning added to its weights, made on first need."""
    path = folder / f"tagger-{hashlib.sha256(TUNING.read_bytes()).hexdigest()[:16]}.onnx"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            partial = Path(scratch) / path.name
            partial.write_bytes(_merged(folder / encoder.MODEL))
            partial.replace(path)
    return path


def _merged(base: Path) -> bytes:
    # Imported here because it is large, and a worker with a prepared tagger has no use for it.
    from onnx import load_model, numpy_helper

    model = load_model(base)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    with np.load(TUNING, allow_pickle=False) as tuning:
        for node in model.graph.node:
            if node.op_type != "MatMulInteger":
                continue
            layer = ".".join(node.name.split("/")[1:-1])
            down, up = (tuning[f"{layer}.{half}"].astype(np.float32) for half in ("down", "up"))
            whole = stored[node.input[1]]
            scale = stored[whole.name.replace("quantized", "scale")]
            weights = numpy_helper.to_array(whole) * numpy_helper.to_array(scale) + down @ up
            steps = np.abs(weights).max(axis=0) / _LARGEST_WEIGHT
            rounded = np.round(weights / steps).astype(np.int8)
            whole.CopyFrom(numpy_helper.from_array(rounded, whole.name))
            scale.CopyFrom(numpy_helper.from_array(steps, scale.name))
    return bytes(model.SerializeToString())
