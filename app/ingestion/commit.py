"""Writing a batch of arrivals in one transaction, and deciding which picture each one is.

Known content is its picture, wherever it turns up. New content is, in this order:

1. the picture that held it before an edit, if that picture wants it back;
2. an edit of the picture whose only file it overwrote, or of that of its RAW or its JPEG;
3. a missing picture, if it has the same pixels, or looks like it and lies where it lay;
4. a new picture.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from app.codes.encoded import accepted, packed
from app.codes.encoding import Encoding
from app.fields import within_limits
from app.ingestion.analysis import Analysis
from app.ingestion.records import Incoming, Outcome
from app.ingestion.tagging import tag_pictures
from app.storage import codes, copies, facts, files, frames, labels, merging, pictures
from app.storage.blobs import original_key, thumbnail_key
from app.storage.changes import claim_ids, log_change
from app.storage.codes import Encoded
from app.storage.database import AnyRow, Connection
from app.storage.facts import Beside
from app.storage.store import Store
from core.errors import InputError
from core.facts.record import Facts

AGAIN = Outcome(name="", status="failed")
"""For an arrival whose twin has since been deleted or gone missing: it must be analysed."""

_CONTENT = ("sha256", "media_type", "size", "width", "height", "duration", "warning")


@dataclass(frozen=True)
class Arrival:
    incoming: Incoming
    sha256: str
    analysis: Analysis | None  # None if the content was known, or unwanted, when it was read.
    beside: Beside


@dataclass(frozen=True)
class _Content:
    columns: dict[str, Any]
    encoded: Encoded
    embedded: Facts


def commit(store: Store, encoding: Encoding, batch: list[Arrival]) -> list[Outcome | None]:
    """An outcome for each arrival; None for one that was passed over."""
    contents = _contents(encoding, batch)
    with store.database.write() as connection:
        encoding.require_current(connection)
        transaction = _Transaction(store, encoding, connection)
        outcomes = [transaction.take(each, contents.get(each.sha256)) for each in batch]
        transaction.finish()
    return outcomes


def _contents(encoding: Encoding, batch: list[Arrival]) -> dict[str, _Content]:
    seen = {each.sha256: a for each in batch if (a := each.analysis) and a.frames}
    encoded = packed(encoding, [analysis.frames for analysis in seen.values()])
    return {
        sha256: _Content(analysis.columns | {"sha256": sha256}, each, analysis.embedded)
        for (sha256, analysis), each in zip(seen.items(), encoded, strict=True)
    }


class _Transaction:
    def __init__(self, store: Store, encoding: Encoding, writing: Connection) -> None:
        self._blobs = store.blobs
        self._encoding = encoding
        self._writing = writing
        self._encoded: dict[int, Encoded] = {}  # New, edited and found pictures.
        self._new: set[int] = set()
        self._replaced: set[int] = set()
        self._labelled: set[int] = set()

    def take(self, arrival: Arrival, content: _Content | None) -> Outcome | None:
        writing, incoming, sha256 = self._writing, arrival.incoming, arrival.sha256
        known = pictures.with_content(writing, sha256)
        if known is None and incoming.is_passed_over(writing, sha256):
            if incoming.file and not incoming.only_if_known:
                files.link(writing, incoming.file, sha256, None)
            return None
        lacks_code = not (content or (known and known.code))
        if lacks_code or (known and known.missing_since and not arrival.analysis):
            return AGAIN

        picture = self._predecessor(arrival, content) if content and not known else known
        try:
            metadata = self._merged_metadata(picture, incoming)
        except InputError as error:
            pictures.discard_files(writing, sha256)
            return Outcome(name=incoming.name, status="failed", error=str(error))
        if known is None:
            assert content
            if picture:
                image_id = self._edit(picture, content, incoming)
            else:
                image_id = self._add(incoming, content)
            pictures.claim_content(writing, sha256, image_id)
        else:
            image_id = known.id
            if known.missing_since:
                assert arrival.analysis
                self._find(known, content, arrival.analysis.embedded)
        row = pictures.present(writing, image_id)
        self._hold(row, arrival)
        self._label(image_id, incoming.tags, metadata)
        was_there = known and not known.missing_since
        return Outcome(
            name=incoming.name,
            status="duplicate" if was_there else "added",
            id=image_id,
            warning="; ".join(filter(None, (row.warning, arrival.beside.warning))) or None,
        )

    def finish(self) -> None:
        facts.refresh(self._writing, self._labelled | self._encoded.keys())
        if self._encoded:
            ids = list(self._encoded)
            tag_pictures(
                self._writing,
                self._encoding,
                ids,
                partial(accepted, self._encoding, list(self._encoded.values())),
                judged_before=[each for each in ids if each not in self._new],
                replaced=self._replaced,
            )
            log_change(self._writing, "codes", ids)
        if others := self._labelled - self._encoded.keys():
            log_change(self._writing, "labels", others)

    def _predecessor(self, arrival: Arrival, content: _Content) -> AnyRow | None:
        writing, incoming = self._writing, arrival.incoming
        if former := pictures.former_content(writing, arrival.sha256):
            picture = pictures.with_id(writing, former.image_id)
            if picture and (picture.missing_since or former.unlike):
                return picture
        if incoming.succeeds and (picture := pictures.with_content(writing, incoming.succeeds)):
            return picture
        picture = incoming.overwritten(writing)
        if picture and incoming.was_only_copy and not picture.uploaded:
            return picture
        path, columns = incoming.file and incoming.file.path, content.columns
        for picture in pictures.missing_candidates(writing, content.encoded.code, path):
            same_size = (picture.width, picture.height) == (columns["width"], columns["height"])
            same_size &= picture.duration == columns["duration"]
            same_place = path and picture.last_path == path
            if (same_size and picture.vector == content.encoded.vector) or (
                same_place and self._encoding.look_alike(picture.vector, content.encoded.vector)
            ):
                return picture
        return None

    def _merged_metadata(self, picture: AnyRow | None, incoming: Incoming) -> dict[str, Any]:
        """Nothing is overwritten, and the sum must keep to the limits."""
        if picture is None:
            return incoming.metadata
        labels.require_room_for_tags(self._writing, [picture.id], incoming.tags)
        try:
            return incoming.metadata and within_limits(incoming.metadata | (picture.metadata or {}))
        except ValueError as error:
            raise InputError(f"With that of image {picture.id}, the {error}.") from error

    def _add(self, incoming: Incoming, content: _Content) -> int:
        image_id = self._insert(incoming.name, content)
        # One of several copies was edited: the others keep the id, and this one the labels too.
        original = incoming.overwritten(self._writing)
        if original and self._encoding.look_alike(original.vector, content.encoded.vector):
            merging.inherit_labels(self._writing, image_id, original)
        return image_id

    def _insert(self, name: str, content: _Content) -> int:
        [image_id] = claim_ids(self._writing, 1)
        new = self._encoded[image_id] = content.encoded
        columns = content.columns | {"name": name, "code": new.code}
        pictures.insert(self._writing, image_id, columns, new.vector)
        frames.insert(self._writing, self._encoding.epoch, image_id, new.frames)
        facts.set_embedded(self._writing, image_id, content.embedded, is_new=True)
        self._new.add(image_id)
        return image_id

    def _edit(self, picture: AnyRow, content: _Content, incoming: Incoming) -> int:
        """Give the picture this content. The other half of a RAW and JPEG is the same shot."""
        writing, new = self._writing, content.encoded
        is_other_half, path = (
            picture.sha256 == incoming.succeeds,
            incoming.file and incoming.file.path,
        )
        former = pictures.former_content(writing, content.columns["sha256"])
        is_back = former and former.image_id == picture.id and not is_other_half
        unlike = not (is_other_half or self._encoding.look_alike(picture.vector, new.vector))
        before = codes.encoded(writing, self._encoding.epoch, picture)
        said_before = facts.embedded(writing, picture.id)
        pictures.update(writing, picture.id, **content.columns)
        self._find(picture, content, content.embedded)
        if unlike:
            self._replaced.add(picture.id)
        if is_back and self._is_still_held(picture):
            # It had only been moved out of the way, and what took its name is another picture.
            columns = {name: getattr(picture, name) for name in _CONTENT}
            other = _Content(columns, before, said_before)
            name = files.holding(writing, picture.id)[0].name
            pictures.claim_content(writing, picture.sha256, self._insert(name, other))
        else:
            files.drop_content(writing, picture.sha256, but=path)
            pictures.remember_content(writing, picture, unlike=unlike)
            pictures.discard_files(writing, picture.sha256)
        return int(picture.id)

    def _is_still_held(self, picture: AnyRow) -> bool:
        return any(map(files.may_be_unchanged, files.holding(self._writing, picture.id)))

    def _find(self, picture: AnyRow, content: _Content | None, embedded: Facts) -> None:
        pictures.set_present(self._writing, picture.id)
        facts.set_embedded(self._writing, picture.id, embedded)
        copies.unsign(self._writing, picture.id)
        if content:
            self._encoded[picture.id] = content.encoded
            codes.set_encoded(self._writing, self._encoding.epoch, picture.id, content.encoded)
        else:
            self._encoded[picture.id] = codes.encoded(self._writing, self._encoding.epoch, picture)

    def _hold(self, row: AnyRow, arrival: Arrival) -> None:
        """Record the file or the upload that holds the picture."""
        writing, incoming, blobs = self._writing, arrival.incoming, self._blobs
        # The files were stored before the lock was taken, so a delete may have swept them away.
        if arrival.analysis and not blobs.exists(thumbnail_key(row.sha256)):
            blobs.put(thumbnail_key(row.sha256), arrival.analysis.thumbnail)
        if incoming.file:
            had_sidecars = files.link(writing, incoming.file, row.sha256, row.id)
            if had_sidecars or incoming.sidecars:
                facts.set_beside(writing, incoming.file.path, arrival.beside)
            files.follow_name(writing, row, [file.name for file in files.holding(writing, row.id)])
            return
        if not blobs.exists(original_key(row.sha256)):
            with incoming.open() as file:
                blobs.put(original_key(row.sha256), file)
        if not row.uploaded:
            pictures.update(writing, row.id, uploaded=True)
            pictures.confirm_content(writing, [row.id])
        labels.note_upload_folder(writing, row.id, incoming.name)
        facts.note_upload(writing, row.id, incoming.name, arrival.beside)

    def _label(self, image_id: int, tags: list[str], metadata: dict[str, Any] | None) -> None:
        labels.change_tags(self._writing, [image_id], tags)
        if metadata:
            labels.set_metadata(self._writing, image_id, metadata)
        self._labelled.add(image_id)
