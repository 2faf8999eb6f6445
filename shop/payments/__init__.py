"""The payment back ends. `manual` has no provider: a person pays, and records the reference."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from accounts.errors import Refused
from shop.health import note_down, note_ok
from shop.models import Order
from shop.payments.interface import Provider, ProviderError

MANUAL, SANDBOX, STRIPE = "manual", "sandbox", "stripe"
PROVIDERS = {
    SANDBOX: "shop.payments.sandbox.Sandbox",
    STRIPE: "shop.payments.stripe_refunds.Stripe",
}


def check_setting() -> None:
    if settings.PAYMENTS not in (names := [MANUAL, *PROVIDERS]):
        raise ImproperlyConfigured(f"ANSWERABLE_PAYMENTS must be one of: {', '.join(names)}.")


def provider_for(backend: str) -> Provider:
    provider: Provider = import_string(PROVIDERS[backend])()
    return provider


def backend_for(order: Order) -> str:
    """An order that was not paid through Stripe is refunded by hand."""
    if settings.PAYMENTS == STRIPE and not order.payment_id.startswith(("pi_", "ch_", "py_")):
        return MANUAL
    return str(settings.PAYMENTS)


def check() -> str:
    """For the set-up page. It only reads."""
    if settings.PAYMENTS == MANUAL:
        return "Refunds are paid by hand, so there is no provider to reach."
    try:
        provider_for(settings.PAYMENTS).check()
    except ProviderError as trouble:
        note_down("payments", str(trouble))
        raise Refused(str(trouble)) from trouble
    note_ok("payments")
    return f"{money_notice()}: payments and refunds can be looked up."


def has_outside_provider() -> bool:
    return settings.PAYMENTS not in (MANUAL, SANDBOX)


def money_is_real() -> bool:
    on_test_key = settings.STRIPE_API_KEY.startswith(("sk_test_", "rk_test_"))
    return settings.PAYMENTS != SANDBOX and not (settings.PAYMENTS == STRIPE and on_test_key)


def money_notice() -> str:
    """For every page."""
    if settings.PAYMENTS == STRIPE:
        return "Real money, through Stripe" if money_is_real() else "Stripe test mode"
    if has_outside_provider():
        return f"Real money, through {settings.PAYMENTS}"
    return "Real money, paid by hand" if money_is_real() else "Play money"
