"""IPTC's older records, which many programs write beside XMP."""

import re
from collections import defaultdict
from collections.abc import Iterator

from core.facts.dates import stated_date
from core.facts.values import Facts, caption_of, keywords_of, text_of

KEYWORD_BYTES = 64  # Writers cut longer ones short.

_RESOURCE = b"8BIM\x04\x04"
_CHARACTER_SET = (1, 90)
_TITLE, _KEYWORDS, _DAY, _TIME, _HEADLINE, _CAPTION = ((2, n) for n in (5, 25, 55, 60, 105, 120))
# The last letter of ISO 2022's escape.
_CODECS = {b"G": "utf-8", b"B": "iso8859-2", b"L": "iso8859-5", b"F": "iso8859-7"}


class Iptc:
    def __init__(self, block: bytes) -> None:
        """The records themselves, or Photoshop's resources with them inside."""
        if not block.startswith(b"\x1c"):
            named = block.partition(_RESOURCE)[2]
            block = named[(named[0] + 2) // 2 * 2 + 4 :] if named else b""
        self._records = defaultdict(list)
        for key, value in _records(block):
            self._records[key].append(value)
        escape = b"".join(self._records[_CHARACTER_SET])
        self._codec = None if escape.startswith(b"\x1b(") else _CODECS.get(escape[-1:])

    def texts(self, *keys: tuple[int, int]) -> list[str]:
        values, codec = (value for key in keys for value in self._records[key]), self._codec
        return [text_of(value.decode(codec, "ignore") if codec else value) for value in values]


def read_iptc(block: bytes) -> Facts:
    texts = Iptc(block).texts
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", "".join(texts(_DAY)[:1]))
    time = re.sub(r"^(\d\d)(\d\d)(\d\d)", r"\1:\2:\3", "".join(texts(_TIME)[:1]))
    return Facts(
        keywords=keywords_of(texts(_KEYWORDS)),
        caption=caption_of(*texts(_CAPTION)),
        title=caption_of(*texts(_TITLE, _HEADLINE)),
        taken_at=stated_date(f"{day} {time}") if day else None,
    )


def _records(block: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    at = 0
    while at + 5 <= len(block) and block[at] == 0x1C:
        key, size = (block[at + 1], block[at + 2]), int.from_bytes(block[at + 3 : at + 5])
        at += 5
        if (digits := size - 0x8000) > 0:  # The length of a longer length.
            size, at = int.from_bytes(block[at : at + digits]), at + digits
        yield key, block[at : at + size]
        at += size
