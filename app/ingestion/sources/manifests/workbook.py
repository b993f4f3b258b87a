"""A sheet of an Excel workbook, read as the CSV that it would be saved as."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl

from app.ingestion.sources.manifests.columns import NumberCell
from app.ingestion.sources.manifests.tables import Cells, Grid, find_header, names_columns
from core.errors import InputError

_PADDED = re.compile("0{2,}")


class Workbook(Grid):
    """The first visible sheet that names a known column, or else the first."""

    def __init__(self, path: Path, known: Collection[str] = ()) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # Of styles and extensions.
                sheets = {title: rows for title, rows in _sheets(path) if rows}
        except Exception as error:  # openpyxl has no error of its own for a damaged file.
            raise InputError(f"{path} is not a whole .xlsx workbook ({error}).") from error
        if not sheets:
            raise InputError(f"{path} is empty.")
        for title, rows in sheets.items():
            filled = ((at, _filled(cells)) for at, (_, cells) in enumerate(rows))
            sheets[title] = rows[find_header(filled, known, titles_are_certain=True) or 0 :]
        named = (t for t, rows in sheets.items() if names_columns(_filled(rows[0][1]), known))
        title = next(named, next(iter(sheets)))
        self._rows = sheets[title]
        super().__init__(path)
        if len(sheets) > 1:
            self.remarks.append(f"Of its {len(sheets)} sheets, only {title!r} was read.")

    def _cells(self) -> Iterator[Cells]:
        width = len(self._rows[0][1])
        for line, cells in self._rows:
            yield line, cells if isinstance(cells, str) else cells + [""] * (width - len(cells))


def _filled(cells: list[str] | str) -> list[str]:
    return [] if isinstance(cells, str) else list(filter(None, cells))


def _sheets(path: Path) -> Iterator[tuple[str, list[Cells]]]:
    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as values,
        closing(openpyxl.load_workbook(file, read_only=True)) as formulas,
    ):
        for pair in zip(values.worksheets, formulas.worksheets, strict=True):
            if pair[0].sheet_state == "visible":
                yield pair[0].title, list(_rows(*pair))


def _rows(values: Any, formulas: Any) -> Iterator[Cells]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs state them wrongly.
    for line, (row, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        # A formula whose value is empty text has the type "str".
        unsaved = [
            cell.coordinate
            for cell, formula in zip(row, written, strict=True)
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
        ]
        if unsaved:
            yield line, f"the formula in {unsaved[0]} has no value; save the file in a spreadsheet"
        elif any(cells := list(map(_text, row))):
            yield line, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime):
        return (value.date() if value.time() == time.min else value).isoformat()
    if type(value) not in (int, float):
        return str(value).strip()
    text = f"{value:.15G}" if isinstance(value, float) else str(value)
    if text.isdecimal() and _PADDED.fullmatch(cell.number_format):
        return text.zfill(len(cell.number_format))
    return NumberCell(text)
