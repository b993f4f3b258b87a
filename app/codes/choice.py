"""Which encoding --features, --descriptor and --regions ask for."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from app.codes.encoding import Encoding
from app.codes.models import Models
from app.errors import ConflictError, DiskFullError
from app.settings import Settings
from app.storage import codes, frames
from app.storage.changes import read_state
from app.storage.store import Store
from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder, regions_for
from core.features.catalog import load_extractor

DEFAULT_FEATURES = "siglip2"

Template = Callable[[], Encoding | None]
"""Gives what a new collection takes after, in whatever is not asked for."""


def requested_encoding(settings: Settings, models: Models, old: Encoding | None) -> Encoding:
    """What is not asked for stays as in `old`."""
    former, regions = old.descriptor if old and old.has_model else None, settings.regions
    if settings.descriptor:
        descriptor = _from_file(settings.descriptor, settings.features, models)
    elif former and not settings.features:
        descriptor = former
    else:
        descriptor = Encoder.default(
            settings.features or DEFAULT_FEATURES, models.folder
        ).descriptor
    kind = descriptor.fingerprint, descriptor.layout
    if old and former and regions is None and kind == (former.fingerprint, former.layout):
        regions = old.regions
    return Encoding.of(descriptor, models, regions)


def choose_encoding(store: Store, models: Models, template: Template) -> bool:
    """Give a new collection the encoding asked for; refuse to change that of a used one.

    Returns whether the stored encoding may have changed.
    """
    settings = store.settings
    with store.database.frozen() as connection:
        state = read_state(connection)
        old = Encoding.read(connection, models) if state.epoch else None
    if old and _has_descriptor(old, settings, models):
        settled = _settle_regions(store, old)
        if settings.regions in (None, old.regions) and not settled:
            return False
    wanted = requested_encoding(settings, models, old or template()) if state.unused else None
    with store.database.write() as connection:
        # Another process may have chosen meanwhile.
        state = read_state(connection)
        current = Encoding.read(connection, models) if state.epoch else None
        fits = current is not None and _has_descriptor(current, settings, models)
        if not (current and fits and settings.regions in (None, current.regions)):
            if wanted is None or not state.unused:
                raise ConflictError(_refusal(current, only_regions=fits))
            wanted.install(connection)
    return True


def _settle_regions(store: Store, encoding: Encoding) -> bool:
    """A collection from before regions is new to them, so --regions may still choose."""
    with store.database.read() as connection:
        if encoding.descriptor is None or codes.read_encoding(connection).regions is not None:
            return False
    # On a full disk it is served with the usual number, and settled at a later start.
    with suppress(DiskFullError), store.database.write() as connection:
        encoding.require_current(connection)
        asked = None if frames.any_stored(connection) else store.settings.regions
        codes.settle_regions(connection, regions_for(encoding.descriptor, asked))
    return True


def _has_descriptor(encoding: Encoding, settings: Settings, models: Models) -> bool:
    own = encoding.descriptor
    if settings.descriptor:
        wanted = _from_file(settings.descriptor, settings.features, models)
        return own is not None and own.digest == wanted.digest
    if settings.features is None:
        return True
    # Wherever it lies now, a model is known by its fingerprint.
    fingerprint = load_extractor(settings.features, models.folder).fingerprint
    return own is not None and own.fingerprint == fingerprint


def _from_file(path: Path, features: str | None, models: Models) -> Descriptor:
    """Refused unless its model can be found."""
    return Encoder(Descriptor.load(path), models.folder, features).descriptor


def _refusal(current: Encoding | None, *, only_regions: bool) -> str:
    if current is None or current.descriptor is None or current.holds_vectors:
        held = "vectors" if current and current.holds_vectors else "codes"
        return (
            f"This collection holds imported {held}; leave out --features, --descriptor and "
            "--regions."
        )
    if only_regions:
        return (
            f"This collection has {current.regions} regions a picture. Leave out --regions, "
            "or run `reencode`."
        )
    return (
        f"This collection was made with {current.descriptor.features} features and its own "
        "descriptor. Leave out --features and --descriptor, or run `reencode`."
    )
