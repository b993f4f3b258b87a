"""Adding the files of one request: its stills with their sidecars, then its videos."""

from collections import Counter, defaultdict
from dataclasses import replace

from app.codes.encoding import Encoding
from app.ingestion.apply.companions import attach
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.group.companions import clip_key, raw_key, still_key
from app.ingestion.group.sidecars import read_sidecars
from app.ingestion.incoming import Incoming, Outcome, SidecarFile, Status
from app.ingestion.live_photos import are_one_photo
from app.ingestion.pipeline import VIDEO, Pipeline
from app.ingestion.raw_pairs import are_one_shot
from app.storage.store import Store
from core.errors import InputError
from core.exclusions import kept_for_itself
from core.facts.sidecars import Sidecar, Sidecars, is_sidecar

_ALONE = "a sidecar must be sent in the same request as its picture"


def add_uploads(
    pipeline: Pipeline, store: Store, encoding: Encoding, files: list[Incoming]
) -> list[Outcome]:
    """An outcome for each, in the order given."""
    outcomes: dict[int, Outcome | None] = {
        at: file.failed(reason)
        for at, file in enumerate(files)
        if (reason := kept_for_itself(file.name.split("/"))) and not file.external_id
    }
    pictures = {at: file for at, file in _with_sidecars(files).items() if at not in outcomes}
    stills = defaultdict(list)
    for at, file in pictures.items():
        if key := still_key(file.name):
            stills[key].append(at)
    raws = _join_raws(pictures, stills)
    _require_told_apart(list(pictures.values()))

    def add(places: list[int]) -> None:
        done = pipeline.add(store, encoding, [pictures[at] for at in places])
        outcomes.update(zip(places, (outcome for _, outcome in done), strict=True))

    def added(at: int) -> Outcome | None:
        return outcome if (outcome := outcomes.get(at)) and outcome.id else None

    def attached(at: int, still: int, what: str) -> Outcome | None:
        picture = added(still)
        if not (picture and picture.id and attach(store, picture.id, files[at])):
            return None
        warning = f"this is the {what} {files[still].name}, and is kept with it"
        return _about(picture, files[at].name, "duplicate", warning)

    def add_video(at: int) -> Outcome | None:
        for still in filter(added, stills.get(clip_key(files[at].name) or "", ())):
            is_clip = _may_join(files[at], files[still]) and are_one_photo(
                files[at], files[still].open
            )
            if is_clip and (outcome := attached(at, still, "clip of the Live Photo")):
                return outcome
        # One at a time, so that other requests get their turns.
        return pipeline.start_video(store, encoding, pictures[at]).done.result()

    add([at for at in pictures if at not in raws])
    outcomes |= {at: attached(at, still, "RAW of") for at, still in raws.items()}
    add([at for at in raws if not outcomes[at]])
    outcomes |= {at: add_video(at) for at, outcome in outcomes.items() if outcome is VIDEO}
    turn_pictures(store, encoding, [each.id for each in outcomes.values() if each and each.id])
    owners = {
        each.sidecar.name: (each, picture)
        for at in reversed(pictures)
        if (picture := added(at))
        for each in pictures[at].sidecars
    }
    for at, file in enumerate(files):
        if at not in outcomes:
            outcomes[at] = _sidecar_outcome(file.name, owners.get(file.name))
    return [outcome for _, outcome in sorted(outcomes.items()) if outcome]


def _with_sidecars(files: list[Incoming]) -> dict[int, Incoming]:
    """The others, by their place in the request."""
    sent = {file.name: file.open for file in files if is_sidecar(file.name)}
    named = Sidecars([file.name for file in files])
    return {
        at: replace(file, sidecars=[SidecarFile(s, sent[s.name]) for s in named.of(file.name)])
        for at, file in enumerate(files)
        if file.name not in sent
    }


def _join_raws(pictures: dict[int, Incoming], stills: dict[str, list[int]]) -> dict[int, int]:
    """Each RAW becomes a sidecar of its JPEG, whose place is returned under its own."""
    raws = {}
    for at, raw in list(pictures.items()):
        for still in stills.get(raw_key(raw.name) or "", ()):
            picture = pictures[still]
            if _may_join(raw, picture) and are_one_shot(raw.name, raw.open, picture.open):
                own = SidecarFile(Sidecar(raw.name, "raw"), raw.open)
                its = (
                    s._replace(sidecar=s.sidecar._replace(is_the_raws=True)) for s in raw.sidecars
                )
                pictures[still] = replace(picture, sidecars=[*picture.sidecars, *its, own])
                raws[at] = still
                break
    return raws


def _may_join(file: Incoming, still: Incoming) -> bool:
    """Not if something was said of it alone."""
    return (
        file.external_id is None
        and set(file.tags or ()) <= set(still.tags or ())
        and (file.metadata or {}).items() <= (still.metadata or {}).items()
    )


def _require_told_apart(pictures: list[Incoming]) -> None:
    records = [each for each in pictures if each.external_id]
    for external_id, count in Counter(each.external_id for each in records).items():
        if count > 1:
            raise InputError(f"The external_id {external_id!r} is given to {count} files.")
    names = Counter(each.name.casefold() for each in pictures)
    described = {each.name.casefold() for each in pictures if each.sidecars}
    for record in records:
        if names[name := record.name.casefold()] > 1 and name in described:
            raise InputError(
                f"Several files are named {record.name!r}, so their sidecars cannot be told apart. "
                "Put a different folder before each record's names."
            )


def _about(picture: Outcome, name: str, status: Status, warning: str | None) -> Outcome:
    return picture.model_copy(update={"name": name, "status": status, "warning": warning})


def _sidecar_outcome(name: str, owner: tuple[SidecarFile, Outcome] | None) -> Outcome:
    if owner is None:
        return Outcome(name=name, status="failed", error=_ALONE)
    sidecar, picture = owner
    return _about(picture, name, "sidecar", read_sidecars([sidecar]).warning)
