"""Adding the files of one request: its stills with their sidecars, then its videos."""

from collections import Counter

from app.codes.encoding import Encoding
from app.ingestion.apply.companions import attach
from app.ingestion.apply.turning import turn_pictures
from app.ingestion.group.sidecars import read_sidecars
from app.ingestion.group.upload import UploadGroups
from app.ingestion.incoming import VIDEO, Incoming, Outcome, Status
from app.ingestion.pipeline import Pipeline
from app.storage.store import Store
from core.errors import InputError
from core.exclusions import kept_for_itself
from core.file_names import is_raw

_ALONE = "a sidecar must be sent in the same request as its picture"


def add_uploads(
    pipeline: Pipeline, store: Store, encoding: Encoding, files: list[Incoming]
) -> list[Outcome]:
    """An outcome for each, in the order given."""
    outcomes: dict[int, Outcome] = {
        at: file.failed(reason)
        for at, file in enumerate(files)
        if (reason := kept_for_itself(file.name.split("/"))) and not file.labels.external_id
    }
    groups = UploadGroups({at: file for at, file in enumerate(files) if at not in outcomes})
    pictures = groups.pictures
    _require_told_apart(list(pictures.values()))

    def add(positions: list[int]) -> None:
        done = pipeline.add(store, encoding, [pictures[at] for at in positions])
        outcomes.update(zip(positions, (outcome for _, outcome in done), strict=True))

    def is_attached(at: int, still: int | None) -> bool:
        picture = None if still is None else outcomes[still]
        if not (picture and picture.id and attach(store, picture.id, files[at])):
            return False
        what = "RAW of" if is_raw(files[at].name) else "clip of the Live Photo"
        warning = f"this is the {what} {picture.name}, and is kept with it"
        outcomes[at] = _about(picture, files[at].name, "duplicate", warning)
        return True

    add([at for at in pictures if at not in groups.raws])
    add([at for at, still in groups.raws.items() if not is_attached(at, still)])
    stills = {at for at, outcome in outcomes.items() if outcome.id}
    for at in [at for at, outcome in outcomes.items() if outcome is VIDEO]:
        if not is_attached(at, groups.still_of(at, stills)):
            # One at a time, so that other requests get their turns.
            outcomes[at] = pipeline.start_video(store, encoding, pictures[at]).done.result()
    turn_pictures(store, encoding, [each.id for each in outcomes.values() if each.id])

    described = {
        each.sidecar.name: (each, outcomes[at])
        for at in reversed(pictures)
        if outcomes[at].id
        for each in pictures[at].sidecars
    }

    def of_sidecar(file: Incoming) -> Outcome:
        if file.name not in described:
            return Outcome(name=file.name, status="failed", error=_ALONE)
        sidecar, picture = described[file.name]
        return _about(picture, file.name, "sidecar", read_sidecars([sidecar]).warning)

    return [outcomes.get(at) or of_sidecar(file) for at, file in enumerate(files)]


def _require_told_apart(pictures: list[Incoming]) -> None:
    records = [each for each in pictures if each.labels.external_id]
    for external_id, count in Counter(each.labels.external_id for each in records).items():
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
