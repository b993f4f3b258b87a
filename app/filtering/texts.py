"""Names, captions and tags, laid end to end to be searched for words."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.filtering.columns import Mask
from core.compiled import compiled

_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")


def folded(text: str) -> str:
    """In one letter case, without accents, and with single spaces."""
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", bare).replace("\u2019", "'")
    return " ".join(text.casefold().split())


def words_in(text: str) -> list[str]:
    """Runs of letters and digits."""
    return _WORD.findall(text)


class Texts:
    def __init__(self, texts: Sequence[str]) -> None:
        """One for each row."""
        encoded = [text.encode() for text in texts]
        self._joined = b"".join(encoded)
        self._starts = np.cumsum([0, *map(len, encoded)]).astype(np.uint32)

    def holding(self, pieces: Sequence[bytes]) -> Mask:
        """The rows that have every piece."""
        # Python's own search is the faster, and mostly rules out all rows at once.
        found = np.full(len(self._starts) - 1, all(piece in self._joined for piece in pieces))
        for piece in pieces:
            if found.any():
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
