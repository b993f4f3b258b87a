"""Which type a CSV column has. All its cells decide, so that it is the same in every row."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

_CODE_NAME = re.compile(
    r"(?:^|[\W_])(?:sku|ean|upc|gtin|isbn|barcode|zip|zipcode|postcode|postal|phone)(?![a-z])"
)
_AMOUNT_NAME = re.compile("price|cost|amount")
# A leading zero, or more digits than a float keeps.
_CODE = re.compile(r"0\d+|\d{16,}")
_NO_VALUE = re.compile(r"n/?a|nan|null|none|-|#[a-z/0]+[!?]?", re.IGNORECASE)
_NUMBER_WITH_UNIT = re.compile(r"\W{0,2}\d[\d.,\s]*\D{0,4}")
_NOTATIONS = {
    mark: re.compile(
        rf"-?(?:\d+|[1-9]\d{{0,2}}(?:[{other}\s']\d{{3}})+|(?=[{mark}]))"
        rf"(?:[{mark}]\d+)?(?:[eE][-+]\d+|(?<=\d)[eE]\d)?"
    )
    for mark, other in (".,", ",.")
}
_GROUPING = {".": re.compile(r"[,\s']"), ",": re.compile(r"[.\s']")}
_TRUTH = {"true": True, "false": False}


class Column:
    def __init__(self, name: str, *, decimal_comma: bool) -> None:
        self.name = name
        self._marks = ".," if decimal_comma else "."
        self._is_code = bool(_CODE_NAME.search(name.lower()))
        self._cells = 0
        self._counts = Counter[str]()
        self._first: dict[str, str] = {}

    def see(self, text: str, line: int) -> None:
        if self._is_code or not text or _NO_VALUE.fullmatch(text):
            return
        self._cells += 1
        self._is_code = bool(_CODE.fullmatch(text))
        kinds = [m if _NOTATIONS[m].fullmatch(text) else f"not {m}" for m in self._marks]
        if text[0] in "[{" and _nested(text) is not None:
            kinds.append("nested")
        elif _NUMBER_WITH_UNIT.fullmatch(text):
            kinds.append("numeric")
            if "." in text or "," in text:
                kinds.append("marked")
            if "," in text:
                kinds.append("comma")
        elif text.lower() in _TRUTH:
            kinds.append("truth")
        for kind in kinds:
            self._counts[kind] += 1
            if kind not in self._first:
                self._first[kind] = f"line {line:,} has {text[:40]!r}"

    def reader(self) -> tuple[Callable[[str], Any], str | None]:
        """What turns a cell into its value, or into None; and any warning about the column."""
        counts, cells = self._counts, self._cells
        if self._is_code or not cells:
            return str, None
        if counts["truth"] == cells:
            return lambda text: _TRUTH.get(text.lower()), None
        if counts["nested"] == cells:
            return _nested, None
        mark = max(self._marks, key=counts.__getitem__)
        as_text = f"The column {self.name!r} is kept as text, which no range of numbers matches"
        if counts["."] == counts[","] == cells and counts["marked"]:
            doubt = f"{self._first['marked']}, which could be thousands or decimals"
            if counts["comma"]:
                return str, f"{as_text}: {doubt}."
            return partial(_number, "."), f"In the column {self.name!r}, {doubt}. Read as decimals."
        if counts[mark] == cells:
            return partial(_number, mark), None
        other = self._first[f"not {mark}"]
        # One "ask us" must not cost every other price its type. Sizes such as 38, 40, XL are text.
        if 2 * counts[mark] > cells and (counts["marked"] or _AMOUNT_NAME.search(self.name)):
            return partial(_number, mark), (
                f"The column {self.name!r} holds numbers, but {other}. "
                f"Such cells ({cells - counts[mark]:,}) are kept as text."
            )
        return str, f"{as_text}: {other}." if 2 * counts["numeric"] > cells else None


def _number(mark: str, text: str) -> int | float | str | None:
    if not _NOTATIONS[mark].fullmatch(text):
        return None if _NO_VALUE.fullmatch(text) else text
    plain = _GROUPING[mark].sub("", text).replace(",", ".")
    if not math.isfinite(number := float(plain)):
        return text
    return int(plain) if plain.lstrip("-").isdecimal() else number


def _nested(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
