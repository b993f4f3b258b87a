"""The JSON that Google Takeout puts beside each photo, and the names that it gives them."""

import json
import re
from typing import Any

from core.errors import InputError
from core.facts.dates import from_timestamp
from core.facts.values import Facts, caption_of, place_of

SHORTEST_CUT = 40  # Names are cut to 46 characters, or to a few more or less in other years.

_SUPPLEMENT = "supplemental-metadata"
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDITED = re.compile(
    r"-(edited|effects|smile|mix|bearbeitet|bewerkt|modifié|modificato|editado|editat|edytowane"
    r"|redigerad|redigert|redigeret|muokattu|upraveno|ha editado|編集済み|изменено)$"
)
_OWN_KEYS = ("photoTakenTime", "creationTime", "geoData", "geoDataExif")


def described_by(name: str) -> tuple[str, str]:
    """For a JSON's name in lower case: what is left of its photo's name, and any `(1)`."""
    base, number = _numbered(name.removesuffix(".json"))
    front, dot, last = base.rpartition(".")
    return (front if dot and _SUPPLEMENT.startswith(last) else base), number


def originals_of(stem: str) -> list[tuple[str, str]]:
    """What a photo may have been called before Takeout renamed it, each with its `(1)`."""
    unedited = _EDITED.sub("", stem)
    base, number = _numbered(unedited)
    return list(dict.fromkeys([(stem, ""), (unedited, ""), (_EDITED.sub("", base), number)]))


def _numbered(stem: str) -> tuple[str, str]:
    if stem.endswith(")") and (match := _NUMBERED.fullmatch(stem)):
        return match[1], match[2] or ""
    return stem, ""


def read_takeout(content: bytes, stem: str | None = None) -> Facts | None:
    """None for other JSON. With `stem`, also for that of a photo whose title starts otherwise."""
    try:
        said = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not sound JSON ({error})") from error
    if not isinstance(said, dict):
        return None
    if not (any(key in said for key in _OWN_KEYS) or {"title", "description"} <= said.keys()):
        return None
    if stem and "title" in said and not _letters(str(said["title"])).startswith(_letters(stem)):
        return None

    def part(key: str) -> dict[str, Any]:
        return found if isinstance(found := said.get(key), dict) else {}

    places = (
        place_of(part(key).get("latitude"), part(key).get("longitude"))
        for key in ("geoData", "geoDataExif")
    )
    return Facts(
        caption=caption_of(said.get("description")),
        place=next(filter(None, places), None),
        # Its creationTime is that of the upload.
        taken_at=from_timestamp(part("photoTakenTime").get("timestamp")),
    )


def _letters(name: str) -> str:
    """Takeout replaces the others in the names of files."""
    return "".join(each for each in name.casefold() if each.isalnum())
