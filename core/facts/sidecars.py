"""What a sidecar says. `core.file_names` knows which picture it describes."""

from dataclasses import replace
from typing import BinaryIO, Literal, NamedTuple

from core.errors import InputError
from core.facts import takeout
from core.facts.embedded import read_embedded
from core.facts.metadata_blocks import MOST_BYTES
from core.facts.values import Facts, merged
from core.facts.xmp import Xmp

Kind = Literal["own", "shared", "takeout", "raw"]
"""`a.jpg.xmp`, `a.xmp`, Google's JSON, or the RAW file that was shot with a JPEG."""

_MOST_JSON_BYTES = 2**20  # Takeout's are a thousandth of it.


class Sidecar(NamedTuple):
    name: str
    kind: Kind
    stem: str | None = None
    """Where its name is cut short: how the title inside it must start."""
    is_the_raws: bool = False
    """It was written for the RAW beside the picture, whose pixels may lie otherwise."""


def read_sidecar(sidecar: Sidecar, file: BinaryIO) -> Facts | None:
    """None if it is about something else. Raises InputError with the reason."""
    if sidecar.kind == "raw":
        return read_embedded(file)
    file.seek(0)
    if sidecar.kind == "takeout":
        content = file.read(_MOST_JSON_BYTES + 1)
        is_small = len(content) <= _MOST_JSON_BYTES
        return takeout.read_takeout(content, sidecar.stem) if is_small else None
    if len(content := file.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(f"it is past the limit of {MOST_BYTES // 2**20} MiB")
    xmp = Xmp()
    xmp.add(content)
    said = merged([xmp.as_sidecar()])
    return (
        replace(said, orientation=None, raw_orientation=said.orientation)
        if sidecar.is_the_raws
        else said
    )
