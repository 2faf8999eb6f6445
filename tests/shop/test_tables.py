import io
from datetime import UTC, date, datetime
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.errors import Refused
from shop.tables import Columns, read_table, sources
from shop.tables.values import parse_amount, parse_moment

COLUMNS = Columns(
    {"text": ["message"], "at": [], "sum": []}, required=["text"], dates=["at"], amounts=["sum"]
)


def opened(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), COLUMNS, **options)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_any_separator_and_encoding_under_a_title(encoding, separator):
    text = 'Export of May\r\n\r\n MESSAGE ,At\r\n"Señor Müller’s\ncafé",x\r\n,\r\nlast\r\n'
    with opened(text.replace(",", separator).encode(encoding)) as table:
        rows = [(row.number, row["text"], row["at"], row["sum"]) for row in table]
    assert rows == [(4, "Señor Müller’s\ncafé", "x", ""), (6, "last", "", "")]


def test_an_accent_far_into_the_file_decides_its_encoding():
    with opened(("text\n" + "plain\n" * 50_000 + "José Müller\n").encode("cp1252")) as table:
        assert list(table)[-1]["text"] == "José Müller"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2", "needs the columns “text”"),
        ("at,sum\n1,2", "row 1 has no column for “text”"),
        ("text,Text\n1,2", "more than one column"),
        ('text,at\nfine,1\n"open,2\nnext,3', "Row 3: a quotation mark"),
        ("text,at\none, two,3", "Row 2: it has 3 cells"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a text file"),
        (workbook([["text"], ["a"]], [["text"], ["b"]]), "all hold such a table"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(Refused, match=cause), opened(content) as table:
        list(table)


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(sources, "LARGEST_READ_WHOLE", 0)


def rewritten(content, old, new):
    with ZipFile(io.BytesIO(content)) as book, ZipFile(file := io.BytesIO(), "w") as copy:
        assert any(old in book.read(name) for name in book.namelist())
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(old, new))
    return file.getvalue()


def test_a_sheet_that_understates_its_size_is_read_to_its_end(either_way):
    content = rewritten(workbook([["at", "text"], [1, "a"], [2, "b"]]), b"A1:B3", b"A1:A1")
    with opened(content) as table:
        assert [row["text"] for row in table] == ["a", "b"]


def test_a_sheet_that_breaks_off_is_refused(either_way):
    content = rewritten(workbook([["text"], ["a"], ["b"]]), b'<row r="3">', b"</c></c><")
    with pytest.raises(Refused, match="not a workbook"), opened(content) as table:
        list(table)


def test_a_workbook_s_cells_keep_their_types_and_row_numbers(either_way):
    rows = [[], [None, "text", "at", "sum"], [None, 357962501027, date(2025, 3, 4), 1.234, "Note"]]
    with opened(workbook([["Notes"]], rows)) as table:
        (row,) = table
        assert (row.number, row["text"]) == (3, "357962501027")
        assert table.date(row["at"]) == date(2025, 3, 4)
        assert table.amount(row["sum"]) == Decimal("1.234")


def test_a_formula_s_error_is_not_a_blank(either_way):
    with opened(workbook([["text", "sum"], ["a", "#REF!"]])) as table:
        assert [row["sum"] for row in table] == ["#REF!"]


def test_dates_that_excel_half_converted_are_refused(either_way):
    rows = [["text", "at"], ["a", date(2025, 3, 4)], ["b", "25/04/2025"]]
    with pytest.raises(Refused, match="swapped"), opened(workbook(rows)) as table:
        [table.date(row["at"]) for row in table]


@pytest.mark.parametrize(
    ("other", "day"), [("25/04/2025", date(2025, 4, 3)), ("04/25/2025", date(2025, 3, 4))]
)
def test_a_later_row_settles_the_order_of_day_and_month(other, day):
    with opened(f"text,at\na,03/04/2025\nb,{other}") as table:
        assert [table.date(row["at"]) for row in table] == [day, date(2025, 4, 25)]


@pytest.mark.parametrize("others", ["", "b,25/04/2025\nc,04/25/2025"])
def test_an_unsettled_date_is_refused_until_the_caller_says(others):
    content = f"text,at\na,03/04/2025\n{others}"
    with pytest.raises(Refused, match="day or the month"), opened(content) as table:
        table.date("03/04/2025")
    with opened(content, day_first=True) as table:
        assert table.date("03/04/2025") == date(2025, 4, 3)


@pytest.mark.parametrize(
    ("other", "currency", "amount"),
    [("9,95", "EUR", "1.234"), ("9.95", "USD", "1234"), ("500", "JPY", "1234")],
)
def test_other_amounts_settle_a_lone_comma(other, currency, amount):
    with opened(f"text;sum\na;1,234\nb;{other}") as table:
        assert table.amount("1,234", currency) == Decimal(amount)


def test_swiss_and_indian_grouping():
    assert parse_amount("123'456.50") == parse_amount("1,23,456.50") == Decimal("123456.5")


def test_an_unsettled_amount_is_refused():
    with pytest.raises(Refused, match="decimal mark"), opened("text;sum\na;1.234") as table:
        table.amount("1.234", "EUR")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**11), st.sampled_from(["en_US", "de_DE", "fr_FR", "en_IN"]))
def test_an_amount_reads_the_same_in_any_locale(cents, locale):
    amount = Decimal(cents) / 100
    assert parse_amount(format_decimal(amount, "#,##0.00", locale=locale)) == amount


@pytest.mark.parametrize("text", ["$9.95", "9,95 €", "USD 9.95", "'9.95", "9.95E+00", "９．９５"])
def test_spellings_of_an_amount(text):
    assert parse_amount(text) == Decimal("9.95")


@pytest.mark.parametrize("text", ["inf", "1.2.3", "1,23,4", "about 9", "9 95", "10%", "€9.95"])
def test_what_is_not_an_amount_in_dollars(text):
    with pytest.raises(Refused):
        parse_amount(text, "USD")


@pytest.mark.parametrize(
    "text",
    [
        *("2025-03-14 15:30", "2025/3/14 3:30 PM", "14.03.2025 15:30:00", "3/14/25 15:30"),
        *("2025-03-14 17:30:00 +0200", "2025-03-14T15:30:00Z", "Fri, 14 Mar 2025 10:30 EST"),
        *("March 14th, 2025 at 3:30pm", "14. März 2025 15:30", "14 de marzo de 2025 15:30"),
        *("14-Mar-25 15:30", "45730.645833", "1741966200", "2025-03-14 17:30 GMT+2"),
        *("Mar 14, 2025 15:30", "20250314T153000", "2025年3月14日 15:30"),
    ],
)
def test_spellings_of_a_moment(text):
    assert parse_moment(text) == datetime(2025, 3, 14, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["March 2025", "14 March", "31/02/2025", "soon", "5", "1/2", "0000-00-00"]
)
def test_a_gap_in_a_date_is_never_filled_in(text):
    with pytest.raises(Refused):
        parse_moment(text)
