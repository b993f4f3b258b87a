"""Which source wins."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, time

from core.decoding.exif import turn_between
from core.facts.sidecars import Kind
from core.facts.values import Facts, merged, within_limits
from core.facts.zones import WIDEST_ZONE, local_time


def in_force(
    embedded: Facts,
    sidecars: Sequence[tuple[Kind, Facts]],
    named: datetime | None,
    withdrawn: Collection[str] = (),
) -> Facts:
    """Among sidecars of one kind, the earlier wins. `withdrawn` keywords are case folded."""
    stated, google = _of_kind(sidecars, "own", "shared"), _of_kind(sidecars, "takeout")
    inside = merged([embedded, _of_kind(sidecars, "raw")])
    place = stated.place or google.place or inside.place
    camera = inside.taken_at or (inside.utc_at and local_time(inside.utc_at, place, named))
    # Google keeps UTC. Further apart than any zone, someone has corrected the date there.
    if camera and google.taken_at and abs(camera - google.taken_at) <= WIDEST_ZONE:
        google = replace(google, taken_at=None)
    elif google.taken_at and not camera:
        google = replace(google, taken_at=local_time(google.taken_at, None, named))
    facts = merged([stated, google, replace(inside, taken_at=camera), Facts(taken_at=named)])
    if not facts.taken_at and (fix := facts.gps_at):
        facts = replace(facts, taken_at=fix if fix.time() == time.min else local_time(fix, place))
    facts = replace(facts, caption=facts.caption or facts.title, rating=facts.rating or None)
    keywords = tuple(each for each in facts.keywords if each.casefold() not in withdrawn)
    return within_limits(replace(facts, keywords=keywords))[0]


def turn_in_force(embedded: Facts, sidecars: Sequence[tuple[Kind, Facts]]) -> int:
    """What is left to do once the file has been turned as it says itself."""
    stated = _of_kind(sidecars, "own", "shared")
    if stated.orientation:
        return turn_between(embedded.orientation or 1, stated.orientation)
    raw = _of_kind(sidecars, "raw").orientation
    return turn_between(raw, stated.raw_orientation) if raw and stated.raw_orientation else 1


def _of_kind(sidecars: Sequence[tuple[Kind, Facts]], *kinds: Kind) -> Facts:
    return merged(facts for wanted in kinds for kind, facts in sidecars if kind == wanted)
