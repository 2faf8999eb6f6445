"""Status questions played as tickets, to see which close with no person."""

from agents.inline import work_until_idle
from agents.reading import mentions
from benchmarks.rig import Figures
from benchmarks.workload import open_shop
from shop.models import Order
from tests.fixtures import days_ago, make_order
from tickets.intake import open_ticket
from tickets.models import Ticket


def play(texts: list[str]) -> Figures:
    """Each buyer has one parcel on its way, under the number that they give if they give one."""
    open_shop()
    on_its_way = {"status": "shipped", "delivered_at": None, "expected_at": days_ago(-2)}
    for at, text in enumerate(texts):
        email = f"buyer{at}@example.com"
        number = next(iter(mentions.references(text)), f"AB-{900_000 + at}")
        # Two messages may give the same number. The earlier ticket has been played by now.
        Order.objects.filter(number=number).update(number=f"EARLIER-{at}", key=f"EARLIER{at}")
        make_order(number, email=email, lines=(), **on_its_way)
        open_ticket(email, text)
        work_until_idle()
    return {"closed": Ticket.objects.filter(state=Ticket.State.CLOSED).count()}
