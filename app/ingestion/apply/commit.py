"""Writing a batch of files in one transaction, each as `decide` plans it."""

from functools import partial

from app.codes.encoded import packed
from app.codes.encoding import Encoding
from app.ingestion.apply import labels
from app.ingestion.apply.transaction import Arrival, Transaction
from app.ingestion.decide.lookup import look_up
from app.ingestion.decide.plan import Case, Plan, Seen, decide
from app.ingestion.incoming import UNWANTED, Outcome, Status
from app.storage import contents, facts, files, merging, pictures, records, sharing
from app.storage.contents import Content
from app.storage.labels import follow_upload
from app.storage.rows import PictureRow
from app.storage.store import Store

AGAIN = Outcome(name="again", status="failed")
"""The picture that had its bytes has gone since it was read, so it must be analysed after all."""

_STATUS: dict[Case, Status] = {
    Case.UNCHANGED: "duplicate",
    Case.IDENTICAL: "duplicate",
    Case.REPLACED: "replaced",
}


def commit(store: Store, encoding: Encoding, batch: list[Arrival]) -> list[Outcome]:
    analysed = _contents(encoding, batch)
    outcomes = []
    with store.database.write() as writing:
        encoding.require_current(writing)
        transaction = Transaction(store.blobs, encoding, writing, analysed)
        for arrival in batch:
            incoming, content = arrival.incoming, partial(transaction.content, arrival)
            seen = Seen(bool(incoming.labels.external_id), not incoming.file, incoming.wanted)
            plan = decide(seen, look_up(writing, encoding, incoming, arrival.sha256, content))
            try:
                outcomes.append(_apply(transaction, plan, arrival))
            except labels.RefusedError as error:
                pictures.discard_files(writing, arrival.sha256)
                outcomes.append(incoming.failed(str(error)))
        transaction.finish()
    return outcomes


def _contents(encoding: Encoding, batch: list[Arrival]) -> dict[str, Content]:
    """What the model made of the batch, by hash."""
    seen = {each.sha256: a for each in batch if (a := each.analysis) and a.frames}
    encoded = packed(encoding, [analysis.frames for analysis in seen.values()])
    return {
        sha256: Content(analysis.columns | {"sha256": sha256}, each, analysis.embedded)
        for (sha256, analysis), each in zip(seen.items(), encoded, strict=True)
    }


def _apply(transaction: Transaction, plan: Plan, arrival: Arrival) -> Outcome:
    writing, incoming, given = transaction.writing, arrival.incoming, arrival.incoming.labels
    if plan.case in (Case.DELETED, Case.POSTPONED):
        if plan.case is Case.DELETED and incoming.file:
            files.link(writing, incoming.file, arrival.sha256, None)
        return UNWANTED
    status = _STATUS.get(plan.case, "added")
    if status != "duplicate" and not transaction.content(arrival):
        return UNWANTED if incoming.wanted == "if_known" else AGAIN
    picture = pictures.with_id(writing, plan.picture) if plan.picture else None
    source = pictures.with_id(writing, plan.labels_from) if plan.labels_from else None
    merged = labels.merged(writing, picture, given)

    if picture is None:
        said = {"metadata": merged.metadata or None, "listed": merged.from_manifest}
        content = transaction.required_content(arrival)
        picture = transaction.insert(
            content, name=incoming.name, external_id=given.external_id, **said
        )
    if given.external_id:
        picture = _take_named_record(transaction, plan, picture, arrival)
    elif picture.external_id:
        _follow_file(transaction, picture, arrival)
        picture = pictures.present(writing, picture.id)
    else:
        picture = _take_picture(transaction, plan, picture, arrival)
    merged.write(writing, picture)
    transaction.refresh(picture.id)
    if source:
        merging.inherit_labels(writing, picture.id, source)
        if plan.merges:
            merging.absorb(writing, pictures.present(writing, picture.id), source)
            transaction.forget(source.id)
    return Outcome(
        name=incoming.name,
        status=status,
        id=picture.id,
        external_id=picture.external_id,
        warning="; ".join(filter(None, (picture.warning, arrival.sidecars.warning))) or None,
        is_unchanged=plan.case is Case.UNCHANGED,
    )


def _take_picture(
    transaction: Transaction, plan: Plan, before: PictureRow, arrival: Arrival
) -> PictureRow:
    """For one that is no record. Returns it as it is now."""
    writing, file, picture = transaction.writing, arrival.incoming.file, before
    given_up = contents.read(writing, transaction.encoding.epoch, before) if plan.splits else None
    if plan.case in (Case.RETURNED, Case.EDITED):
        transaction.replace(before, transaction.required_content(arrival), unlike=plan.is_unlike)
        picture = pictures.present(writing, before.id)
    if given_up:
        other = transaction.insert(given_up, name=files.holding(writing, before.id)[0].name)
        pictures.claim_content(writing, before.sha256, other.id)
    elif plan.case is Case.EDITED:
        files.drop_content(writing, before, but=file and file.path)
        pictures.remember_content(writing, before, unlike=plan.is_unlike)
        pictures.discard_files(writing, before.sha256)
    if plan.case in (Case.NEW, Case.EDITED):
        pictures.claim_content(writing, arrival.sha256, picture.id)
    transaction.hold(picture, arrival)
    return picture


def _take_named_record(
    transaction: Transaction, plan: Plan, record: PictureRow, arrival: Arrival
) -> PictureRow:
    """Returns it as it is now."""
    writing, incoming = transaction.writing, arrival.incoming
    if plan.case is Case.REPLACED:
        if incoming.labels.external_id and not record.external_id:
            records.set_external_id(writing, record.id, incoming.labels.external_id)
        if plan.leaves_files:
            sharing.leave_files(writing, record.id)
        if not sharing.is_shared(writing, record.id):
            _renew(transaction, record, arrival)
        if not incoming.file:
            follow_upload(writing, record, incoming.name)
        record = pictures.present(writing, record.id)
    if not incoming.file:
        transaction.hold(record, arrival)
        return record
    holder = plan.shares_with or record.files_of
    _follow_file(transaction, pictures.present(writing, holder) if holder else record, arrival)
    if plan.shares_with and not record.uploaded:
        pictures.update(writing, record.id, files_of=plan.shares_with)
        files.follow_name(writing, record, [incoming.file.name])
    return pictures.present(writing, record.id)


def _follow_file(transaction: Transaction, holder: PictureRow, arrival: Arrival) -> None:
    """The record that holds this file, and those that share it, get its bytes and sidecars."""
    writing, file = transaction.writing, arrival.incoming.file
    assert file
    seen = files.at(writing, file.path)
    now = (holder.id, arrival.sha256, arrival.sidecars.signature)
    is_same = seen and (seen.image_id, seen.sha256, seen.sidecars) == now
    if seen and is_same and seen.signature == file.signature:
        return
    if holder.sha256 != arrival.sha256:
        files.drop_content(writing, holder, but=file.path)
    _renew(transaction, holder, arrival)
    transaction.hold(pictures.present(writing, holder.id), arrival)
    for sharer in () if is_same else files.sharers(writing, holder.id):
        _renew(transaction, sharer, arrival)
        files.follow_name(writing, sharer, [file.name])
        transaction.refresh(sharer.id)


def _renew(transaction: Transaction, record: PictureRow, arrival: Arrival) -> None:
    writing, is_same = transaction.writing, record.sha256 == arrival.sha256
    if record.missing_since or not is_same:
        content = transaction.required_content(arrival)
        transaction.replace(record, content, unlike=record.code != content.encoded.code)
    if record.sha256 and not is_same:
        pictures.update(writing, record.id, uploaded=False)
        facts.forget_name_date(writing, record.id)
        pictures.discard_files(writing, record.sha256)
