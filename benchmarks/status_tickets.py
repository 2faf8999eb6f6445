"""Plays plain status questions as tickets, to see which close with no person.

python -m benchmarks.status_tickets
"""

import tempfile
from pathlib import Path

from agents.reading import corpus, mentions
from agents.reading.measure import Share
from benchmarks.rig import Figures, apart

MESSAGES = Path(__file__).with_name("messages")


def play(texts: list[str]) -> Figures:
    """Each buyer has one parcel on its way, under the number that they give if they give one."""
    # Django is set up only in the process that `apart` starts, for a folder of its own.
    from agents.inline import work_until_idle
    from benchmarks.workload import open_shop, store, unclosed
    from shop.models import Order, order_key
    from tests.fixtures import days_ago, make_order

    open_shop()
    on_its_way = {"status": "shipped", "delivered_at": None, "expected_at": days_ago(-2)}
    for at, text in enumerate(texts):
        email = f"buyer{at}@example.com"
        number = next(iter(mentions.references(text)), f"AB-{900_000 + at}")
        # Two messages may give the same number. The earlier ticket has been played by now.
        Order.objects.filter(key=order_key(number)).update(number=f"X{at}", key=f"X{at}")
        make_order(number, email=email, lines=(), **on_its_way)
        store([{"email": email, "text": text}])
        work_until_idle()
    return {"open": [ticket.request for ticket in unclosed()]}


def main() -> None:
    for kind in "studied", "unseen":
        texts = [example.text for example in corpus.load(MESSAGES / f"{kind}_status.txt")]
        with tempfile.TemporaryDirectory(prefix="answerable-bench-") as home:
            left = apart("benchmarks.status_tickets:play", Path(home), texts=texts)["open"]
        print(f"{kind}: closed with no person {Share(len(texts) - len(left), len(texts))}")


if __name__ == "__main__":
    main()
