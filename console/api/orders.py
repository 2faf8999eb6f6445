"""Other systems push orders and tracking here."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from django.http import Http404, HttpRequest
from ninja import Field, Router, Schema
from pydantic import BaseModel, BeforeValidator, ConfigDict

from accounts.errors import Refused
from console.api.shared import AS_MONEY, TOKEN, described, problems
from shop.health import note_ok
from shop.ledger import balance_of
from shop.models import Order
from shop.money import plain
from shop.orders import Item, OrderRecord, save_orders
from shop.orders.records import MOST_ITEMS, drop_included_tax
from shop.orders.saving import find_order, save_tracking

router = Router(tags=["orders"], auth=TOKEN)
# A date-time counts as the day that it names. Pydantic alone would read 0 as a day in 1970.
Day = Annotated[date, BeforeValidator(lambda v: date.fromisoformat(str(v).split("T")[0]))]
Amount = Annotated[Decimal, Field(ge=0, max_digits=30, json_schema_extra=AS_MONEY)]
# Pydantic alone would read false as 0, which would make the line's price an overcharge.
Quantity = Annotated[int, BeforeValidator(str), described(minimum=0)]


class Strict(BaseModel):
    # A misspelt "shipping" that was ignored would turn into an overcharge.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class ItemIn(Strict):
    item: str = described("Oak bookcase", minLength=1)
    sku: str = ""
    quantity: Quantity = 1
    unit_price: Amount


class TrackingIn(Strict):
    status: Order.Status | None = None
    carrier: str | None = None
    tracking_number: str | None = None
    expected_at: Day | None = None
    delivered_at: Day | None = None


class OrderIn(TrackingIn):
    """A field that is left out or null keeps its stored value."""

    order_id: str = described("A-1001", minLength=1)
    email: str = described("sam@example.com")
    name: str | None = None
    placed_at: Day
    status: Order.Status
    currency: str = described("USD", minLength=3)
    shipping: Amount
    tax: Amount | None = None
    discount: Amount | None = None
    paid: Amount
    refunded: Amount | None = None
    refunded_includes_ours: bool | None = Field(
        None, description="Whether `refunded` counts refunds paid through Answerable."
    )
    payment_id: str | None = None
    seller: str | None = None
    seller_email: str | None = None
    url: str | None = None
    items: list[ItemIn] = described(minItems=1, maxItems=MOST_ITEMS)


class OrdersIn(Strict):
    orders: list[OrderIn] = Field(min_length=1, max_length=1000)


class SavedOut(Schema):
    created: int
    updated: int
    unchanged: int
    notes: list[str]


class ItemOut(Schema):
    item: str
    sku: str
    quantity: int
    unit_price: str


class OrderOut(Schema):
    order_id: str
    email: str
    placed_at: date
    status: str
    carrier: str
    tracking_number: str
    expected_at: date | None
    delivered_at: date | None
    currency: str
    total: str
    paid: str
    refunded: str = Field(description="Through Answerable and elsewhere.")
    refunded_elsewhere: str
    items: list[ItemOut]


def record_of(given: OrderIn, place: int) -> OrderRecord:
    apart = {"order_id", "items", "refunded", "refunded_includes_ours"}
    fields = given.model_dump(exclude=apart, exclude_none=True)
    fields["currency"] = given.currency.upper()
    fields |= {name: fields[name].lower() for name in ("email", "seller_email") if name in fields}
    items = [Item(line.item, line.sku, line.quantity, line.unit_price) for line in given.items]
    record = OrderRecord(given.order_id, fields, items, given.refunded, row=place)
    record.includes_payouts = given.refunded_includes_ours
    drop_included_tax(record)
    return record


def shown_order(order: Order) -> dict[str, Any]:
    amounts = {
        "total": order.total,
        "paid": order.paid,
        "refunded": balance_of(order).refunded,
        "refunded_elsewhere": order.refunded_elsewhere,
    }
    named = {"order_id": order.number, "items": order.line_data}
    return vars(order) | named | {name: plain(a, order.currency) for name, a in amounts.items()}


def order_or_404(number: str) -> Order:
    if order := find_order(number):
        return order
    raise Http404


@router.post("/orders", response={200: SavedOut, **problems(413)})
def push_orders(request: HttpRequest, body: OrdersIn) -> dict[str, Any]:
    """Create or update up to 1,000 orders. If any is refused, none is saved."""
    for dry_run in (True, False):
        records = (record_of(given, place) for place, given in enumerate(body.orders))
        saved = save_orders(records, dry_run=dry_run)
        if saved.problems.count:
            raise Refused(" ".join(f"orders[{at}]: {text}" for at, text in saved.problems.listed))
    note_ok("orders")
    return vars(saved) | {"notes": saved.notes()}


@router.post("/orders/{path:order_id}/tracking", response={200: OrderOut, **problems(404)})
def push_tracking(request: HttpRequest, order_id: str, body: TrackingIn) -> dict[str, Any]:
    """Set the fields that are given; null clears one. A leading # in the number may be left out."""
    order = order_or_404(order_id)
    save_tracking(order, body.model_dump(exclude_unset=True))
    return shown_order(order)


@router.get("/orders/{path:order_id}", response={200: OrderOut, **problems(404)})
def get_order(request: HttpRequest, order_id: str) -> dict[str, Any]:
    return shown_order(order_or_404(order_id))
