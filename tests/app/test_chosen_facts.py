"""A caption, rating, date and place that come with an upload or a manifest."""

import json
from pathlib import Path

import numpy as np
import pytest
from structlog.testing import capture_logs

from app.settings import Settings
from tests.app.api import listed, ok, refused, running, upload
from tests.app.pictures import picture
from tests.app.test_commands import likethese  # noqa: F401

FACTS = {
    "caption": "Our cat",
    "rating": 4,
    "taken_at": "2023-12-25T10:30:00",
    "place": {"latitude": 48.858, "longitude": 2.294},
}
NOTHING = dict.fromkeys(FACTS)
TAKEN = "2001:02:03 04:05:06"


def facts_of(image):
    return {name: image[name] for name in FACTS}


def stored():
    with capture_logs(), running(Settings(Path("data").absolute())) as client:
        return sorted(listed(client), key=lambda image: image["id"])


def test_an_upload_chooses_as_a_patch_does(client):
    def send(variant, **item):
        files = {"a.jpg": picture("chelsea", variant, taken=TAKEN)}
        upload(client, files, items=json.dumps([{"external_id": "A"} | item]), tags="pet")
        return facts_of(ok(client.get("/v1/images/1")))

    assert send(0, **FACTS) == FACTS
    assert send(1) == FACTS
    assert send(1, caption=None, rating=2) == FACTS | {"caption": None, "rating": 2}
    reset = ok(client.patch("/v1/images/1", json={"reset": list(FACTS)}))
    assert facts_of(reset) == NOTHING | {"taken_at": "2001-02-03T04:05:06"}
    sent = {"files": {"files": picture("rocket")}, "data": {"items": '[{"rating": 6}]'}}
    refused(client.post("/v1/images", **sent), 422, "rating")
    assert len(listed(client)) == 1


@pytest.mark.parametrize(
    ("place", "named"),
    [
        ('gps\n"48.858, 2.294"\n', ["place=gps"]),
        ('gps\n"48,858; 2,294"\n', ["place=gps"]),
        ("lat,lon\n48.858,2.294\nn/a,NaN", ["latitude=lat", "longitude=Lon"]),
    ],
)
def test_a_manifest_chooses_from_the_columns_that_are_named(likethese, place, named):  # noqa: F811
    for n in range(2):
        Path(f"{n}.jpg").write_bytes(picture("chelsea", n))
    header, first, second = place.split("\n")
    Path("m.csv").write_text(
        f"Export\nshot,SKU,Title,stars,when,caption,{header}\n"
        f"0.jpg,007,Our cat,4.0,25/12/2023 10:30,kept,{first}\n1.jpg,8,,,01/02/2020,,{second}\n"
    )
    named = [*named, "path=shot", "external_id=sku", "caption=Title", "rating=stars"]
    options = [f"--column={each}" for each in (*named, "taken_at=when")]
    add = ("add", "--manifest", "m.csv", "--features", "hog", "--json", *options)
    assert likethese(*add)[1]["added"] == 2
    assert likethese(*add)[1]["unchanged"] == 2
    one, other = stored()
    assert (facts_of(one), one["external_id"]) == (FACTS, "007")
    assert one["metadata"] == {"caption": "kept"}
    assert facts_of(other) == NOTHING | {"taken_at": "2020-02-01T00:00:00"}
    Path("m.csv").write_text(Path("m.csv").read_text().replace("Our", "My").replace("8,,", "8,,9"))
    done = likethese(*add)[1]
    assert (done["updated"], done["failed"]) == (1, 1)
    assert "rating" in done["failures"][0]["reason"]
    assert stored()[0]["caption"] == "My cat"


def test_vectors_take_them_too_and_doubts_are_named(likethese):  # noqa: F811
    np.save("v.npy", np.eye(2))
    Path("m.csv").write_text("caption,rating,day\nOne,3,01/02/2020\nTwo,5,03/04/2020\n")
    load = ("import-vectors", "v.npy", "--manifest", "m.csv", "--column")
    assert "has no such column: it has 'caption'" in likethese(*load, "caption=text")[1]
    assert "--type day=day-first" in likethese(*load, "taken_at=day")[1]
    assert likethese(*load, "taken_at=day", "--type", "day=month-first")[0] == 0
    first = stored()[0]
    assert facts_of(first) == NOTHING | {"taken_at": "2020-01-02T00:00:00"}
    assert first["metadata"] == {"caption": "One", "rating": 3}
