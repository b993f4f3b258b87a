"""The rule for copies: signatures propose a few pictures, and their thumbnails decide."""

from collections.abc import Callable, Mapping, Sequence

from core.copies.comparison import are_copies
from core.copies.pixels import Thumbnail
from core.copies.table import Candidate

_MOST_FAILURES = 4  # A true copy is nearly always the nearest.
_TRIED_IN_GROUP = 3
_MUCH_FINER = 2  # Times the pixels.


def copies_among(
    picture: Thumbnail,
    candidates: Sequence[Candidate],
    groups: Mapping[int, int],
    thumbnail: Callable[[int], Thumbnail | None],
) -> list[int]:
    """One copy of the picture from each group that it belongs with. `groups` numbers some ids.

    A small picture can pass for two that differ in a detail, so it never joins them.
    """
    by_group: dict[int, list[Candidate]] = {}
    for each in candidates:
        by_group.setdefault(groups.get(each.id, -each.id), []).append(each)
    found, failures, has_finer = [], 0, False
    for members in by_group.values():
        if failures == _MOST_FAILURES:
            break
        seen = [(each, own) for each in members[:_TRIED_IN_GROUP] if (own := thumbnail(each.id))]
        finest = min(_pixels(picture), max((_pixels(own) for _, own in seen), default=0))
        for candidate, other in seen:
            is_finer = _pixels(other) >= _MUCH_FINER * _pixels(picture)
            if finest >= _MUCH_FINER * _pixels(other) or (is_finer and has_finer):
                continue
            if any(are_copies(other, picture, guess) for guess in candidate.guesses):
                found.append(candidate.id)
                has_finer |= is_finer
                break
        else:
            failures += bool(seen)
    return found


def _pixels(picture: Thumbnail) -> int:
    return int(picture.size.prod())
