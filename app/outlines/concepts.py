"""Outlining whole concepts: starting that job, reviewing its work, and filling datasets with it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from app.codes.current import CurrentCodes
from app.errors import ConflictError
from app.exports.formats import Class, DatasetOptions, Sighting, Sightings
from app.outlines.guessing import Guesser
from app.outlines.kept import KeptOutlines, scenes_of, unless_disk_is_full
from app.outlines.schemas import Object, OutlinedPicture, Review
from app.pictures.catalog import Catalog
from app.storage import concepts, outlines


@dataclass(frozen=True)
class ConceptOutlines:
    current: CurrentCodes
    catalog: Catalog
    guesser: Guesser
    count_set_aside: Callable[[Collection[int]], int]
    """Of these pictures, how many the job cannot do now."""

    def start(self, concept_id: int) -> None:
        if not self.current.encoding().has_patches:
            raise ConflictError("Outlining a concept needs siglip2 or dinov2 features.")
        with self.current.store.database.write() as writing:
            outlines.start(writing, concepts.head(writing, concept_id).id)

    def review(self, concept_id: int, offset: int, limit: int) -> Review:
        with self.current.store.database.frozen() as connection:
            session_id = concepts.head(connection, concept_id).session_id
            finished, wrong = concepts.finished_and_wrong(connection, session_id)
            unfinished = set(outlines.wanted_ids(connection, concept_id)) - finished - wrong
            ids = [i for i in outlines.least_sure_first(connection, concept_id) if i in unfinished]
            rows = outlines.read(connection, concept_id, page := ids[offset : offset + limit])
        kept = KeptOutlines(self.current, self.guesser, concept_id, page)
        lacking = unfinished.difference(ids)
        unreadable = self.count_set_aside(lacking) if kept.concept.outlining else 0
        waiting = len(lacking) - unreadable
        is_stuck = kept.concept.outlining and bool(waiting) and not ids
        return Review(
            items=[
                OutlinedPicture(image=image, objects=kept.as_stored(image.id, rows[image.id]))
                for image in self.catalog.describe(page)
            ],
            total=len(ids),
            waiting=waiting,
            unreadable=unreadable,
            finished=len(finished),
            outlining=kept.concept.outlining,
            rough=is_stuck and not self.current.models.scenes.has_sam(),
        )

    def sightings(
        self, classes: Sequence[Class], options: DatasetOptions, *, with_job: bool
    ) -> Sightings:
        """What is lacking is outlined as the dataset is written.

        The job works from the other end, on the other cores, and shows how far both have come.
        """
        if with_job and not (options.confirmed_only or options.finished_only):
            with suppress(ConflictError), unless_disk_is_full():
                for held in classes:
                    self.start(held.id)
        kept = {held.id: KeptOutlines(self.current, self.guesser, held.id) for held in classes}
        trace = options.format != "yolo"

        def of_picture(image_id: int, showing: Sequence[Class]) -> list[list[Sighting]]:
            row = self.guesser.originals.row(image_id)
            scene_at, found = scenes_of(self.guesser, row), []
            for held in showing:
                own = list(map(_sighting, kept[held.id].completed(row, scene_at, trace=trace)))
                # A trainer would take a picture with no box for one that shows nothing.
                found.append(own or held.found[image_id])
            return found

        return of_picture


def _sighting(found: Object) -> Sighting:
    is_drawn = found.mark_id is not None
    return Sighting(found.box, found.time, is_drawn, found.polygons, found.probability, found.crowd)
