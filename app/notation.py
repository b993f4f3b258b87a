"""Numbers and dates as people write them in text: `$1,299.50`, `12,5 kg`, `25/12/2023`."""

import math
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import dateutil.parser

Notation = Literal["decimal-point", "decimal-comma", "day-first", "month-first"]
Meaning = Literal["number", "date"]

NOTATIONS: dict[Meaning, tuple[Notation, Notation]] = {
    "number": ("decimal-point", "decimal-comma"),
    "date": ("day-first", "month-first"),
}
DOUBTS: dict[Meaning, str] = {
    "number": "could be thousands or decimals",
    "date": "could have the day or the month first",
}
MEASURES = ("%", "mg", "g", "kg", "oz", "lb", "mm", "cm", "m", "km", "in", "ft", "ml", "l")

_LONGEST = 48
# Minus signs and dashes, and the full-width forms of East Asian keyboards.
_PLAIN = str.maketrans("\u2212\u2013\u2014\uffe5", "---¥") | {
    code + 0xFEE0: code for code in range(0x21, 0x7F)
}
_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "R$": "BRL", "zł": "PLN"}
_SIGNS |= {"₽": "RUB", "руб": "RUB", "₺": "TRY", "TL": "TRY", "₩": "KRW", "원": "KRW"}  # noqa: RUF001
# Not any three capitals, or ABC123 would be a price.
_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY "
    "KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD "
    "THB TRY TWD UAH USD VND ZAR"
)
_CURRENCY = (
    r"[A-Z]{0,3}[$¢-¥֏؋৳฿៛﷼\u20a0-\u20c0]|(?:kr|Kr|Fr|Rs|Rp|руб|грн|лв)\.?|zł|Kč|Ft|lei|円|元|원|đ|"  # noqa: RUF001
    # With digits right behind them, these would be the numbers of parts.
    r"(?:R|RM|TL)(?!\d+$)|" + _CODES.replace(" ", "|")
)
# Where these are spent, a comma is never the decimal mark.
_COMMA_GROUPS = re.compile(r"(?!R\$|ARS?\$|CLP?\$|COL?\$)[A-Z]*\$|[£¥₹₩₱₪฿円元원]|Rs\.?|RM")
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?)(?:(?P<before>{_CURRENCY})\s?(?P<minus>-?))?"
    r"(?P<digits>[.,]?\d(?:[\d.,\s'\u2019]*\d)?)(?P<power>[eE](?:[-+]\d+|\d))?(?:[.,]-)?"
    rf"(?:\s?(?P<after>{_CURRENCY}|{'|'.join(MEASURES)}))?(?P<closed>\)?)"
)
# In thousands, or in India's lakhs.
_GROUPED = r"(?:\d*|[1-9]\d{{0,2}}(?:[{1}]\d{{3}})+|[1-9]\d?(?:[{1}]\d\d)+,\d{{3}})(?:[{0}]\d+)?"
_DIGITS: dict[Notation, tuple[str, re.Pattern[str]]] = {
    "decimal-point": (".", re.compile(_GROUPED.format(".", r",\s'\u2019"))),
    "decimal-comma": (",", re.compile(_GROUPED.format(",", r".\s'\u2019"))),
}
# A leading zero, or more digits than a float keeps.
CODE = re.compile(r"0\d+|\d{16,}")

_TIME = (
    r"(?P<time>(?:T|,? )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?"
    r"(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# 2024.1.5 and 1.2.10 are more likely versions, and 12-05-33 a code.
_YEAR_FIRST = re.compile(
    rf"(\d{{4}})([-/:]|\.(?=\d\d\.\d\d))(\d\d?)[-/:.](\d\d?){_TIME}", re.IGNORECASE
)
_YEAR_LAST = re.compile(
    rf"(?=.{{3,5}}[-/.]\d{{4}}|\d+/|\d\d\.\d\d\.)(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}",
    re.IGNORECASE,
)
# As in China, Japan and Korea.
_EAST_ASIAN = re.compile(r"^(\d{4})(?:[年년] ?|\. )(\d\d?)[月월.] ?(\d\d?)[日일.]?")
_MONTH_NAMED = re.compile(
    rf"(?:[a-z]+, )?(?:\d\d?(?:\.|st|nd|rd|th)?[-/ ]{_MONTH}|{_MONTH}\.? \d\d?(?:st|nd|rd|th)?)"
    rf",?[-/ ](?:\d{{4}}|\d\d){_TIME}",
    re.IGNORECASE,
)
_DATED = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|^\d\d?([-/.])\d\d?\1\d\d$")
_SORTS_AS_DATE = re.compile(r"\d{4}-\d\d")

_IDENTIFIER_NAME = re.compile(
    r"(?:^|[\W_])(?:(?:sku|ean|upc|gtin|isbn|barcode|zipcode|postcode|postal)(?![a-z])"
    # These are also things that a shop sells, as in phone_battery.
    r"|(?:zip|phone)(?:$|[\W_]?(?:\d|n[or]\b|num|code|id\b|mobile|cell|home|work|office)))"
)
_QUANTITY_NAME = re.compile(
    r"price|cost|amount|(?:^|[\W_])(?:count|total|qty|quantity|stock|rating|score|year|fee"
    r"|weight|width|height|length|date|added|updated)s?(?![a-z])"
)


class Reading(NamedTuple):
    """What a text could mean."""

    meaning: Meaning
    values: dict[Notation | None, Any]
    """Under None if the notation makes no difference; otherwise under each one that fits."""
    unit: str = ""
    """A currency or a measure, as written."""

    @property
    def standard_unit(self) -> str:
        unit = self.unit.rstrip(".")
        return _SIGNS.get(unit, unit)

    @property
    def is_doubtful(self) -> bool:
        return len(self.values) > 1

    def value(self, notation: Notation | None) -> Any:
        """The notation matters only where there is doubt."""
        return self.values[notation] if self.is_doubtful else next(iter(self.values.values()))


def names_quantity(key: str) -> bool:
    return bool(_QUANTITY_NAME.search(key.lower()))


def names_identifier(key: str) -> bool:
    """True of `sku` and `home_phone`, but not of `phone_price`."""
    return bool(_IDENTIFIER_NAME.search(key.lower())) and not names_quantity(key)


def is_meant_as_date(text: str) -> bool:
    """For a text that cannot be read: true of `4. März 2024`, which does not sort as dates do."""
    return bool(_DATED.search(text)) and not _SORTS_AS_DATE.match(text)


def read(text: str) -> Reading | None:
    return _read(text.strip().translate(_PLAIN)) if len(text) <= _LONGEST else None


@lru_cache(4096)
def _read(text: str) -> Reading | None:
    return _date(text) or _number(text)


def _reading(meaning: Meaning, values: dict[Any, Any], unit: str = "") -> Reading | None:
    if len(values) == 2 and len(distinct := set(values.values())) == 1:
        values = {None: distinct.pop()}
    return Reading(meaning, values, unit) if values else None


def _number(text: str) -> Reading | None:
    if not (found := _AMOUNT.fullmatch(text)) or CODE.fullmatch(text):
        return None
    sign, before, minus, digits, power, after, closed = found.groups("")
    unit = after or before
    if (sign == "(") != bool(closed):
        return None
    if sign in ("+", "(") and not (unit or re.search("[.,]", digits)):
        return None  # A telephone number, or a footnote.
    values = {}
    for notation, (mark, fitting) in _DIGITS.items():
        if fitting.fullmatch(digits):
            plain = re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + power
            if math.isfinite(float(plain)):
                number = int(plain) if plain.isdecimal() else float(plain)
                values[notation] = -number if sign in ("-", "(") or minus else number
    if len(values) == 2 and "," in digits and _COMMA_GROUPS.fullmatch(before or after):
        del values["decimal-comma"]  # $1,299 is not a dollar and some cents.
    return _reading("number", values, unit)


def _date(text: str) -> Reading | None:
    text = re.sub(r"(?<=\d)\. (?=\d)", ".", _EAST_ASIAN.sub(r"\1-\2-\3", " ".join(text.split())))
    spelled: dict[Notation | None, str] = {}
    if found := _YEAR_FIRST.fullmatch(text):
        year, _, month, day, time = found.groups("")
        spelled[None] = f"{year}-{month:0>2}-{day:0>2}{time}"
    elif found := _YEAR_LAST.fullmatch(text):
        first, _, second, year, time = found.groups("")
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year  # As POSIX has it.
        spelled["day-first"] = f"{year}-{second:0>2}-{first:0>2}{time}"
        spelled["month-first"] = f"{year}-{first:0>2}-{second:0>2}{time}"
    values: dict[Notation | None, datetime] = {}
    with suppress(ValueError, OverflowError):
        if _MONTH_NAMED.fullmatch(text):
            values[None] = _checked(dateutil.parser.parse(text, dayfirst=True))
    for notation, iso in spelled.items():
        with suppress(ValueError, OverflowError):
            values[notation] = _checked(_moment(iso))
    return _reading("date", values)


def _moment(iso: str) -> datetime:
    """A date in ISO's form, and a time in any."""
    try:
        return datetime.fromisoformat(iso)
    except ValueError:
        return dateutil.parser.parse(
            iso[10:].lstrip("T,"), default=datetime.fromisoformat(iso[:10])
        )


def _checked(moment: datetime) -> datetime:
    moment.utcoffset()  # Raises for an offset of a day or more.
    return moment
