"""The API's reference, drawn from its OpenAPI description. Swagger UI fails axe's checks."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[str, Any]
CALLERS = {"TokenAuth": "a token", "SessionAuth": "a person's session"}
NOTES = {"default": "Default", "maximum": "At most", "maxItems": "At most"}


@dataclass(frozen=True)
class Field:
    name: str
    type: SafeString
    required: bool
    about: str


class Reference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        description = Description(api.get_openapi_schema(path_params=kwargs))
        context = {"calls": description.calls(), "objects": description.objects()}
        return render(request, "api/reference.html", context)


class Description:
    def __init__(self, openapi: Json) -> None:
        self.paths: Json = openapi["paths"]
        self.schemas: Json = openapi["components"]["schemas"]
        self.linked: list[str] = []

    def calls(self) -> list[Json]:
        return [
            self.call(method.upper(), path, operation)
            for path, operations in self.paths.items()
            for method, operation in operations.items()
        ]

    def call(self, method: str, path: str, operation: Json) -> Json:
        answers = {int(status): answer for status, answer in operation["responses"].items()}
        body = operation.get("requestBody")
        return {
            "id": operation["operationId"],
            "method": method,
            "path": path,
            "summary": operation["summary"].capitalize(),
            "about": with_code(operation.get("description", "")),
            "callers": [CALLERS[name] for scheme in operation["security"] for name in scheme],
            "parameters": [
                self.field(each["name"], each["schema"], each["required"])
                for each in operation["parameters"]
            ],
            "body": body and self.type_of(json_in(body)),
            "answers": [(n, self.type_of(json_in(answers[n]))) for n in answers if n < 400],
            "refusals": sorted(status for status in answers if status >= 400),
        }

    def objects(self) -> list[Json]:
        """Those that the calls link to, and those that they link to in turn."""
        found = []
        for name in self.linked:  # It grows as fields are described.
            schema = self.schemas[name]
            fields = [
                self.field(field, inner, field in schema.get("required", ()))
                for field, inner in schema["properties"].items()
            ]
            about = with_code(schema.get("description", ""))
            found.append({"id": name, "name": schema["title"], "about": about, "fields": fields})
        return found

    def field(self, name: str, schema: Json, required: bool) -> Field:
        notes = [f"{word} {schema[key]}." for key, word in NOTES.items() if schema.get(key)]
        about = with_code(" ".join([schema.get("description", ""), *notes]))
        return Field(name, self.type_of(schema), required, about)

    def type_of(self, schema: Json) -> SafeString:
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if "properties" not in self.schemas[name]:
                return self.type_of(self.schemas[name])
            if name not in self.linked:
                self.linked.append(name)
            return format_html('<a href="#{}">{}</a>', name, self.schemas[name]["title"])
        if "anyOf" in schema:
            return format_html_join(" or ", "{}", ([self.type_of(s)] for s in schema["anyOf"]))
        if "enum" in schema:
            return format_html_join(" ", "<code>{}</code>", ([value] for value in schema["enum"]))
        if "items" in schema:
            return format_html("list of {}", self.type_of(schema["items"]))
        return escape(schema.get("format") or schema.get("type", "any"))


def json_in(message: Json) -> Json:
    schema: Json = message["content"]["application/json"]["schema"]
    return schema


def with_code(text: str) -> SafeString:
    """Words between backticks are set as code."""
    pieces = enumerate(text.strip().split("`"))
    marked = ([format_html("<code>{}</code>", piece) if n % 2 else piece] for n, piece in pieces)
    return format_html_join("", "{}", marked)
