"""Random operations, compared with a simple model. TEST_OPERATIONS=50000 makes the long run."""

import json
import os
import random
from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest

from core.decoding import decode
from core.descriptors.encoder import Encoder
from core.query import engine
from core.query.corpus import Corpus
from core.query.question import Query
from index.interface import Ranking
from tests.app.api import ids_of, listed, ok, refused, running, search, upload
from tests.app.pictures import noise
from tests.index.oracle import mask_of, rank

OPERATIONS = int(os.environ.get("TEST_OPERATIONS", "300"))
PICTURES = 90  # Fewer than a background sample, so that the sample is the whole collection.
TAGS = ("a", "b", "c")


class ListIndex:
    """Ranks the model's pictures by brute force."""

    def __init__(self, model):
        self.bits = model.encoder.descriptor.bits
        self._model = model
        self._ids = np.array(sorted(model.images), np.int64)

    def _stored(self, ids, column):
        return np.array([self._model.stored[self._model.images[each]][column] for each in ids])

    def features(self, ids, vectors):
        return self._model.encoder.query_features(self._stored(ids, 0))

    def __len__(self):
        return len(self._ids)

    def counts(self, ids):
        return np.ones_like(ids)

    def codes(self, ids, vectors):
        return self._stored(ids, 1)

    def sample(self, count):
        assert count >= PICTURES
        return self._ids

    def top_k(self, weights, k, *, above, allowed, exact):
        assert k >= PICTURES
        return Ranking(*rank(self._ids, self.codes(self._ids, None), weights, allowed), exact=True)


class Model:
    def __init__(self, settings):
        self.settings = settings
        self.choose = random.Random(0)
        self.encoder = Encoder.default("hog")
        self.stored = [self._encode(noise(seed)) for seed in range(PICTURES)]
        self.images = {}  # Id to picture.
        self.tags = {}
        self.last_id = 0
        self.sessions = {}  # Id to the judgements in force at each round.
        self.server = ExitStack()
        self.client = self.server.enter_context(running(settings))

    def _encode(self, content):
        stored = self.encoder.extract([self.encoder.prepare(decode(content).image)])
        return stored[0], self.encoder.codes(stored)[0]

    def some_images(self, most):
        return self.choose.sample(
            sorted(self.images), min(len(self.images), self.choose.randint(1, most))
        )

    def add(self):
        seeds = self.choose.choices(range(PICTURES), k=self.choose.randint(1, 3))
        tag = self.choose.choice(TAGS)
        items = upload(self.client, {f"{n}": noise(seed) for n, seed in enumerate(seeds)}, tags=tag)
        for seed, item in zip(seeds, items, strict=True):
            known = {picture: image_id for image_id, picture in self.images.items()}
            if seed in known:
                assert (item["status"], item["id"]) == ("duplicate", known[seed])
            else:
                assert item["status"] == "added"
                assert item["id"] > self.last_id
                self.last_id = item["id"]
                self.images[item["id"]] = seed
            self.tags.setdefault(item["id"], set()).add(tag)

    def delete(self):
        image_id = self.choose.choice([*self.images, self.choose.randint(1, self.last_id + 1)])
        response = self.client.delete(f"/v1/images/{image_id}")
        assert response.status_code == (204 if image_id in self.images else 404)
        self.images.pop(image_id, None)

    def retag(self):
        for image_id in self.some_images(1):
            self.tags[image_id] = set(self.choose.sample(TAGS, self.choose.randint(0, 2)))
            ok(
                self.client.patch(
                    f"/v1/images/{image_id}", json={"tags": list(self.tags[image_id])}
                )
            )

    def compare_listing(self):
        tag = self.choose.choice(TAGS)
        found = listed(self.client, filter=json.dumps({"tags": [tag]}))
        assert [image["id"] for image in found] == sorted(self.tagged(tag))
        assert ok(self.client.get("/v1/stats"))["images"] == len(self.images)

    def tagged(self, tag):
        return {image_id for image_id in self.images if tag is None or tag in self.tags[image_id]}

    def compare_ranking(self, reply, judged, tag=None):
        index = ListIndex(self)
        corpus = Corpus(index, self.encoder.descriptor, index.features)
        sides = ([each for each in judged if judged[each] is side] for side in (True, False))
        query = Query(*sides, allowed=mask_of(self.tagged(tag)))
        expected = dict(zip(*engine.rank(query, corpus).page(PICTURES).results[:2], strict=True))
        assert sorted(ids_of(reply)) == sorted(expected)
        scores = [result["score"] for result in reply["results"]]
        assert scores == sorted(scores, reverse=True)
        np.testing.assert_allclose(scores, [expected[each] for each in ids_of(reply)], atol=1e-4)

    def judgements(self):
        return {
            each: n == 0 or self.choose.random() < 0.5 for n, each in enumerate(self.some_images(4))
        }

    @staticmethod
    def request(judged):
        return {
            "positives": [each for each in judged if judged[each]],
            "negatives": [each for each in judged if not judged[each]],
            "limit": PICTURES,
        }

    def search(self):
        if judged := self.judgements():
            tag = self.choose.choice([None, *TAGS])
            reply = search(self.client, **self.request(judged), filter=tag and {"tags": [tag]})
            self.compare_ranking(reply, judged, tag)

    def start_session(self):
        if judged := self.judgements():
            reply = ok(self.client.post("/v1/sessions", json=self.request(judged)))
            assert reply["id"] > max(self.sessions, default=0)
            self.sessions[reply["id"]] = [judged]
            self.compare_session(reply)

    def recent_sessions(self):
        return self.choose.sample(sorted(self.sessions)[-5:], min(1, len(self.sessions)))

    def feedback(self):
        for session_id in self.recent_sessions():
            if judged := self.judgements():
                rounds = self.sessions[session_id]
                rounds.append(rounds[-1] | judged)
                path = f"/v1/sessions/{session_id}/feedback"
                self.compare_session(ok(self.client.post(path, json=self.request(judged))))

    def undo(self):
        for session_id in self.recent_sessions():
            response = self.client.post(f"/v1/sessions/{session_id}/undo?limit={PICTURES}")
            if len(self.sessions[session_id]) == 1:
                refused(response, 409)
            else:
                self.sessions[session_id].pop()
                self.compare_session(ok(response))

    def compare_session(self, reply):
        rounds = self.sessions[reply["id"]]
        judged = {each: verdict for each, verdict in rounds[-1].items() if each in self.images}
        assert reply["round"] == len(rounds) - 1
        assert {mark["image_id"]: mark["positive"] for mark in reply["marks"]} == judged
        if any(judged.values()):
            self.compare_ranking(reply, judged)
        else:
            assert set(ids_of(reply)) == self.images.keys() - judged.keys()

    def restart(self):
        snapshot = self.settings.data / "index.snapshot"
        older = snapshot.read_bytes() if snapshot.exists() else b""
        self.server.close()
        if self.choose.random() < 0.5:
            snapshot.write_bytes(older)  # As after a kill.
        self.client = self.server.enter_context(running(self.settings))
        for session_id in self.recent_sessions():
            self.compare_session(ok(self.client.get(f"/v1/sessions/{session_id}?limit={PICTURES}")))


WEIGHTS = {
    Model.add: 22,
    Model.delete: 20,
    Model.retag: 8,
    Model.compare_listing: 8,
    Model.search: 22,
    Model.start_session: 3,
    Model.feedback: 12,
    Model.undo: 4,
    Model.restart: 1,
}


@pytest.mark.trial
def test_the_service_does_what_the_model_does(settings):
    model = Model(settings)
    operations = model.choose.choices(list(WEIGHTS), list(WEIGHTS.values()), k=OPERATIONS)
    assert set(operations) == set(WEIGHTS)
    with model.server:
        for operation in operations:
            operation(model)
    print(Counter(operation.__name__ for operation in operations))
