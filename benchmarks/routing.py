"""Measure the local router. docs/routing.md explains each figure.

routing.py calibrate       thresholds, from the studied messages in benchmarks/messages
routing.py written         routes and second asks, on the messages there
routing.py shipped FILE    the shipped router on a table with `text` and `labels`
routing.py trained FILE    the same after training on that table, cross-validated
"""
# ruff: noqa: E402

import argparse
import os
import random
import statistics
import sys
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import django

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
django.setup()

from agents.reading import corpus, encoder, learning, local, measure, model, store
from agents.reading.corpus import Example
from agents.reading.measure import Share
from agents.reading.remedies import REMEDIES
from agents.roster import route_for
from console.management.commands.train_router import examples_in

# Model-written examples are easier than buyers' messages, so the bar on them is higher.
CALIBRATION_PRECISION = 0.995
JOINS = {
    "two sentences": "{}. {}",
    "joined by 'and'": "{} and {}",
    "joined by 'also'": "{}, also {}",
    "postscript": "{}.\n\nThanks,\nAlex\n\nP.S. {}",
    "subject line": "{}\n\n{}",
    "no punctuation": "{} {}",
}
PAIRS = 300
MESSAGES = Path(__file__).with_name("messages")


def embedder():
    store.prepare()
    return encoder.RememberingEncoder(store.encoder_folder())


def report(name, outcomes, threshold):
    score = measure.score(outcomes, threshold)
    print(f"{name}, threshold {threshold:.2f}")
    print(f"  precision {score.precision}\n  coverage  {score.coverage}")


def routers():
    weights = model.Weights.load(store.prepare())
    whole = model.Router(weights, encoder.load(store.encoder_folder()))
    return {"with the encoder": whole, "TF-IDF only": model.Router(weights, None)}


def messages(*names):
    return [example for name in names for example in corpus.load(MESSAGES / f"{name}.txt")]


def calibrate():
    for name, router in routers().items():
        outcomes = learning.outcomes(router, messages("studied_one", "studied_two"), route_for)
        report(name, outcomes, measure.threshold_for(outcomes, CALIBRATION_PRECISION))


def written():
    for kind in "studied", "unseen":
        for name, router in routers().items():
            outcomes = learning.outcomes(router, messages(f"{kind}_one"), route_for)
            report(f"{kind}, one ask, {name}", outcomes, router.threshold)
            two = [(e, local.read_with(router, e.text)) for e in messages(f"{kind}_two")]
            lost = [reading for example, reading in two if loses_an_ask(example, reading)]
            found = sum(finds_every_ask(example, reading) for example, reading in two)
            routed = sum(route_for(reading) != measure.PERSON for reading in lost)
            print(f"  two asks, both found with their intents {Share(found, len(two))}")
            print(f"  two asks, one lost {Share(len(lost), len(two))}; {routed} went to an agent")


def finds_every_ask(example, reading):
    wanted = [stretch.label for stretch in example.stretches if stretch.begins_an_ask]
    return Counter(wanted) == Counter(ask.intent for ask in reading.asks)


def loses_an_ask(example, reading):
    """Whether one of its asks neither has a quote to itself nor is marked as unaccounted."""

    def shared(stretch, start, end):
        return min(stretch.end, end) - max(stretch.start, start)

    def marked(stretch):
        enough = min(12, (stretch.end - stretch.start) / 2)  # Characters: two or three words.
        return any(shared(stretch, *span) >= enough for span in reading.unaccounted)

    wanted = [each for each in example.stretches if each.begins_an_ask and not marked(each)]
    return not any(
        all(shared(each, ask.start, ask.end) > 3 for each, ask in zip(wanted, asks, strict=True))
        for asks in permutations(reading.asks, len(wanted))
    )


def shipped(examples):
    for name, each in routers().items():
        report(name, learning.outcomes(each, examples, route_for), each.threshold)
    router = routers()["with the encoder"]
    readings = [local.read_with(router, example.text) for example in examples]
    for route in "triage", "returns", "damage":
        sent = [reading for reading in readings if route_for(reading) == route]
        flagged = Share(sum(bool(reading.unaccounted) for reading in sent), len(sent))
        print(f"routed to {route} with unaccounted text: {flagged}")
    second_asks(router, examples)
    speed(router, examples)


def trained(examples):
    """Threshold and weights both come from the other folds, as `train_router` would make them."""
    remembering, right, routed, covered, in_scope = embedder(), 0, 0, 0, 0
    random.Random(0).shuffle(examples)
    for fold in range(5):
        rest = [e for at, e in enumerate(examples) if at % 5 != fold]
        router, _ = learning.train(rest, route_for, remembering)
        outcomes = learning.outcomes(router, examples[fold::5], route_for)
        score = measure.score(outcomes, router.threshold)
        right, routed = right + score.precision.hits, routed + score.precision.total
        covered, in_scope = covered + score.coverage.hits, in_scope + score.coverage.total
        print(f"fold {fold + 1}: threshold {router.threshold:.2f}", flush=True)
    print(f"precision {Share(right, routed)}\ncoverage  {Share(covered, in_scope)}")


def second_asks(router, examples):
    """Join messages with different labels, and see what becomes of each of the two."""
    rng = random.Random(0)
    by_label = {}
    for example in examples:
        by_label.setdefault(example.labels[0], []).append(example)
    total = Counter()
    for name, join in JOINS.items():
        fates = Counter()
        for _ in range(PAIRS):
            pair = [rng.choice(by_label[label]) for label in rng.sample(sorted(by_label), 2)]
            first, second = pair[0].text.rstrip(".!? "), pair[1].text
            text = join.format(first, second)
            fates[fate(local.read_with(router, text), pair, len(text) - len(second))] += 1
        print(f"second ask, {name}: {dict(fates.most_common())}")
        total += fates
    for name, count in total.most_common():
        print(f"  {name}: {Share(count, total.total())}")


def fate(reading, pair, second_starts):
    intents = {ask.intent for ask in reading.asks}
    if len(intents) > 1 and all(intents.intersection(example.labels) for example in pair):
        return "both found"
    places = [(ask.start, ask.end) for ask in reading.asks] + list(reading.unaccounted)
    middles = [(start + end) / 2 for start, end in places]
    if middles and min(middles) < second_starts < max(middles):
        return "both shown, as asks or unaccounted"
    if reading.unaccounted:
        return "other text unaccounted"
    one, other = (example.labels[0] for example in pair)
    if one in REMEDIES.get(other, ()) or other in REMEDIES.get(one, ()):
        return "merged as a problem and its remedy"
    return "lost, but sent to a person" if route_for(reading) == "person" else "lost"


def speed(router, examples):
    rng = random.Random(0)
    seconds = []
    for _ in range(200):
        words = " ".join(example.text for example in rng.sample(examples, 40)).split()
        started = time.thread_time()
        local.read_with(router, " ".join(words[:200]))
        seconds.append(time.thread_time() - started)
    p95 = statistics.quantiles(seconds, n=20)[-1]
    print(f"200 words: median {statistics.median(seconds) * 1000:.0f} ms, p95 {p95 * 1000:.0f} ms")
    started = time.thread_time()
    for example in examples:
        local.read_with(router, example.text)
    print(f"these messages: {len(examples) / (time.thread_time() - started):.0f} a second a core")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["calibrate", "written", "shipped", "trained"])
    parser.add_argument("file", type=Path, nargs="?")
    args = parser.parse_args()
    if args.what == "calibrate":
        calibrate()
    elif args.what == "written":
        written()
    elif not args.file:
        parser.error(f"{args.what} needs a FILE")
    else:
        examples: list[Example] = examples_in(args.file)
        (shipped if args.what == "shipped" else trained)(examples)


if __name__ == "__main__":
    main()
