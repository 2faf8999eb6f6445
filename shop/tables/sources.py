"""Turning a file into rows of text, in each way that it could be meant."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import chardet
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from accounts.errors import Refused

Rows = Iterator[list[str]]
Source = Callable[[], Rows]

SEPARATORS = ",;\t|"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Unpacked sizes. Reading a sheet whole is ten times quicker, and takes twice its size in memory.
LARGEST_READ_WHOLE = 64 * 2**20
LARGEST_WORKBOOK = 500 * 2**20
DAMAGED = (
    "This is not a workbook that can be opened: it is damaged, has a password, is a ZIP "
    "archive or has a stray cell far from the table. Save the table as CSV."
)
# What Excel, Notepad and shop systems write. A longer list misreads more short files.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "big5", "mac-roman"),
)
WESTERN = "Windows-1252"


class Number(str):
    """A workbook's numeric cell, whose point is a decimal point whatever the file's habit."""


class Moment(str):
    """A workbook's date cell."""


def encoding_of(file: BinaryIO) -> str:
    """Judged by the lines that tell encodings apart, however late in the file they come."""
    head = file.read(2048) + file.readline(2048)
    lines = iter(partial(file.readline, 2**20), b"")
    sample = head + b"".join(islice((line for line in lines if not line.isascii()), 200))
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=ENCODINGS, prefer_superset=True
    )
    # A few accents leave near ties, and English-speaking shops mostly write Windows-1252.
    best = max(guesses, key=lambda g: g["confidence"] * (1.15 if g["encoding"] == WESTERN else 1))
    encoding = best["encoding"]
    if encoding is None:
        raise Refused("This is not a text file or a workbook.")
    return encoding


def sources_of(path: Path) -> Iterator[tuple[str, Source]]:
    """Each sheet of a workbook with its name, or a text file under each separator."""
    with path.open("rb") as file:
        if file.peek(4).startswith(WORKBOOK_SIGNATURES):
            yield from sheets_of(file)
        else:
            encoding = encoding_of(file)
            yield from (("", partial(text_rows, path, encoding, mark)) for mark in SEPARATORS)


def text_rows(path: Path, encoding: str, separator: str) -> Rows:
    with path.open(encoding=encoding, newline="") as file:
        # Strict, because an unclosed quote would otherwise swallow the rows after it.
        rows = csv.reader(
            (line.replace("\0", "").strip("\ufeff\x1a") for line in file),
            delimiter=separator,
            skipinitialspace=True,
            strict=True,
        )
        done = 0
        try:
            for row in rows:
                done += 1
                yield [cell.strip() for cell in row]
        except csv.Error as error:
            raise Refused(
                f"Row {done + 1}: a quotation mark is misplaced or never closed, or a cell is "
                f"longer than {csv.field_size_limit():,} characters."
            ) from error
        except UnicodeError as error:
            raise Refused(
                f"After row {done}, the text is not valid {encoding}: the file is damaged or "
                "mixes encodings. Save it again as CSV UTF-8."
            ) from error


def sheets_of(file: BinaryIO) -> Iterator[tuple[str, Source]]:
    try:
        if zipfile.is_zipfile(file):
            archive = zipfile.ZipFile(file)
            unpacked = sum(part.file_size for part in archive.infolist())
            if unpacked > LARGEST_WORKBOOK:
                raise Refused("The workbook unpacks to more than 500 MB. Save it as CSV.")
            if unpacked > LARGEST_READ_WHOLE and "xl/workbook.xml" in archive.namelist():
                yield from streamed_sheets(file)
                return
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        for sheet in workbook.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                yield sheet.name, partial(sheet_rows, cells)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise Refused(DAMAGED) from error


def streamed_sheets(file: BinaryIO) -> Iterator[tuple[str, Source]]:
    import openpyxl  # It is large, and few processes need it.

    file.seek(0)
    try:
        workbook = openpyxl.load_workbook(BytesIO(file.read()), read_only=True, data_only=True)
    except Exception as error:  # It has no class for a damaged file.
        raise Refused(DAMAGED) from error
    for sheet in workbook.worksheets:
        width = sheet.max_column or 0
        sheet.reset_dimensions()  # Some programs understate them, and the rest would be cut off.
        yield sheet.title, partial(streamed_rows, sheet, width)


def streamed_rows(sheet: Any, width: int) -> Rows:
    try:
        for row in sheet.values:
            texts = ["" if cell is None else cell_text(cell) for cell in row]
            yield texts + [""] * (width - len(texts))
    except Exception as error:
        raise Refused(DAMAGED) from error


def sheet_rows(sheet: CalamineSheet) -> Rows:
    if sheet.height:
        rows = sheet.iter_rows(preserve_errors=True)
        yield from ([cell_text(cell) for cell in row] for row in rows)


def cell_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if type(cell) in (float, int):
        # Fifteen digits are all that a spreadsheet keeps; the rest is binary noise.
        return Number(f"{cell:.15g}")
    if isinstance(cell, date):
        return Moment(cell.isoformat())
    return str(cell).replace("\0", "").strip()
