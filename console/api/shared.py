"""Who may call the API, and how its lists are paged."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet, TextChoices
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.parser import Parser
from ninja.security import HttpBearer, SessionAuth
from ninja.throttling import BaseThrottle
from pydantic import WithJsonSchema

from accounts.models import Token
from accounts.tokens import digest_of, live_tokens
from console.inputs import storable_values
from console.limits import within_limit
from shop.prepared import prepared

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")
Id = Annotated[int, Field(ge=0, lt=2**63)]
# The pattern applies only to an amount that is sent as a string.
AS_MONEY: dict[str, Any] = {"examples": ["9.95"], "pattern": r"^[0-9]+(\.[0-9]+)?$"}
MINUTE = 60
tokens_with = prepared(live_tokens)


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return tokens_with.first(digest_of(token))


TOKEN = TokenAuth()
PERSON = SessionAuth()  # Checks the CSRF token too.
READERS = [TOKEN, PERSON]


class PerCaller(BaseThrottle):
    """Ninja's own throttles keep a list of every request, which is too slow at this rate."""

    def allow_request(self, request: Any) -> bool:
        caller = f"api {type(request.auth).__name__} {request.auth.pk}"
        return within_limit(caller, settings.API_RATE, MINUTE)

    def wait(self) -> float:
        return MINUTE


class StorableJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return storable_values(super().parse_body(request))


class Paging(Schema):
    after: Id = 0
    limit: int = Field(100, ge=1, le=500)


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None


class Problem(Schema):
    detail: str | list[dict[str, Any]]


def spelled_out(choices: type[TextChoices]) -> WithJsonSchema:
    """The description names an enum by its class, and several of ours are called State."""
    return WithJsonSchema({"type": "string", "enum": choices.values})


def described(example: str = "", **limits: int | str) -> Any:
    """JSON Schema limits, for the description only: what enforces them gives a plainer refusal."""
    return Field(examples=[example] if example else None, json_schema_extra={**limits})


def problems(*statuses: int) -> dict[int, type[Schema]]:
    return dict.fromkeys((400, 401, 422, 429, *statuses), Problem)


def page_of(
    request: HttpRequest, rows: QuerySet[Row], paging: Paging, shown: Callable[[Row], Any]
) -> dict[str, Any]:
    """By id, so that a list changing between pages neither skips nor repeats a row."""
    found = list(rows.filter(pk__gt=paging.after).order_by("pk")[: paging.limit + 1])
    following = None
    if len(found) > paging.limit:
        found.pop()
        query = request.GET.copy()
        query["after"] = str(found[-1].pk)
        following = request.build_absolute_uri(f"{request.path}?{query.urlencode()}")
    return {"items": [shown(row) for row in found], "next": following}
