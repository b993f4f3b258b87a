"""Which source wins."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from core.facts.record import Facts, merged, within_limits
from core.facts.sidecars import Kind

_WIDEST_ZONE = timedelta(hours=14)


def in_force(
    embedded: Facts,
    beside: Sequence[tuple[Kind, Facts]],
    named: datetime | None,
    withdrawn: Collection[str] = (),
) -> Facts:
    """Among sidecars of one kind, the earlier wins. `withdrawn` keywords are case folded."""

    def of_kind(*kinds: Kind) -> list[Facts]:
        return [facts for wanted in kinds for kind, facts in beside if kind == wanted]

    inside, google = merged([embedded, *of_kind("raw")]), merged(of_kind("takeout"))
    # Google keeps UTC. Further apart than any zone, someone has corrected the date there.
    camera, utc = inside.taken_at, google.taken_at
    if camera and utc and abs(camera - utc) <= _WIDEST_ZONE:
        google = replace(google, taken_at=None)
    facts = merged([*of_kind("own", "shared"), google, inside, Facts(taken_at=named)])
    facts = replace(facts, caption=facts.caption or facts.title, rating=facts.rating or None)
    keywords = tuple(each for each in facts.keywords if each.casefold() not in withdrawn)
    return within_limits(replace(facts, keywords=keywords))[0]
