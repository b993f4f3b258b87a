"""Names, captions and tags, laid end to end to be searched for words."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from app.filter import WordSource
from app.filtering.columns import Mask
from core.compiled import compiled

# With the vowel points of Hebrew and Arabic, which most writing leaves out.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
# Joiners and variation selectors, which only choose how letters are drawn.
_UNSEEN = re.compile("[\u200c\u200d\ufe00-\ufe0f]")


def folded(text: str) -> str:
    """In one letter case, without accents, and with single spaces."""
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", bare).replace("\u2019", "'")
    return " ".join(text.casefold().split())


def words_in(text: str) -> list[str]:
    """Runs of letters and digits, with the vowel signs and other marks that belong to them."""
    return _WORD.findall(text if text.isascii() else _UNSEEN.sub("", text))


class Texts:
    def __init__(self, by_source: Mapping[WordSource, Sequence[str]]) -> None:
        """Each source has a text for each row."""
        self._rows = len(by_source["name"])
        self._joined = {name: _Joined(texts) for name, texts in by_source.items() if any(texts)}

    def holding(self, pieces: Sequence[bytes], sources: Sequence[WordSource]) -> Mask:
        """The rows that have every piece, each in any of these sources."""
        found = np.ones(self._rows, bool)
        for piece in pieces:
            lacking = found.copy()
            for source in self._joined.keys() & sources:
                lacking &= ~self._joined[source].holding(piece, among=lacking)
            found &= ~lacking
        return found


class _Joined:
    def __init__(self, texts: Sequence[str]) -> None:
        """One for each row."""
        encoded = [text.encode() for text in texts]
        self._joined = b"".join(encoded)
        self._starts = np.cumsum([0, *map(len, encoded)]).astype(np.uint32)

    def holding(self, piece: bytes, among: Mask) -> Mask:
        # Python's own search is the faster, and mostly rules out all rows at once.
        if not (among.any() and piece in self._joined):
            return np.zeros_like(among)
        found = among.copy()
        _keep_holders(_octets(self._joined), self._starts, _octets(piece), found)
        return found


def _octets(content: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(content, np.uint8)


@compiled
def _keep_holders(
    joined: NDArray[np.uint8], starts: NDArray[np.uint32], piece: NDArray[np.uint8], found: Mask
) -> None:
    length, first, last = len(piece), piece[0], piece[-1]
    for row in range(len(found)):
        if found[row]:
            found[row] = False
            for at in range(np.int64(starts[row]), np.int64(starts[row + 1]) - length + 1):
                if (joined[at] == first) & (joined[at + length - 1] == last):
                    same = 1
                    while same < length and joined[at + same] == piece[same]:
                        same += 1
                    if same == length:
                        found[row] = True
                        break
