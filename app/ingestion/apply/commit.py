"""Writing a batch of arrivals in one transaction, and deciding which picture each one is.

Records are in `own_records`. Among the other pictures, known content is its picture, wherever it
turns up. New content is, in this order:

1. the picture that held it before an edit, if that picture wants it back;
2. an edit of the picture whose only file it overwrote, or of that of its RAW or its JPEG;
3. an edit of the picture that it looks like, and whose name it had in a folder that has moved;
4. a missing picture, if it has the same pixels, or looks like it and lies where it lay;
5. a new picture.
"""

from app.codes.encoded import packed
from app.codes.encoding import Encoding
from app.ingestion.apply.records import record_of_file, take_file, take_record
from app.ingestion.apply.transaction import AGAIN, Arrival, RefusedError, Transaction
from app.ingestion.incoming import Incoming, Outcome
from app.storage import contents, files, merging, pictures
from app.storage.contents import Content
from app.storage.database import AnyRow
from app.storage.store import Store


def commit(store: Store, encoding: Encoding, batch: list[Arrival]) -> list[Outcome | None]:
    """An outcome for each arrival; None for one that was passed over."""
    seen = _contents(encoding, batch)
    outcomes = []
    with store.database.write() as connection:
        encoding.require_current(connection)
        transaction = Transaction(store.blobs, encoding, connection, seen)
        for arrival in batch:
            try:
                outcomes.append(_take(transaction, arrival))
            except RefusedError as error:
                pictures.discard_files(connection, arrival.sha256)
                outcomes.append(arrival.incoming.failed(str(error)))
        transaction.finish()
    return outcomes


def _contents(encoding: Encoding, batch: list[Arrival]) -> dict[str, Content]:
    seen = {each.sha256: a for each in batch if (a := each.analysis) and a.frames}
    encoded = packed(encoding, [analysis.frames for analysis in seen.values()])
    return {
        sha256: Content(analysis.columns | {"sha256": sha256}, each, analysis.embedded)
        for (sha256, analysis), each in zip(seen.items(), encoded, strict=True)
    }


def _take(transaction: Transaction, arrival: Arrival) -> Outcome | None:
    writing, incoming, sha256 = transaction.writing, arrival.incoming, arrival.sha256
    if incoming.external_id:
        return take_record(transaction, arrival)
    known = pictures.with_content(writing, sha256)
    if record := record_of_file(writing, arrival, known):
        return take_file(transaction, record, arrival)
    if known is None and incoming.is_passed_over(writing, sha256):
        if incoming.file and not incoming.only_if_known:
            files.link(writing, incoming.file, sha256, None)
        return None

    was_there = known and not known.missing_since
    content = None if was_there else transaction.content(arrival)
    if not (was_there or content):
        return AGAIN
    picture = _predecessor(transaction, arrival, content) if content and not known else known
    metadata = transaction.merged_metadata(picture, incoming)
    if known:
        image_id = known.id
        if content:
            transaction.replace(known, content)
    else:
        assert content
        if picture:
            image_id = _edit(transaction, picture, content, incoming)
        else:
            image_id = _add(transaction, incoming, content)
        pictures.claim_content(writing, sha256, image_id)
    row = pictures.present(writing, image_id)
    transaction.hold(row, arrival)
    transaction.label(row, incoming, metadata)
    return arrival.outcome("duplicate" if was_there else "added", row)


def _predecessor(transaction: Transaction, arrival: Arrival, content: Content) -> AnyRow | None:
    writing, incoming = transaction.writing, arrival.incoming
    if former := pictures.former_content(writing, arrival.sha256):
        picture = pictures.with_id(writing, former.image_id)
        if picture and (picture.missing_since or former.unlike):
            return picture
    if incoming.succeeds and (picture := pictures.with_content(writing, incoming.succeeds)):
        return picture
    picture = incoming.overwritten(writing)
    if picture and incoming.was_only_copy and not picture.uploaded:
        return picture
    picture = pictures.with_content(writing, incoming.may_succeed) if incoming.may_succeed else None
    if picture and transaction.encoding.look_alike(picture.vector, content.encoded.vector):
        return picture
    path, columns = incoming.file and incoming.file.path, content.columns
    for picture in pictures.missing_candidates(writing, content.encoded.code, path):
        same_size = (picture.width, picture.height) == (columns["width"], columns["height"])
        same_size &= picture.duration == columns["duration"]
        same_place = path and picture.last_path == path
        if (same_size and picture.vector == content.encoded.vector) or (
            same_place and transaction.encoding.look_alike(picture.vector, content.encoded.vector)
        ):
            return picture
    return None


def _add(transaction: Transaction, incoming: Incoming, content: Content) -> int:
    image_id = transaction.insert(content, name=incoming.name)
    # One of several copies was edited: the others keep the id, and this one the labels too.
    original = incoming.overwritten(transaction.writing)
    if (
        original
        and not original.external_id
        and transaction.encoding.look_alike(original.vector, content.encoded.vector)
    ):
        merging.inherit_labels(transaction.writing, image_id, original)
    return image_id


def _edit(transaction: Transaction, picture: AnyRow, content: Content, incoming: Incoming) -> int:
    """Give the picture this content. The other half of a RAW and JPEG is the same shot."""
    writing, encoding = transaction.writing, transaction.encoding
    is_other_half = picture.sha256 == incoming.succeeds
    former = pictures.former_content(writing, content.columns["sha256"])
    is_back = former and former.image_id == picture.id and not is_other_half
    unlike = not (is_other_half or encoding.look_alike(picture.vector, content.encoded.vector))
    before = contents.read(writing, encoding.epoch, picture)
    transaction.replace(picture, content, unlike=unlike)
    held = files.holding(writing, picture.id)
    if is_back and any(map(files.may_be_unchanged, held)):
        # It had only been moved out of the way, and what took its name is another picture.
        other = transaction.insert(before, name=held[0].name)
        pictures.claim_content(writing, picture.sha256, other)
    else:
        files.drop_content(writing, picture, but=incoming.file and incoming.file.path)
        pictures.remember_content(writing, picture, unlike=unlike)
        pictures.discard_files(writing, picture.sha256)
    return int(picture.id)
