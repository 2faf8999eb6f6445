"""Sentence embeddings from quantised MiniLM, on one thread of ONNX Runtime."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

Floats = NDArray[np.float32]

MODEL = "onnx/model_quantized.onnx"
_MAX_TOKENS = 128


def tokenizer(folder: Path) -> Tokenizer:
    loaded = Tokenizer.from_file(str(folder / "tokenizer.json"))
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


def session(model: Path) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(model: InferenceSession, tokens: list[int]) -> Floats:
    """A vector for each token."""
    # One text a call: the model picks its quantisation scale per batch, so in a batch a text's
    # vectors, and at the margin its route, would depend on its neighbours.
    ids = np.array([tokens], dtype=np.int64)
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
    return np.asarray(model.run(None, feed)[0][0])


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tokenizer = tokenizer(folder)
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._session = session(folder / MODEL)

    def embed(self, text: str) -> Floats:
        mean = run(self._session, self._tokenizer.encode(text).ids).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


class RememberingEncoder(Encoder):
    """For training, which meets each text many times."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._known: dict[str, Floats] = {}

    def embed(self, text: str) -> Floats:
        if text not in self._known:
            self._known[text] = super().embed(text)
        return self._known[text]


@cache
def load(folder: Path) -> Encoder:
    return Encoder(folder)
