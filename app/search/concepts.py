"""Concepts: sessions saved under a name, as classifiers that tag the collection."""

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, literal, select

from app.collection.collection import Collection
from app.errors import ConflictError, NotFoundError
from app.search.history import session_row
from app.search.records import Concept
from app.search.searcher import Run, Searcher
from app.storage.database import in_chunks
from app.storage.schema import concepts, features, images, marks, members, now, sessions
from app.storage.store import log_change
from core.errors import InputError


def list_concepts(connection: Connection, *where: ColumnElement[bool]) -> list[Concept]:
    own = members.c.concept_id == concepts.c.id
    pictured = select(images.c.id).where(images.c.sha256.is_not(None)).limit(1).correlate(concepts)
    first_example = (
        pictured.join_from(images, marks)
        .where(marks.c.session_id == concepts.c.session_id, marks.c.positive)
        .where(marks.c.retired.is_(None))
        .order_by(marks.c.id)
    )
    any_member = pictured.join_from(images, members).where(own)
    listing = select(
        *concepts.c["id", "name", "session_id", "saved_at"],
        select(func.count()).where(own).scalar_subquery().label("images"),
        func.coalesce(first_example.scalar_subquery(), any_member.scalar_subquery()).label(
            "cover_id"
        ),
    )
    found = [Concept(**row._asdict()) for row in connection.execute(listing.where(*where))]
    return sorted(found, key=lambda concept: concept.name.casefold())


class Concepts:
    def __init__(self, collection: Collection, searcher: Searcher) -> None:
        self._collection = collection
        self._database = collection.database
        self._searcher = searcher

    def all(self) -> list[Concept]:
        with self._database.read() as connection:
            return list_concepts(connection)

    def get(self, concept_id: int) -> Concept:
        with self._database.read() as connection:
            return _concept(connection, concept_id)

    def image_ids(self, concept_id: int) -> list[int]:
        tagged = select(members.c.image_id).where(members.c.concept_id == concept_id)
        with self._database.frozen() as connection:
            _concept(connection, concept_id)
            return list(connection.scalars(tagged.order_by(members.c.image_id)))

    def save(self, name: str, session_id: int) -> Concept:
        """Create the concept, or bring it up to date with its session."""
        # A filter narrows what a session shows; the concept is for the whole collection.
        _, run = self._searcher.start_session(session_id, 1, whole_collection=True)
        if run is None:
            raise InputError(f"Session {session_id} has no positive example left.")
        matching = self._searcher.matches(run)[0].tolist()
        values = {"epoch": run.question.epoch, "classifier": run.classifier.to_bytes()}
        with self._database.write() as connection:
            run.view.encoding.require_current(connection)
            session_row(connection, session_id)
            old = connection.execute(select(concepts).where(concepts.c.name == name)).first()
            if old and old.session_id != session_id:
                raise ConflictError(f"Another concept is named {name!r}.")
            statement = (
                concepts.update().where(concepts.c.id == old.id)
                if old
                else concepts.insert().values(name=name, session_id=session_id)
            )
            concept_id = connection.execute(
                statement.values(**values, saved_at=now()).returning(concepts.c.id)
            ).scalar_one()
            connection.execute(members.delete().where(members.c.concept_id == concept_id))
            for chunk in in_chunks(sorted({*matching, *_matching_latecomers(connection, run)})):
                present = select(literal(concept_id), images.c.id).where(images.c.id.in_(chunk))
                connection.execute(members.insert().from_select(members.c.keys(), present))
            log_change(connection)
            return _concept(connection, concept_id)

    def delete(self, concept_id: int) -> None:
        with self._database.write() as connection:
            name = _concept(connection, concept_id).name
            connection.execute(concepts.delete().where(concepts.c.id == concept_id))
            # A session that filtered on it could otherwise never be opened again.
            filtered = select(sessions.c.id, sessions.c.filter).where(
                sessions.c.filter.is_not(None)
            )
            for session_id, wanted in connection.execute(filtered).all():
                if name in wanted["concepts"]:
                    wanted["concepts"] = [each for each in wanted["concepts"] if each != name]
                    this = sessions.update().where(sessions.c.id == session_id)
                    connection.execute(this.values(filter=wanted))
            log_change(connection)

    def retrain_outdated(self) -> None:
        """After a re-encoding. A concept with no examples left keeps the tags that it gave."""
        outdated = concepts.c.epoch != self._collection.store.state().epoch
        with self._database.read() as connection:
            waiting = list_concepts(connection, outdated)
        for concept in waiting:
            if self._searcher.start_session(concept.session_id, 1)[1]:
                self.save(concept.name, concept.session_id)


def _concept(connection: Connection, concept_id: int) -> Concept:
    for concept in list_concepts(connection, concepts.c.id == concept_id):
        return concept
    raise NotFoundError(f"There is no concept with id {concept_id}.")


def _matching_latecomers(writing: Connection, run: Run) -> list[int]:
    """Matches among the pictures added since the scan, which this concept was too late to tag."""
    late = select(images.c.id, images.c.code, features.c.vector).outerjoin(features)
    rows = writing.execute(late.where(images.c.id >= run.view.state.next_id)).all()
    if not rows:
        return []
    ids, codes, vectors = zip(*rows, strict=True)
    accepted = run.classifier.accepts(run.view.encoding.examples(codes, vectors))
    return list(map(int, np.array(ids)[accepted]))
