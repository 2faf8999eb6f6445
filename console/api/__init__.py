"""The JSON API. docs/api.md describes it."""

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from ninja import NinjaAPI

from accounts.errors import Refused
from console.access import public
from console.api import approvals, audit, orders, tickets
from console.api.shared import READERS, PerCaller, StorableJson
from console.pages.api_reference import Reference
from console.responses import status_of

api = NinjaAPI(
    title="Answerable",
    version="1",
    auth=READERS,
    parser=StorableJson(),
    throttle=PerCaller(),
    docs=Reference(),
    docs_decorator=lambda view: public(require_safe(view)),
)
api.add_router("", tickets.router)
api.add_router("", approvals.router)
api.add_router("", audit.router)
api.add_router("", orders.router)


@api.exception_handler(Refused)
def refused(request: HttpRequest, error: Refused) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=status_of(error))


@api.exception_handler(RequestDataTooBig)
def too_big(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return api.create_response(request, {"detail": "The request is too large."}, status=413)
