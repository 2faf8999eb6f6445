"""The model-written examples that the shipped router learns from."""

import re
from dataclasses import dataclass
from pathlib import Path

from agents.reading.types import INTENTS

FOLDER = Path(__file__).parent / "examples"
BACKGROUND = ("context", "pleasantry")
LABELS = INTENTS + BACKGROUND

_TAG = re.compile(rf"\[({'|'.join(LABELS)})(\+?)\]\s*")


@dataclass(frozen=True)
class Stretch:
    label: str
    start: int
    end: int
    # False for background, and for more of an ask that began earlier.
    begins_an_ask: bool


@dataclass(frozen=True)
class Example:
    text: str
    # Every label that applies, the main one first.
    labels: tuple[str, ...]
    # Which text has which label, where that is known.
    stretches: tuple[Stretch, ...] = ()

    @classmethod
    def of(cls, text: str, stretches: list[Stretch]) -> "Example":
        labels = tuple(dict.fromkeys(stretch.label for stretch in stretches))
        asked = tuple(label for label in labels if label in INTENTS)
        return cls(text, asked or labels, tuple(stretches))

    @property
    def parts(self) -> list[tuple[str, str]]:
        return [(each.label, self.text[each.start : each.end]) for each in self.stretches]

    @property
    def key(self) -> str:
        """Differs when the text or its labels do."""
        return "\t".join([*self.labels, self.text])


def files() -> list[Path]:
    return sorted(FOLDER.glob("*.txt"))


def shipped() -> list[Example]:
    return list(dict.fromkeys(example for file in files() for example in load(file)))


def after_close(kind: str) -> list[str]:
    """What buyers say after a close: the `content`, or those for whom it is `unsettled`."""
    return (FOLDER / "after_close" / f"{kind}.txt").read_text(encoding="utf-8").splitlines()[1:]


def load(file: Path) -> list[Example]:
    lines = file.read_text(encoding="utf-8").splitlines()
    return [parse(line) for line in lines if line and not line.startswith("#")]


def parse(line: str) -> Example:
    """Read `label<TAB>text`, or a whole message written as `[label] words [label] words`.

    Each tag with an intent begins a new ask, unless it is written `[label+]`.
    """
    line = line.replace("\\n", "\n")
    if not line.startswith("["):
        label, _, text = line.partition("\t")
        if label not in LABELS or not text.strip():
            raise ValueError(f"An example must be a label, a tab and some text: {line!r}")
        return Example(text.strip(), (label,))
    _, *pieces = _TAG.split(line)
    text, stretches = "", []
    for label, more, words in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        end = len(text) + len(words.rstrip())
        stretches.append(Stretch(label, len(text), end, label in INTENTS and not more))
        text += words
    return Example.of(text.rstrip(), stretches)
