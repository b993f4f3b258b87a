"""Arrivals that are records: those with an external id, and the files that records hold.

A record follows its path while a file lies there, and its bytes once the path is gone.
"""

import os
from typing import Any, NamedTuple

from app import limits
from app.ingestion.apply.transaction import (
    AGAIN,
    Arrival,
    RefusedError,
    Transaction,
    checked_metadata,
)
from app.ingestion.incoming import Incoming, Outcome
from app.storage import facts, files, labels, merging, pictures, records, sharing
from app.storage.contents import Content
from app.storage.database import AnyRow, Connection


class Labels(NamedTuple):
    """None where nothing is said."""

    tags: set[str] | None
    metadata: dict[str, Any] | None
    listed: dict[str, list[str]] | None


def labels_for(connection: Connection, record: AnyRow | None, incoming: Incoming) -> Labels:
    """An upload replaces what it sends. A manifest replaces only what a manifest gave."""
    tags, metadata = None if incoming.tags is None else set(incoming.tags), incoming.metadata
    before = (record and record.listed) or {}
    if not incoming.is_listed:
        return Labels(tags, metadata, before or None)
    given = {"tags": tags, "keys": metadata}
    listed = before | {kind: sorted(said) for kind, said in given.items() if said is not None}
    if record and tags is not None:
        tags |= labels.own_tags(connection, record.id).difference(before.get("tags", ()))
        if len(tags) > limits.TAGS:
            raise RefusedError(f"Image {record.id} would have more than {limits.TAGS} tags.")
    if record and metadata is not None:
        dropped = set(before.get("keys", ()))
        kept = {key: value for key, value in (record.metadata or {}).items() if key not in dropped}
        metadata = checked_metadata(record, kept | metadata)
    return Labels(tags, metadata, listed or None)


def take_record(transaction: Transaction, arrival: Arrival) -> Outcome:
    """For an arrival with an external id."""
    writing, incoming = transaction.writing, arrival.incoming
    assert incoming.external_id
    if (content := transaction.content(arrival)) is None:
        return AGAIN
    holder = incoming.overwritten(writing)
    sole = holder if holder and _has_only_one_file(writing, holder) else None
    # A picture that was indexed from this very file becomes the record.
    plain = sole if sole and not sole.external_id else None
    before = records.with_external_id(writing, incoming.external_id) or plain
    wanted = labels_for(writing, before, incoming)

    if before is None:
        said = {"metadata": wanted.metadata or None, "listed": wanted.listed}
        image_id = transaction.insert(
            content, name=incoming.name, external_id=incoming.external_id, **said
        )
    else:
        image_id = before.id
        if not before.external_id:
            records.set_external_id(writing, image_id, incoming.external_id)
        if not _keeps_files(writing, before, holder, arrival):
            sharing.leave_files(writing, image_id)
        if not sharing.is_shared(writing, image_id):
            _renew(transaction, before, content)
        if not incoming.file:
            labels.follow_upload(writing, before, incoming.name)

    record = _give_file(transaction, pictures.present(writing, image_id), sole, arrival, content)
    if before and wanted.tags is not None:
        labels.keep_only_tags(writing, image_id, wanted.tags)
    if wanted.listed != record.listed:
        pictures.update(writing, image_id, listed=wanted.listed)
    transaction.label(record, incoming, wanted.metadata)
    if plain and plain.id != image_id:
        merging.inherit_labels(writing, image_id, plain)
        merging.absorb(writing, pictures.present(writing, image_id), plain)
        transaction.forget(plain.id)
    return arrival.outcome("replaced" if before else "added", record)


def _give_file(
    transaction: Transaction,
    record: AnyRow,
    sole: AnyRow | None,
    arrival: Arrival,
    content: Content,
) -> AnyRow:
    """`sole` had that file and no other. If it is another record, the two share it."""
    writing, file = transaction.writing, arrival.incoming.file
    if not file:
        transaction.hold(record, arrival)
    elif sole and sole.external_id and sole.id != record.id:
        _follow_file(transaction, sole, arrival, content)
        if not record.uploaded:
            pictures.update(writing, record.id, files_of=sole.id)
            files.follow_name(writing, record, [file.name])
    else:
        holder = pictures.present(writing, record.files_of) if record.files_of else record
        _follow_file(transaction, holder, arrival, content)
    return pictures.present(writing, record.id)


def record_of_file(connection: Connection, arrival: Arrival, known: AnyRow | None) -> AnyRow | None:
    """Whose a file in a folder is, if any record's. `known` has its bytes, and no external id."""
    incoming = arrival.incoming
    if incoming.file is None:
        return None
    path, holder = incoming.file.path, incoming.overwritten(connection)
    if holder and holder.sha256 == arrival.sha256:
        return holder if holder.external_id else None
    if holder and holder.external_id and not holder.uploaded:
        if incoming.was_only_copy or _has_only_one_file(connection, holder):
            return holder
    elif record := records.missing_at(connection, path):
        return record
    seen = records.last_seen(connection, arrival.sha256)
    for image_id, old in sorted(seen, key=lambda each: -_likeness(each[1], path)):
        if known and not known.missing_since and not _likeness(old, path):
            break
        if not any(os.path.lexists(file.path) for file in files.holding(connection, image_id)):
            return pictures.with_id(connection, image_id)
    return None


def take_file(transaction: Transaction, record: AnyRow, arrival: Arrival) -> Outcome | None:
    """For a file that is this record's: touched, edited, moved or back."""
    if (content := transaction.content(arrival)) is None:
        return None if arrival.incoming.only_if_known else AGAIN
    metadata = transaction.merged_metadata(record, arrival.incoming)
    was_there = record.sha256 == arrival.sha256 and not record.missing_since
    _follow_file(transaction, record, arrival, content)
    row = pictures.present(transaction.writing, record.id)
    transaction.label(row, arrival.incoming, metadata)
    return arrival.outcome("duplicate" if was_there else "added", row)


def _has_only_one_file(connection: Connection, picture: AnyRow) -> bool:
    return not picture.uploaded and len(files.holding(connection, picture.id)) == 1


def _keeps_files(
    connection: Connection, record: AnyRow, holder: AnyRow | None, arrival: Arrival
) -> bool:
    is_same = bool(record.sha256 == arrival.sha256)
    if arrival.incoming.file is None:
        return is_same and not sharing.is_shared(connection, record.id)
    if holder is None or holder.id not in (record.id, record.files_of):
        return False
    return is_same or _has_only_one_file(connection, holder)


def _likeness(old: bytes, new: bytes) -> int:
    """How many of the last parts of two paths agree."""
    return len(os.path.commonprefix([path.split(os.sep.encode())[::-1] for path in (old, new)]))  # noqa: RUF071


def _renew(transaction: Transaction, record: AnyRow, content: Content) -> None:
    writing, is_same = transaction.writing, record.sha256 == content.columns["sha256"]
    if record.missing_since or not is_same:
        transaction.replace(record, content, unlike=record.code != content.encoded.code)
    if record.sha256 and not is_same:
        pictures.update(writing, record.id, uploaded=False)
        facts.forget_name_date(writing, record.id)
        pictures.discard_files(writing, record.sha256)


def _follow_file(
    transaction: Transaction, holder: AnyRow, arrival: Arrival, content: Content
) -> None:
    writing, file = transaction.writing, arrival.incoming.file
    assert file
    seen = files.at(writing, file.path)
    now = (holder.id, arrival.sha256, arrival.beside.signature)
    is_same = seen and (seen.image_id, seen.sha256, seen.sidecars) == now
    if seen and is_same and seen.signature == file.signature:
        return
    if holder.sha256 != arrival.sha256:
        files.drop_content(writing, holder, but=file.path)
    _renew(transaction, holder, content)
    transaction.hold(pictures.present(writing, holder.id), arrival)
    if not is_same:
        for sharer in files.sharers(writing, holder.id):
            _renew(transaction, sharer, content)
            files.follow_name(writing, sharer, [file.name])
            transaction.relabel(sharer.id)
