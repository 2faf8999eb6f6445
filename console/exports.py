"""CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

FORMULA_STARTS = tuple("=+-@＝＋－＠")


def cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Pass numbers as such."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(" ")[:19]
    if isinstance(value, str) and (
        value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r", "\n"))
    ):
        return f"'{value}"
    return value


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield "\ufeff"  # Without it, Excel does not read the file as UTF-8.
    lines = io.StringIO()
    # Quoting all text keeps a semicolon in it from starting a cell where that is the separator.
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        writer.writerow(map(cell, row))
        if lines.tell() > 2**16:  # Each piece is a write to the socket.
            yield lines.getvalue()
            lines.seek(0)
            lines.truncate()
    yield lines.getvalue()


def csv_response(
    filename: str, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> StreamingHttpResponse:
    response = StreamingHttpResponse(csv_lines(header, rows), "text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response
