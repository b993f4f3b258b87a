"""Bytes as text. No statistics guess a character set: on a few words, they are mostly wrong."""

import codecs
import json
from pathlib import Path
from typing import TextIO

from core.errors import InputError

UNDECODED = "\udcff"
"""Stands for bytes that are not text, so that they spoil only their own line."""

codecs.register_error("undecoded", lambda error: (UNDECODED, error.end))


def open_text(path: Path) -> TextIO:
    """A file in UTF-8, UTF-16 or UTF-32, told apart as they are for a JSON file."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="undecoded")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        text = file.read()
    if UNDECODED in text or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


def decode_field(value: bytes) -> str:
    """EXIF and IPTC rarely name their character set: it is UTF-8, or else that of Windows."""
    from bs4 import UnicodeDammit  # Slow to import.

    return UnicodeDammit(value, ["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
