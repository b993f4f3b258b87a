"""A picture lies as its sidecar, or a HEIC's EXIF, says. What was drawn on it turns with it."""

import io
import zipfile

import pytest
from PIL import Image

from app.storage.schema import facts, images
from core.decoding import decode, heif
from core.decoding.exif import upright
from core.descriptors.encoder import Encoder
from tests.app.api import in_step, ok, problems, running, upload
from tests.app.processes import wait_until
from tests.app.test_library import add, folder, patch, shown, write  # noqa: F401
from tests.core.metadata import with_xmp, xmp
from tests.core.picture_files import SCENE, assert_shows, dng, exif, saved

# ruff: noqa: F811
JPEG = saved(SCENE, "JPEG", quality=95, subsampling=0)
CORNER, TURNED_CORNER = [0, 0, 0.25, 0.5], [0.5, 0, 1, 0.25]


def turning(orientation):
    return xmp(tiff_Orientation=orientation)


def heic_turned_only_by_exif(orientation, image=SCENE):
    plain, wanted = (bytes.fromhex(f"011200030000000100{n:02}") for n in (1, orientation))
    content = saved(image, "HEIF", exif=exif(1))
    assert plain in content
    return content.replace(plain, wanted)


def assert_lies(client, orientation, id=1):
    expected = upright(SCENE, orientation)
    assert tuple(shown(client, "width", "height", id=id)) == expected.size
    for kind in ("thumbnail", "preview"):
        assert_shows(ok(client.get(f"/v1/images/{id}/{kind}")).content, expected, within=8)


def draw_box(client):
    ok(client.post("/v1/sessions", json={"crops": [{"id": 1, "box": CORNER}]}))


def box(client):
    [mark] = ok(client.get("/v1/sessions/1"))["marks"]
    return mark["box"]


def code(client, id):
    return ok(client.get(f"/v1/images/{id}/code")).content


@pytest.mark.parametrize(("own", "beside"), [(1, 6), (6, 6), (6, 1), (8, 2), (3, 5), (6, 0)])
def test_a_sidecars_orientation_stands_in_for_the_files(local, own, beside):
    content = saved(SCENE, "JPEG", exif=exif(own), quality=95)
    upload(local, {"a.jpg": content, "a.jpg.xmp": turning(beside)})
    assert_lies(local, beside or own)


def test_boxes_codes_and_datasets_follow_a_sidecar_there_and_back(client, settings, folder):
    add(client, folder, {"a.jpg": JPEG})
    draw_box(client)
    patch(client, tags=["mine"])
    plain, etag = code(client, 1), client.get("/v1/images/1/thumbnail").headers["etag"]

    add(client, folder, {"a.jpg.xmp": turning(6)})
    assert_lies(client, 6)
    assert (box(client), shown(client, "tags")) == (TURNED_CORNER, [["mine"]])
    assert client.get("/v1/images/1/thumbnail").headers["etag"] != etag
    upload(client, {"same.png": saved(upright(decode(JPEG).image, 6), "PNG")})
    assert plain != code(client, 1) == code(client, 2)
    ok(client.post("/v1/concepts", json={"name": "corner", "session_id": 1}))
    with zipfile.ZipFile(
        io.BytesIO(ok(client.get("/v1/export/dataset?concepts=1&validation=0")).content)
    ) as dataset:
        [name] = (each for each in dataset.namelist() if each.endswith("1-a.jpg"))
        assert Image.open(dataset.open(name)).size == SCENE.size[::-1]

    (folder / "a.jpg.xmp").unlink()
    add(client, folder)
    assert_lies(client, 1)
    assert (box(client), code(client, 1), problems(settings)) == (CORNER, plain, [])


def test_an_edit_of_a_turned_file_leaves_its_boxes_where_they_are(local, folder, monkeypatch):
    add(local, folder, {"a.jpg": JPEG, "a.xmp": turning(6)})
    draw_box(local)
    seen, frames = [], Encoder.frames
    monkeypatch.setattr(Encoder, "frames", lambda *given: seen.append(1) or frames(*given))
    add(local, folder, {"a.jpg": with_xmp(JPEG, "only its metadata")})
    assert len(seen) == 1  # Each `add` warms the model up.
    for content in (None, saved(SCENE, "JPEG"), saved(SCENE, "JPEG", exif=exif(6))):
        add(local, folder, content and {"a.jpg": content})
        assert_lies(local, 6)
        assert box(local) == CORNER


def test_records_with_the_same_bytes_each_lie_as_their_own_sidecar_says(local):
    files = {"a.jpg": JPEG, "a.xmp": turning(8), "b.jpg": JPEG}
    upload(local, files, items='[{"external_id": "a"}, null, {"external_id": "b"}]')
    upload(local, {"c.jpg": JPEG})
    for image_id, orientation in enumerate([8, 1, 1], 1):
        assert_lies(local, orientation, image_id)


@pytest.mark.parametrize("sidecar", ["a.xmp", "a.dng.xmp"])
def test_a_raws_sidecar_turns_its_jpeg_only_as_far_as_it_turns_the_raw(local, folder, sidecar):
    add(local, folder, {"a.dng": dng(6), "a.jpg": JPEG, sidecar: turning(6)})
    assert_lies(local, 1)
    add(local, folder, {sidecar: turning(3)})
    assert_lies(local, 6)


def test_an_uploads_exported_sidecar_still_turns_it(local):
    upload(local, {"a.jpg": JPEG, "a.xmp": turning(8)})
    exported = ok(local.post("/v1/export", json={"ids": [1], "format": "xmp"})).content
    sidecar = zipfile.ZipFile(io.BytesIO(exported)).read("a.jpg.xmp")
    upload(local, {"b.jpg": JPEG + b"\0", "b.xmp": sidecar})
    assert_lies(local, 8, id=2)


def test_the_watcher_turns_a_picture(embedded, folder):
    write(folder, {"a.jpg": JPEG})
    with running(embedded, [folder]) as client:
        in_step(client)
        write(folder, {"a.xmp": turning(8)})
        wait_until(lambda: shown(client, "width") == [SCENE.height])


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_heic_is_turned_by_exif_where_nothing_else_turns_it(orientation):
    assert_shows(heic_turned_only_by_exif(orientation), upright(SCENE, orientation))


@pytest.mark.parametrize("sidecar", [{}, {"a.xmp": turning(6)}])
def test_a_heic_that_was_indexed_sideways_turns_with_its_boxes(
    client, settings, folder, monkeypatch, sidecar
):
    with monkeypatch.context() as patched:
        patched.setattr(heif, "exif_orientation", lambda *_: 1)
        upright_already = saved(SCENE, "HEIF", exif=exif(6))
        add(client, folder, {"a.heic": heic_turned_only_by_exif(6), "b.heic": upright_already})
        draw_box(client)
    with client.collection.store.database.write() as connection:  # As the migration leaves them.
        connection.execute(images.update().values(turn=0, turn_due=1))
        connection.execute(facts.update().values(is_read=False, embedded={}))
    add(client, folder, sidecar)
    assert_lies(client, 6, id=1)
    assert_lies(client, 6, id=2)
    assert (box(client), problems(settings)) == (TURNED_CORNER, [])
