"""Arrivals are tagged as the saved classifiers say, though those are screened and cached."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

from app.codes.encoded import accepted
from app.ingestion.apply import classifiers
from app.ingestion.apply.screening import Screen, Screens
from app.keys import LOCAL_USER
from app.runtime import open_collection
from app.search.question import Asked
from app.storage import codes, concepts
from app.storage.changes import logging_changes, note_change, read_state
from core.query.bags import Bags, Pictures
from core.query.corpus import Corpus
from core.query.engine import rank
from core.query.model import Model
from core.query.question import Options, Query
from core.query.vectors import Examples
from index.local import LocalIndex
from tests.app.api import listed, ok, upload, upload_subjects
from tests.app.codes import clustered_codes
from tests.app.pictures import SUBJECTS, picture


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize("size", [60, 1500])
def test_a_screen_passes_all_that_its_classifier_accepts(size, rerank):
    held, labels = clustered_codes(size, 15)
    # Everything between one class and the next, and the marks themselves.
    shares = np.linspace(0, 1, size)[:, None] > np.random.default_rng(0).random(held.shape)
    arrivals = np.concatenate(
        [held, np.where(shares, held[0], held), clustered_codes(300, 5, 1)[0]]
    )
    with closing(LocalIndex(1024)) as index:
        index.add(np.arange(size) + 1, held)
        right = Examples(held[[*np.flatnonzero(labels == 0)[:3], 1]])
        query = Query(positive_examples=right)
        trained = rank(query, Corpus(index), Options(rerank=rerank)).model
    assert (trained.reranker is not None) == rerank
    rows = np.arange(len(arrivals))
    bags = Bags(rows, arrivals, np.ones_like(rows))
    scores = trained.scores(bags.scanned(trained.weights), Pictures.of(bags, lambda *_: None))
    probabilities = trained.curve.probabilities(scores)
    for least in (0.4, *np.quantile(probabilities, [0.3, 0.6, 0.8, 0.9, 0.99, 1])):
        screens = Screens([Screen.of(replace(trained, min_probability=least))])
        passed = np.array([screens.passed_by(code[None])[0] for code in arrivals])
        assert passed[probabilities >= least].all()
    assert not passed.all()


def save(collection, name, right, wrong):
    session = collection.sessions.create(collection.question(Asked(right, wrong)), LOCAL_USER)
    return collection.concepts.save(name, session)


def expected_concepts(collection, ids):
    """By the classifiers as they are stored now."""
    encoding, found = collection.current.encoding(), {each: [] for each in ids}
    with collection.store.database.read() as connection:
        [stored] = codes.read_encoded(connection, encoding.epoch, [range(ids[0], ids[-1] + 1)])
        for head in sorted(concepts.heads(connection), key=lambda head: head.name):
            saved = Model.from_bytes(concepts.classifier(connection, head.id, encoding.epoch))
            for each, belongs in zip(
                stored, accepted(encoding, list(stored.values()))(saved), strict=True
            ):
                found[each] += [head.name] * bool(belongs)
    return found


@pytest.mark.parametrize("kept_bytes", [2**28, 1])
@pytest.mark.parametrize("is_another_process", [False, True])
def test_arrivals_follow_each_change_to_a_concept(
    client, settings, monkeypatch, is_another_process, kept_bytes
):
    monkeypatch.setattr(classifiers, "_KEPT_BYTES", kept_bytes)
    ids, variants = upload_subjects(client), iter(range(10, 99))

    def arrivals():
        """Each subject's concepts, for a new view of it."""
        new = [upload(client, {"a.jpg": picture(s, next(variants))})[0]["id"] for s in SUBJECTS]
        tagged = {each["id"]: each["concepts"] for each in listed(client) if each["id"] in new}
        assert tagged == expected_concepts(client.collection, new)
        return {subject: tagged[each] for subject, each in zip(SUBJECTS, new, strict=True)}

    with open_collection(settings) as other:
        editor = other if is_another_process else client.collection
        assert arrivals()["rocket"] == []
        concept = save(editor, "it", ids["rocket"], ids["coffee"])
        save(editor, "cat", ids["chelsea"], ids["astronaut"])
        assert arrivals()["rocket"] == ["it"]

        reversed_marks = editor.question(Asked(ids["coffee"], ids["rocket"]))
        editor.sessions.feedback(concept.session_id, LOCAL_USER, reversed_marks)
        editor.concepts.save("it", concept.session_id)
        found = arrivals()
        assert (found["rocket"], found["coffee"]) == ([], ["it"])

        editor.concepts.rename(concept.id, "cup")
        assert arrivals()["coffee"] == ["cup"]
        editor.concepts.delete(concept.id)
        assert arrivals()["coffee"] == []


def test_a_revision_that_was_rolled_back_hides_no_new_concept(client):
    ids, collection = upload_subjects(client), client.collection
    with suppress(InterruptedError), collection.store.database.write() as writing:
        with logging_changes(writing):
            note_change(writing, "labels", range(1, 20))
        assert list(classifiers.might_accept(writing, read_state(writing).epoch, None)) == []
        raise InterruptedError
    save(collection, "launch", ids["rocket"], ids["coffee"])
    [new] = upload(client, {"a.jpg": picture("rocket", 9)})
    assert ok(client.get(f"/v1/images/{new['id']}"))["concepts"] == ["launch"]
