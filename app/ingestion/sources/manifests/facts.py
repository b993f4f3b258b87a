"""The caption, rating, date and place that a row of a manifest chooses for its picture."""

import re
from typing import Any

from app import notation
from app.fields import ChosenFacts
from app.ingestion.sources.manifests.columns import NO_VALUE

FACT_FIELDS = (*ChosenFacts.model_fields, "latitude", "longitude")


def chosen_facts(cells: dict[str, Any]) -> dict[str, Any]:
    """`cells` are by the names of `FACT_FIELDS`. An empty one chooses nothing."""
    said = {name: cell for name, cell in cells.items() if not _is_empty(name, cell)}
    place = said.pop("place", None)
    if isinstance(place, str):
        between = r"\s*;\s*|,?\s+" if re.search(r"[;\s]", place) else ","
        place = re.split(between, place.strip("[]() "))
    if isinstance(place, list) and len(place) == 2:
        place = dict(zip(("latitude", "longitude"), place, strict=True))
    place = {k: said.pop(k) for k in ("latitude", "longitude") if k in said} or place
    if place:
        if not (isinstance(place, dict) and len(place) == 2):
            raise ValueError("place: give both a latitude and a longitude, as in 48.858, 2.294")
        said["place"] = {name: _number(cell) for name, cell in place.items()}
    if "rating" in said:
        said["rating"] = _number(said["rating"])
    if type(said.get("caption")) in (int, float):
        said["caption"] = str(said["caption"])
    return ChosenFacts.model_validate(said).facts()


def _is_empty(name: str, cell: Any) -> bool:
    return cell in (None, "") or (name != "caption" and bool(NO_VALUE.fullmatch(str(cell))))


def _number(cell: Any) -> Any:
    """Neither degrees nor stars reach a thousand, so a comma is a decimal mark."""
    if isinstance(cell, str) and (reading := notation.read(cell)) and not reading.unit:
        cell = reading.value("decimal-comma" if "," in cell else "decimal-point")
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
