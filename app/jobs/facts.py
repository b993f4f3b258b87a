"""Reading the facts of pictures that were indexed without them."""

from collections.abc import Sequence
from contextlib import suppress

from cachetools.func import ttl_cache

from app.codes.encoding import Encoding
from app.ingestion.analysis import dated
from app.ingestion.group.folder import FolderListings
from app.ingestion.group.sidecars import update_sidecars
from app.jobs.job import Job
from app.storage import facts, files, lacking
from app.storage.database import Connection
from app.storage.rows import PictureRow
from core.errors import InputError
from core.facts.embedded import read_embedded
from core.facts.values import within_limits

_LISTING_SECONDS = 10


class Facts(Job):
    kind = "facts"
    batch_size = 100
    follows = ("codes", "labels")
    needs_originals = True

    def lacking(self, connection: Connection, spans: Sequence[range]) -> list[int]:
        return lacking.facts(connection, spans)

    def run(self, encoding: Encoding, rows: Sequence[PictureRow]) -> None:
        found = {}
        for row in rows:
            with suppress(InputError, OSError), self.originals.original(row).file as file:
                found[row.id] = within_limits(read_embedded(file))[0]
        if not found:
            return
        self._read_sidecars(list(found))
        with self.writing(encoding, [row for row in rows if row.id in found]) as (writing, read):
            for row in read:
                if not row.named:
                    facts.note_upload(writing, row, row.name, facts.NO_SIDECARS)
                # Only the decoder knows the dates of some RAW files.
                known = facts.embedded(writing, row.id).taken_at
                facts.set_embedded(writing, row.id, dated(found[row.id], known))
            facts.refresh(writing, [row.id for row in read])

    def _read_sidecars(self, ids: list[int]) -> None:
        """No scan may ever come, as a server need not watch the folders that were added."""
        with self.store.database.read() as connection:
            unread = [
                file
                for each in ids
                for file in (*files.holding(connection, each), *files.companions(connection, each))
                if not file.sidecars
            ]
        folders = _folders(self)
        found = (
            (f.path, folders.sidecars_of(files.path_of(f), is_companion=bool(f.companion_of)))
            for f in unread
        )
        update_sidecars(self.store, [(path, sidecars) for path, sidecars in found if sidecars])


@ttl_cache(1, _LISTING_SECONDS)
def _folders(_job: Job) -> FolderListings:
    """Their listings are kept between batches, as a folder may hold many thousands of files."""
    return FolderListings()
