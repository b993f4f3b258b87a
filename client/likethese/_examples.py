"""Examples of every kind, as the request that carries them."""

import io
import operator
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from likethese._http import Http
from likethese.arguments import Content, Crop, Examples, Stored
from likethese.errors import NotFoundError
from likethese.replies import Image, Outcome, Result

_ONLY_IN_JSON = ("forget", "forget_marks", "finished")
_LOOKED_UP_AT_ONCE = 15  # So that even the longest external ids fit an address.


def is_content(given: object) -> bool:
    return isinstance(given, os.PathLike | bytes | io.IOBase) or hasattr(given, "read")


def each_of(given: Any) -> Iterator[Any]:
    """One thing, or several."""
    is_one = isinstance(given, str) or is_content(given) or not isinstance(given, Iterable)
    return iter([given] if is_one else given)


def in_chunks(given: Any, size: int) -> Iterator[list[Any]]:
    rest = each_of(given)
    while chunk := list(islice(rest, size)):
        yield chunk


def name_of(content: Content) -> str:
    name = content if isinstance(content, os.PathLike) else getattr(content, "name", None)
    return as_text(Path(name).name) if isinstance(name, str | os.PathLike) else "unnamed"


def as_text(name: str) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read(content: Content) -> bytes:
    if isinstance(content, os.PathLike):
        return Path(content).read_bytes()
    return content if isinstance(content, bytes) else content.read()


def id_of(stored: Stored) -> int | str:
    """A text is an external id."""
    if not isinstance(stored, Image | Result | Outcome):
        return stored if isinstance(stored, str) else operator.index(stored)
    if stored.id is None:
        raise ValueError(f"{stored.name} was not stored, and so has no id")
    return stored.id


def ids_of(http: Http, images: Stored | Iterable[Stored]) -> list[int]:
    """For the calls that take no external ids."""
    keys = list(map(id_of, each_of(images)))
    known = {}
    for some in in_chunks({key for key in keys if isinstance(key, str)}, _LOOKED_UP_AT_ONCE):
        found = http.get("images", filter={"external_ids": some})["items"]
        known.update({each["external_id"]: each["id"] for each in found})

    def looked_up(key: str) -> int:
        if (stored := unicodedata.normalize("NFC", key)) not in known:
            detail = f"There is no image with external id {key!r}."
            raise NotFoundError(404, {"type": "not-found", "detail": detail})
        return int(known[stored])

    return [looked_up(key) if isinstance(key, str) else key for key in keys]


def request(
    http: Http, path: str, like: Examples, unlike: Examples, fields: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `Http.call`: JSON, or with files a form for the call's `/upload`."""
    body: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    files, boxes = [], []
    for side, examples in (("positive", like), ("negative", unlike)):
        for example in each_of(examples):
            crop = example if isinstance(example, Crop) else None
            whole: Any = crop.of if crop else example
            if is_content(whole):
                files.append((f"{side}s", (name_of(whole), read(whole))))
                boxes.append(crop and crop.box)
            elif crop:
                part = {"id": id_of(whole), "box": crop.box, "time": crop.time}
                body.setdefault("crops", []).append(part | {"positive": side == "positive"})
            else:
                key = id_of(whole)
                field = f"{side}_external_ids" if isinstance(key, str) else f"{side}s"
                body.setdefault(field, []).append(key)
    if not files:
        return {"path": path, "body": body}
    if mixed := body.keys() & {"crops", "vectors", "negative_vectors", *_ONLY_IN_JSON}:
        raise ValueError(f"one call cannot have both example files and {min(mixed)}")
    for side in ("positive", "negative"):
        stored = [*body.pop(f"{side}s", ()), *body.pop(f"{side}_external_ids", ())]
        body[f"{side}_ids"] = ids_of(http, stored) or None
    form = body | {"boxes": boxes if any(boxes) else None}
    return {"path": f"{path}/upload", "form": form, "files": files}
