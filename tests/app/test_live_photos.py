import io

import pytest
from PIL import Image

from app.ingestion.group import companions
from app.runtime import open_collection
from core.decoding.video import is_live_clip
from tests.app.api import in_step, names, ok, running, upload
from tests.app.processes import wait_until
from tests.core.video_files import clip, live_clip, scene

ONE, OTHER = "4636F170-F379-42AC-9CEA-20233E95936F", "0B1D7A52-61C0-4E0F-8A47-5D2E6C9F3B18"


def still(subject, identifier=None, kind="JPEG"):
    exif = Image.Exif()
    if identifier:
        entry = b"\0\1\0\x11\0\2\0\0\0\x25\0\0\0\x20\0\0\0\0"
        exif.get_ifd(0x8769)[0x927C] = b"Apple iOS\0\0\1MM" + entry + identifier.encode() + b"\0"
    encoded = io.BytesIO()
    scene(subject, (320, 192)).save(encoded, kind, exif=exif.tobytes())
    return encoded.getvalue()


@pytest.mark.parametrize(
    ("video", "picture", "expected"),
    [
        (lambda: live_clip("rocket", ONE), lambda: still("coffee", ONE, "HEIF"), True),
        (lambda: live_clip("coffee", ONE), lambda: still("coffee"), True),
        (lambda: live_clip("coffee"), lambda: still("coffee", ONE), True),
        (lambda: live_clip("coffee", ONE), lambda: still("coffee", OTHER), False),
        (lambda: live_clip("rocket"), lambda: still("coffee"), False),
        (lambda: live_clip("coffee", seconds=5), lambda: still("coffee"), False),
        (lambda: live_clip("coffee", ONE, seconds=20), lambda: still("coffee"), False),
        (lambda: clip(("coffee", 2), ("rocket", 1)), lambda: still("coffee"), False),
        (lambda: live_clip("coffee"), lambda: b"no picture", False),
    ],
)
def test_a_clip_is_told_from_a_video_of_the_same_name(video, picture, expected):
    assert is_live_clip(io.BytesIO(video()), io.BytesIO(picture())) is expected


PHONE = {
    "IMG_1.MOV": live_clip("coffee", ONE),
    "IMG_1.jpg": still("coffee", ONE),
    "IMG_2.JPG": still("rocket"),
    "IMG_2.MOV": clip(("astronaut", 3), container="mov"),
    "elsewhere/IMG_1.MOV": live_clip("chelsea", OTHER),
}
RESULTS = PHONE.keys() - {"IMG_1.MOV"}


def test_an_uploaded_clip_is_reported_as_its_still(local):
    clip, picture, *_ = upload(local, PHONE)
    assert (clip["status"], clip["id"]) == ("duplicate", picture["id"])
    assert "Live Photo" in clip["warning"]
    assert names(local).keys() == RESULTS
    image = f"/v1/images/{picture['id']}"
    [kept] = local.get(image).json()["attachments"]
    assert local.get(f"{image}/attachments/{kept['sha256']}").content == PHONE["IMG_1.MOV"]


def test_a_clip_in_a_folder_is_skipped_and_not_opened_again(embedded, tmp_path, monkeypatch):
    (tmp_path / "phone/elsewhere").mkdir(parents=True)
    for name, content in PHONE.items():
        (tmp_path / "phone" / name).write_bytes(content)
    with open_collection(embedded, create=True) as collection:
        done = collection.add([tmp_path / "phone"], lambda *_: None)
        assert (done.found, done.added, done.skipped_because) == (4, 4, {"Live Photo clip": 1})
        monkeypatch.setattr(companions, "is_live_clip", lambda *_: False)
        done = collection.add([tmp_path / "phone"], lambda *_: None)
        assert (done.found, done.unchanged, done.skipped_because) == (0, 4, {"Live Photo clip": 1})


def test_a_watched_clip_is_a_result_only_while_it_has_no_still(embedded, photos):
    def results():
        return {name for name in names(client) if name.startswith("IMG")}

    with running(embedded, [photos]) as client:
        in_step(client)
        (photos / "IMG_1.MOV").write_bytes(PHONE["IMG_1.MOV"])
        alone = wait_until(lambda: names(client).get("IMG_1.MOV"))
        ok(client.post("/v1/tags", json={"ids": [alone], "add": ["kept"]}))
        (photos / "IMG_1.jpg").write_bytes(PHONE["IMG_1.jpg"])
        wait_until(lambda: results() == {"IMG_1.jpg"})
        (photos / "IMG_1.jpg").unlink()
        wait_until(lambda: results() == {"IMG_1.MOV"})
        assert ok(client.get(f"/v1/images/{alone}"))["tags"] == ["kept"]
