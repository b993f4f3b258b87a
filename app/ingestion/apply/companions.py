"""Storing an uploaded RAW or clip with the picture that it belongs to."""

from pathlib import PurePosixPath

from app.ingestion.incoming import Incoming
from app.pictures.originals import file_hash
from app.storage import attachments, pictures
from app.storage.blobs import original_key
from app.storage.store import Store
from core.decoding.video.containers import MP4
from core.folders import SUFFIXES


def attach(store: Store, image_id: int, incoming: Incoming) -> bool:
    """False if the picture has gone meanwhile. A record's replaces its earlier one of that kind."""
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
