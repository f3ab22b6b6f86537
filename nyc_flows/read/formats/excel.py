"""Reads a sheet of an Excel workbook with openpyxl.

The sheet is streamed to a temporary CSV file, so that titles, headers, totals and types are found as they are in CSV.
"""

import csv
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.styles.numbers import is_datetime
from openpyxl.utils.escape import unescape

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.read.formats.csv.reader import read_csv
from nyc_flows.read.formats.zip_archive import DAMAGED, refuse_unsafe_members
from nyc_flows.read.inference.converter import RowConverter
from nyc_flows.read.inference.names import refuse_many_columns
from nyc_flows.read.inference.rows import TypedRows
from nyc_flows.read.listing.objects import FetchedObject
from nyc_flows.spec.read import ReadSpec

MOST_SHARED_BYTES = 128 << 20
"""The limit on a workbook's distinct texts and its styles, which openpyxl holds in memory."""

_DECIMAL_COMMA = re.compile(r"\s*-?(?![1-9]\d{0,2},\d{3}\s*$)\d[\d.\s]*,\d+\s*")
_POINT_BEFORE_THREE_DIGITS = re.compile(r"\s*-?[1-9]\d{0,2}\.\d{3}\s*")

# openpyxl has no error class for a damaged workbook. An error in its XML is a SyntaxError.
_UNREADABLE = (*DAMAGED, SyntaxError, LookupError, ValueError, TypeError)


def read_excel(file: FetchedObject, converter: RowConverter) -> Iterator[TypedRows]:
    """The rows of the sheet that the connector names, or of the only one."""
    spec = converter.spec
    as_written = {"format": "csv", "encoding": "utf-8", "delimiter": ",", "quote": '"', "escape": None}
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:
        path = Path(scratch, "sheet.csv")
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                _write_rectangle(_sheet_rows(file, spec), path, file.key)
        except _UNREADABLE as error:
            raise FlowsError(
                f"Cannot read {file.key}: it is truncated, encrypted or not an .xlsx workbook ({error}). "
                "Save it again as .xlsx, with no password."
            ) from None
        yield from read_csv([file._replace(path=path)], converter, spec.model_copy(update=as_written))


def _sheet_rows(file: FetchedObject, spec: ReadSpec) -> Iterator[list[str]]:
    _refuse_large_workbook(file)
    with ExitStack() as resources:
        sheet = _choose_sheet(_open_sheets(file, resources, values=True), spec, file.key)
        formulas = _FormulaFinder(file, sheet.title, resources)
        marks = _TextNumbers(file.key)
        for cells in sheet.iter_rows():
            for cell in cells:
                if isinstance(cell.value, str) and spec.decimal is None:
                    marks.check(cell)
                # A formula whose result is empty text has the type "str".
                if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n" and formulas.has(cell):
                    raise FlowsError(
                        f"Cell {cell.coordinate} of {file.key} has a formula and no result, as when a program wrote "
                        "the workbook. Open it in a spreadsheet and save it."
                    )
            yield [_cell_text(cell, spec.decimal or ".") for cell in cells]


def _refuse_large_workbook(file: FetchedObject) -> None:
    with zipfile.ZipFile(file.path) as archive:
        parts = archive.infolist()
    refuse_unsafe_members(file, parts)
    shared = sum(part.file_size for part in parts if part.filename.lower().endswith(("strings.xml", "styles.xml")))
    if shared > MOST_SHARED_BYTES:
        raise FlowsError(
            f"The distinct texts and styles of {file.key} take {shared >> 20:,} MB, and the limit is "
            f"{MOST_SHARED_BYTES >> 20} MB. Save the sheet as CSV."
        )


def _open_sheets(file: FetchedObject, resources: ExitStack, *, values: bool) -> dict[str, Any]:
    """The sheets by name. With `values`, a formula's cell holds its last result."""
    stored = resources.enter_context(file.path.open("rb"))
    workbook = resources.enter_context(
        closing(openpyxl.load_workbook(stored, read_only=True, data_only=values, keep_links=False))
    )
    for sheet in workbook.worksheets:
        # Some programs state too small a size, which would cut rows off.
        sheet.reset_dimensions()
    return {sheet.title: sheet for sheet in workbook.worksheets}


def _choose_sheet(sheets: dict[str, Any], spec: ReadSpec, key: str) -> Any:
    if spec.sheet:
        by_lower_name = {name.lower(): sheet for name, sheet in sheets.items()}
        if spec.sheet.lower() not in by_lower_name:
            raise FlowsError(f"{key} has no sheet '{spec.sheet}'.{suggest(spec.sheet, sheets)}")
        return by_lower_name[spec.sheet.lower()]
    visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"] or list(sheets)
    filled = [name for name in visible if _has_value(sheets[name])] if len(visible) > 1 else visible
    if len(filled) > 1:
        raise FlowsError(f"{key} has data in the sheets {', '.join(map(repr, filled))}. Set sheet to the one to read.")
    return sheets[(filled or visible)[0]]


def _has_value(sheet: Any) -> bool:
    return any(value is not None for row in sheet.iter_rows(values_only=True) for value in row)


class _TextNumbers:
    """Watches the numbers that are stored as text. Beside 12,5 the text 1.007 may be a thousand and seven."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._has_decimal_comma = False
        self._doubtful: Any = None

    def check(self, cell: Any) -> None:
        """Raises once the sheet has shown both."""
        if _DECIMAL_COMMA.fullmatch(cell.value):
            self._has_decimal_comma = True
        elif self._doubtful is None and _POINT_BEFORE_THREE_DIGITS.fullmatch(cell.value):
            self._doubtful = cell
        if self._has_decimal_comma and self._doubtful is not None:
            raise FlowsError(
                f"The text '{self._doubtful.value}' in cell {self._doubtful.coordinate} of {self._key} may have a "
                "decimal mark or a thousands separator. Set decimal to '.' or ','."
            )


class _FormulaFinder:
    """Tells an empty cell from a formula with no result. That takes a second pass, which starts at the first doubt."""

    def __init__(self, file: FetchedObject, sheet: str, resources: ExitStack) -> None:
        self._rows = self._read_rows(file, sheet, resources)
        self._number = 0
        self._row: tuple[Any, ...] = ()

    def has(self, cell: Any) -> bool:
        """Whether the cell has a formula. Cells must be asked about from the top down."""
        while self._number < cell.row:
            self._number, self._row = self._number + 1, next(self._rows)
        return self._row[cell.column - 1] is not None

    @staticmethod
    def _read_rows(file: FetchedObject, sheet: str, resources: ExitStack) -> Iterator[tuple[Any, ...]]:
        yield from _open_sheets(file, resources, values=False)[sheet].iter_rows(values_only=True)


def _cell_text(cell: Any, decimal_mark: str) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return repr(value).replace(".", decimal_mark)
        case datetime() if value.time() == time.min and is_datetime(cell.number_format.lower()) == "date":
            return value.date().isoformat()
        case timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            sign = "-" if value < timedelta(0) else ""
            return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        case str():
            # Excel writes a carriage return as _x000D_.
            return unescape(value) if "_x00" in value else value
        case _:
            return str(value)


def _write_rectangle(rows: Iterable[list[str]], path: Path, key: str) -> None:
    """Writes the columns from the first to the last that has a value. They are known only after the last row."""
    starts: set[int] = set()
    end = 0
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as ragged:
        writer = csv.writer(ragged)
        for row in rows:
            if filled := [position for position, field in enumerate(row) if field]:
                starts.add(filled[0])
                end = max(end, filled[-1] + 1)
                refuse_many_columns(end - min(starts), key)
            writer.writerow(row[:end] if filled else [])
        ragged.seek(0)
        start = min(starts, default=0)
        with path.open("w", encoding="utf-8", newline="") as rectangle:
            padded = (row[start:] + [""] * (end - len(row)) if row else [] for row in csv.reader(ragged))
            csv.writer(rectangle).writerows(padded)
