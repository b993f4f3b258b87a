"""Adding the files of one request: its stills with their sidecars, then its videos."""

from collections import defaultdict
from dataclasses import replace

from app.codes.encoding import Encoding
from app.ingestion.live_photos import are_one_photo, clip_key, still_key
from app.ingestion.neighbours import raw_key
from app.ingestion.pipeline import VIDEO, Pipeline
from app.ingestion.raw_pairs import are_one_shot
from app.ingestion.records import Incoming, Outcome, SidecarFile
from app.ingestion.sidecars import read_sidecars
from app.storage.store import Store
from core.facts.sidecars import Sidecar, Sidecars, is_sidecar

_ALONE = "a sidecar must be sent in the same request as its picture"


def add_uploads(
    pipeline: Pipeline, store: Store, encoding: Encoding, files: list[Incoming]
) -> list[Outcome]:
    """An outcome for each, in the order given."""
    pictures = _with_sidecars(files)
    stills = defaultdict(list)
    for at, file in pictures.items():
        if key := still_key(file.name):
            stills[key].append(at)
    raws = _join_raws(pictures, stills)
    outcomes: dict[int, Outcome | None] = {}

    def add(places: list[int]) -> None:
        added = pipeline.add(store, encoding, [pictures[at] for at in places])
        outcomes.update(zip(places, (outcome for _, outcome in added), strict=True))

    def id_of(at: int) -> int | None:
        return outcome.id if (outcome := outcomes.get(at)) else None

    def left_out(at: int, still: int, what: str) -> Outcome:
        warning = f"this is the {what} {files[still].name}, and was not stored"
        return Outcome(name=files[at].name, status="duplicate", id=id_of(still), warning=warning)

    def add_video(at: int) -> Outcome | None:
        for still in filter(id_of, stills.get(clip_key(files[at].name) or "", ())):
            if are_one_photo(files[at].open, files[still].open):
                return left_out(at, still, "clip of the Live Photo")
        # One at a time, so that other requests get their turns.
        return pipeline.start_video(store, encoding, pictures[at]).done.result()

    add([at for at in pictures if at not in raws])
    outcomes |= {at: left_out(at, still, "RAW of") for at, still in raws.items() if id_of(still)}
    add([at for at in raws if at not in outcomes])
    outcomes |= {at: add_video(at) for at, outcome in outcomes.items() if outcome is VIDEO}
    owners = {
        each.sidecar.name: (each, image_id)
        for at in reversed(pictures)
        if (image_id := id_of(at))
        for each in pictures[at].sidecars
    }
    for at, file in enumerate(files):
        if at not in pictures:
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
            if are_one_shot(raw.open, (picture := pictures[still]).open):
                own = SidecarFile(Sidecar(raw.name, "raw"), raw.open)
                pictures[still] = replace(picture, sidecars=[*picture.sidecars, *raw.sidecars, own])
                raws[at] = still
                break
    return raws


def _sidecar_outcome(name: str, owner: tuple[SidecarFile, int] | None) -> Outcome:
    if owner is None:
        return Outcome(name=name, status="failed", error=_ALONE)
    sidecar, image_id = owner
    return Outcome(
        name=name, status="sidecar", id=image_id, warning=read_sidecars([sidecar]).warning
    )
