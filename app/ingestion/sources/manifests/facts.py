"""The caption, rating, date and place that a row of a manifest chooses for its picture."""

import re
from contextlib import suppress
from typing import Any

from app.fields import ChosenFacts

FACT_FIELDS = (*ChosenFacts.model_fields, "latitude", "longitude")


def chosen_facts(cells: dict[str, Any]) -> dict[str, Any]:
    """`cells` are by the names of `FACT_FIELDS`. An empty one chooses nothing."""
    said = {name: cell for name, cell in cells.items() if cell not in (None, "")}
    place = said.pop("place", None)
    if isinstance(place, str):
        between = r"\s*;\s*|,?\s+" if re.search(r"[;\s]", place) else ","
        place = re.split(between, place.strip("[]() "))
    if isinstance(place, list) and len(place) == 2:
        place = dict(zip(("latitude", "longitude"), place, strict=True))
    if not isinstance(place, dict | None):
        raise ValueError("place: write a latitude and a longitude, such as 48.858, 2.294")
    place = (place or {}) | {k: said.pop(k) for k in ("latitude", "longitude") if k in said}
    if place:
        said["place"] = {name: _number(cell) for name, cell in place.items()}
    if "rating" in said:
        said["rating"] = _number(said["rating"])
    if type(said.get("caption")) in (int, float):
        said["caption"] = str(said["caption"])
    return ChosenFacts.model_validate(said).facts()


def _number(cell: Any) -> Any:
    """Neither degrees nor stars reach a thousand, so a comma is a decimal mark."""
    with suppress(ValueError):
        number = float(str(cell).replace(",", "."))
        return int(number) if number.is_integer() else number
    return cell
