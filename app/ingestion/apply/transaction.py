"""The steps by which a batch of arrivals is written, whichever pictures they turn out to be."""

from dataclasses import dataclass, replace
from typing import Any

from app.codes.encoded import accepted
from app.codes.encoding import Encoding
from app.fields import within_limits
from app.ingestion.analysis import Analysis
from app.ingestion.apply.tagging import tag_pictures
from app.ingestion.incoming import Incoming, Outcome, Status
from app.storage import concepts, contents, copies, facts, files, labels, pictures, turns
from app.storage.blobs import Blobs, original_key, thumbnail_key
from app.storage.changes import claim_ids
from app.storage.codes import Encoded, unpack_codes
from app.storage.contents import Content
from app.storage.database import AnyRow, Connection
from app.storage.facts import Beside
from core.decoding.exif import turn_between
from core.errors import InputError

AGAIN = Outcome(name="", status="failed")
"""For an arrival whose twin has since been deleted or gone missing: it must be analysed."""


@dataclass(frozen=True)
class Arrival:
    incoming: Incoming
    sha256: str
    analysis: Analysis | None  # None if the content was known, or unwanted, when it was read.
    beside: Beside

    def outcome(self, status: Status, row: AnyRow) -> Outcome:
        return Outcome(
            name=self.incoming.name,
            status=status,
            id=row.id,
            external_id=row.external_id,
            warning="; ".join(filter(None, (row.warning, self.beside.warning))) or None,
        )


class RefusedError(InputError):
    """Fails one arrival, so it is raised before anything of that is written."""


def checked_metadata(picture: AnyRow, merged: dict[str, Any]) -> dict[str, Any]:
    try:
        return within_limits(merged)
    except ValueError as error:
        raise RefusedError(f"With that of image {picture.id}, the {error}.") from error


class Transaction:
    def __init__(
        self, blobs: Blobs, encoding: Encoding, writing: Connection, seen: dict[str, Content]
    ) -> None:
        """`seen` is what the model made of the batch, by hash."""
        self.encoding = encoding
        self.writing = writing
        self._blobs = blobs
        self._contents = seen
        self._encoded: dict[int, Encoded] = {}  # New, edited and found pictures.
        self._new: set[int] = set()
        self._replaced: set[int] = set()
        self._labelled: set[int] = set()
        self._twins: dict[int, int] = {}  # Each of those, and a picture that has its bytes.
        self._paired: set[int] = set()
        self._unturned: set[int] = set()  # Their new content has not had their turn.

    def content(self, arrival: Arrival) -> Content | None:
        """From the model, or from any picture with these bytes. None if it must be analysed."""
        sha256, analysis = arrival.sha256, arrival.analysis
        if sha256 not in self._contents:
            twin = contents.twin(self.writing, sha256)
            # A missing picture has lost its thumbnail.
            if not (twin and twin.code and (analysis or not twin.missing_since)):
                return None
            known = contents.read(self.writing, self.encoding.epoch, twin)
            if analysis:
                known = replace(known, embedded=analysis.embedded, is_read=True)
            self._contents[sha256] = known
        return self._contents[sha256]

    def insert(self, content: Content, **columns: Any) -> int:
        [image_id] = claim_ids(self.writing, 1)
        contents.insert(self.writing, self.encoding.epoch, image_id, content, **columns)
        self._new.add(image_id)
        self._note(image_id, content)
        return image_id

    def replace(self, picture: AnyRow, content: Content, *, unlike: bool = False) -> None:
        """Only if the content is `unlike` what it had can the picture lose a concept."""
        contents.replace(self.writing, self.encoding.epoch, picture.id, content)
        if picture.turn != content.columns.get("turn"):
            self._unturned.add(picture.id)
        if unlike:
            self._replaced.add(picture.id)
        self._note(picture.id, content)

    def hold(self, row: AnyRow, arrival: Arrival) -> None:
        """Record the file or the upload that holds the picture."""
        writing, incoming, blobs = self.writing, arrival.incoming, self._blobs
        self.relabel(row.id)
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
        facts.note_upload(writing, row, incoming.name, arrival.beside)

    def merged_metadata(self, picture: AnyRow | None, incoming: Incoming) -> dict[str, Any] | None:
        """For an arrival without an external id. Only a manifest overwrites a key."""
        if picture is None:
            return incoming.metadata
        try:
            labels.require_room_for_tags(self.writing, [picture.id], incoming.tags or [])
        except InputError as error:
            raise RefusedError(str(error)) from error
        if not (given := incoming.metadata):
            return None
        held = picture.metadata or {}
        return checked_metadata(picture, held | given if incoming.is_listed else given | held)

    def label(self, row: AnyRow, incoming: Incoming, metadata: dict[str, Any] | None) -> None:
        labels.change_tags(self.writing, [row.id], incoming.tags or [])
        if metadata not in (None, row.metadata or {}):
            labels.set_metadata(self.writing, row.id, metadata)
        if incoming.given_name:
            labels.rename(self.writing, row, incoming.given_name)
        self.relabel(row.id)

    def relabel(self, image_id: int) -> None:
        self._labelled.add(image_id)

    def forget(self, image_id: int) -> None:
        """For one that has been deleted, perhaps after it arrived in this batch."""
        self._encoded.pop(image_id, None)
        self._replaced.discard(image_id)
        self._unpair(image_id)

    def finish(self) -> None:
        writing = self.writing
        facts.refresh(writing, self._labelled | self._encoded.keys())
        for image_id in self._unturned & self._encoded.keys():
            # Its boxes already lie as they will once it has been turned again.
            if (row := pictures.present(writing, image_id)).turn_due:
                turns.turn_boxes(writing, image_id, turn_between(row.turn_due, row.turn or 1))
        if self._encoded:
            ids, encoded = list(self._encoded), list(self._encoded.values())
            tag_pictures(
                writing,
                self.encoding,
                ids,
                accepted(self.encoding, encoded),
                codes=unpack_codes([each.all_codes for each in encoded], self.encoding.bits),
                judged_before=[each for each in ids if each not in self._new],
                replaced=self._replaced,
            )
        for twin in set(self._twins.values()):
            concepts.tag_copies(
                writing, [twin, *(i for i, of in self._twins.items() if of == twin)]
            )

    def _note(self, image_id: int, content: Content) -> None:
        self._encoded[image_id] = content.encoded
        self._unpair(image_id)
        if twin := copies.join_twin(self.writing, image_id, content.columns["sha256"]):
            self._twins[image_id] = twin
            self._paired.add(twin)
            self.relabel(twin)

    def _unpair(self, image_id: int) -> None:
        if image_id in self._twins or image_id in self._paired:
            self._twins = {i: of for i, of in self._twins.items() if image_id not in (i, of)}
