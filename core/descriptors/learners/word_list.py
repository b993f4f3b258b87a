"""The list of words that names a set of classemes."""

from pathlib import Path

from core.errors import InputError
from core.text import read_text

MAX_WORDS = 20_000
_MAX_BYTES = 2**22


def read_words(path: Path) -> tuple[str, ...]:
    """One word or phrase to a line. Blank lines and repeats are passed over."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a word list (4 MiB)")
    words: dict[str, str] = {}
    for line in read_text(path).splitlines():
        phrase = " ".join(line.split())
        if any(character.isalnum() for character in phrase):
            words.setdefault(phrase.casefold(), phrase)
    if not 2 <= len(words) <= MAX_WORDS:
        raise InputError(f"{path} needs 2 to {MAX_WORDS:,} words, one to a line, not {len(words)}")
    return tuple(words.values())
