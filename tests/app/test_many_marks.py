"""A session has no limit on its marks, though only some of them teach."""

import numpy as np
import pytest

from app import limits
from app.ingestion.sources.vectors.arrays import CodeFile
from tests.app.api import ids_of, ok

SIZE, RIGHT = 6000, 12


@pytest.fixture
def marked(client, tmp_path):
    """One picture in twelve is right, and its code says so faintly. The first 5,000 are judged."""
    random = np.random.default_rng(0)
    bits = random.random((SIZE, 128)) < 0.5
    bits[::RIGHT, :24] = random.random((SIZE // RIGHT, 24)) < 0.8
    np.save(tmp_path / "codes.npy", np.packbits(bits, axis=1))
    list(client.collection.import_codes(CodeFile(tmp_path / "codes.npy")))
    right = range(1, 5001, RIGHT)
    wrong = sorted(set(range(1, 5001)).difference(right))
    return ok(client.post("/v1/sessions", json={"positives": [*right], "negatives": wrong}))


def test_every_mark_judges_its_picture(client, marked):
    assert (marked["right_marks"], marked["wrong_marks"]) == (417, 4583)
    assert len(marked["marks"]) == limits.EXAMPLES and marked["total"] == 1000
    assert min(ids_of(ok(client.get("/v1/sessions/1?limit=1000")))) == 5001
    matches = ok(client.get("/v1/sessions/1/matches"))["ids"]
    assert sorted(each for each in matches if each <= 5000) == [*range(1, 5001, RIGHT)]

    concept = ok(client.post("/v1/concepts", json={"name": "it", "session_id": 1}))
    assert concept["up_to_date"] and concept["images"] == len(matches)
    assert min(ids_of(ok(client.post("/v1/sessions/1/audit")), "items")) > 5000


def test_a_click_teaches_and_is_undone(client, marked):
    clicked = ok(client.post("/v1/sessions/1/feedback", json={"positives": [2]}))
    assert (clicked["right_marks"], clicked["wrong_marks"]) == (418, 4582)
    assert clicked["marks"][-1]["image_id"] == 2 and clicked["results"] != marked["results"]
    assert ok(client.post("/v1/sessions/1/undo"))["results"] == marked["results"]


def test_probabilities_allow_for_the_wrong_marks_that_do_not_teach(client, marked):
    results = ok(client.get("/v1/sessions/1?limit=1000"))["results"]
    assert sum(each["probability"] for each in results) == pytest.approx(1000 / RIGHT, rel=0.25)
