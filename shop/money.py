"""Exact amounts in their currency."""

from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from babel.numbers import format_currency, get_currency_precision


@lru_cache(maxsize=200)
def smallest(currency: str) -> Decimal:
    return Decimal(1).scaleb(-get_currency_precision(currency))


def rounded(amount: Decimal, currency: str) -> Decimal:
    """To the currency's own places: none for yen, three for dinars."""
    return amount.quantize(smallest(currency), ROUND_HALF_UP)


def plain(amount: Decimal, currency: str) -> str:
    """For programs: 9.95"""
    return str(rounded(amount, currency))


@lru_cache(maxsize=256)  # One refund's amount is worded many times.
def shown(amount: Decimal, currency: str) -> str:
    """For people: $9.95"""
    return format_currency(amount, currency, locale="en_US")
