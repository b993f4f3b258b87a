"""The rule for near copies: one picture lies over a part of the other, whatever details differ.

It is looser than the rule for copies, so a person reviews what it finds.
"""

from collections.abc import Callable, Iterable

from core.copies.alignment import aligned, starts
from core.copies.comparison import agreement
from core.copies.pixels import Map, Thumbnail
from core.copies.table import Candidate

_LEAST_SHARED = 0.4  # Of the area. A crop to 70% of each side has 0.49.
_LEAST_AGREEMENT = 0.7  # Skies and gradients align too, but their details do not.
_MOST_FAILURES = 4


def crops_among(
    picture: Thumbnail,
    candidates: Iterable[Candidate],
    thumbnail: Callable[[int], Thumbnail | None],
) -> list[int]:
    """Those that show all or most of the picture. Its `cropped_views` proposed them."""
    found, failures = [], 0
    for candidate in candidates:
        if (part := thumbnail(candidate.id)) is None:
            continue
        if any(_lies_over(part, picture, guess) for guess in candidate.guesses):
            found.append(candidate.id)
        elif (failures := failures + 1) == _MOST_FAILURES:
            break
    return found


def _lies_over(part: Thumbnail, picture: Thumbnail, guess: Map) -> bool:
    maps = (aligned(part, picture, start, _LEAST_SHARED) for start in starts(part, picture, guess))
    return any(to is not None and agreement(part, picture, to) > _LEAST_AGREEMENT for to in maps)
