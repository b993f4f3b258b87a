"""The pictures whose name, caption or tags say what was typed."""

import posixpath
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from app.filter import WordSource
from app.filtering.table import EQUALS, Table, phrase
from app.filtering.texts import folded

EXACTLY, AMONG_OTHERS = 2, 1

# Serial numbers, and scripts that put no spaces between words.
_FOUND_INSIDE_WORDS = re.compile(r"\d{3}|[\u0e00-\u109f\u1780-\u17ff\u3040-\ud7af]")


def naming(text: str, sources: Sequence[WordSource]) -> Callable[[Table], NDArray[np.int8]]:
    """For each row, whether one of those is `EXACTLY` the text, or they have all its words."""
    words = dict.fromkeys(phrase(text).split())
    each_word = [(w if _FOUND_INSIDE_WORDS.search(w) else f" {w} ").encode() for w in words]
    file_name = posixpath.basename(text.replace("\\", "/"))
    stem = posixpath.splitext(file_name)[0]
    whole, as_stem = ((EQUALS + phrase(each) + EQUALS).encode() for each in (text, stem))

    def grades(table: Table) -> NDArray[np.int8]:
        found = np.zeros(len(table), np.int8)
        if not words:
            return found
        found[table.phrases.holding(each_word, sources)] = AMONG_OTHERS
        if found.any():
            found[table.phrases.holding([whole], sources)] = EXACTLY
        if stem != text and (same := table.phrases.holding([as_stem], sources)).any():
            found[same & table.words.holding([folded(file_name).encode()], sources)] = AMONG_OTHERS
            found[same & table.words.holding([folded(text).encode()], sources)] = EXACTLY
        return found

    return grades
