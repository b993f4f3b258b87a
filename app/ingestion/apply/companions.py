"""Keeping a RAW or a clip with the picture that it belongs to."""

from pathlib import PurePosixPath

from app.ingestion.decide.lookup import look_up_companion
from app.ingestion.decide.plan import Case, Seen, decide
from app.ingestion.incoming import Incoming
from app.pictures.originals import file_hash
from app.storage import attachments, facts, files, merging, pictures
from app.storage.blobs import original_key
from app.storage.facts import SidecarFacts
from app.storage.files import File
from app.storage.store import Store
from core.decoding.video.containers import MP4
from core.folders import SUFFIXES


def join(store: Store, file: File, still: bytes, signature: str, raw: SidecarFacts | None) -> bool:
    """For a file in a folder; `raw` is what a RAW and its sidecars say. False if it stays apart."""
    with store.database.write() as writing:
        seen = Seen(companion="raw" if raw else "clip")
        plan = decide(seen, look_up_companion(writing, file.path, still))
        if plan.case is not Case.COMPANION:
            return False
        own = pictures.with_id(writing, plan.labels_from) if plan.labels_from else None
        files.link(writing, file, signature, None, companion_of=plan.picture if raw else None)
        if plan.picture and raw:
            facts.set_sidecars(writing, file.path, raw)
            files.unlink(
                writing, filter(files.was_deleted, files.companions(writing, plan.picture))
            )
        if plan.picture and own:
            merging.inherit_labels(writing, plan.picture, own)
            if plan.merges:
                merging.absorb(writing, pictures.present(writing, plan.picture), own)
            elif not raw:
                merging.inherit_verdicts(writing, plan.picture, own.id)
        if plan.picture and (raw or own):
            files.relabel(writing, [plan.picture])
    return True


def attach(store: Store, image_id: int, incoming: Incoming) -> bool:
    """For an upload. False if the picture has gone. A record's replaces its last of that kind."""
    suffix = _suffix(incoming.name)
    kinds = (kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes)
    media_type = next(kinds, MP4.media_type)  # As a Pixel's `.MP` is.
    with incoming.open() as file:
        sha256 = file_hash(file)
        key = original_key(sha256)
        store.require_room()
        store.blobs.put(key, file)
        with store.database.write() as writing:
            picture = pictures.with_id(writing, image_id)
            if picture is None:
                pictures.discard_files(writing, sha256)
                return False
            # It was stored before the lock was taken, so a delete may have swept it away.
            if not store.blobs.exists(key):
                store.blobs.put(key, file)
            for held in attachments.of(writing, image_id):
                if held.sha256 == sha256 or (picture.external_id and _suffix(held.name) == suffix):
                    attachments.remove(writing, held)
            described = {"name": incoming.name, "media_type": media_type, "size": incoming.size}
            attachments.add(writing, image_id=image_id, sha256=sha256, **described)
    return True


def _suffix(name: str) -> str:
    return PurePosixPath(name.casefold()).suffix
