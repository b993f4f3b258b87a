"""The list of words that names a set of classemes."""

from pathlib import Path

from core.errors import InputError

MAX_WORDS = 20_000
_MAX_BYTES = 2**22


def read_words(path: Path) -> tuple[str, ...]:
    """One word or phrase to a line. Blank lines and repeats are passed over."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a word list (4 MiB)")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    words: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        phrase = " ".join(line.split())
        if "\0" in phrase:
            raise InputError(f"{path}, line {number}, is not UTF-8 text; save it as UTF-8")
        if any(character.isalnum() for character in phrase):
            words.setdefault(phrase.casefold(), phrase)
    if not 2 <= len(words) <= MAX_WORDS:
        raise InputError(f"{path} needs 2 to {MAX_WORDS:,} words, one to a line, not {len(words)}")
    return tuple(words.values())
