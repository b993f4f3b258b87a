"""What Apple Photos, Pixel phones and network drives keep beside pictures is no picture."""

import pytest

from core import exclusions, file_names
from tests.app.api import ids_of, in_step, listed, names, ok, running, upload
from tests.app.pictures import noise, picture
from tests.app.test_library import add, folder, patch, write  # noqa: F401
from tests.core.picture_files import dng
from tests.core.video_files import clip

# ruff: noqa: F811
APPLE = "Photos Library.photoslibrary/originals/A/A1B2C3D4-0000-4000-8000-000000000001"
STILL, CLIP = picture("coffee"), clip(("rocket", 2))


@pytest.mark.parametrize(
    ("still", "other", "is_one"),
    [
        (f"{APPLE}.jpeg", f"{APPLE}_3.mov", True),
        (f"{APPLE}.heic", f"{APPLE}_4.dng", True),
        ("PXL_1.MP.jpg", "PXL_1.MP", True),
        ("PXL_1.MP~2.jpg", "PXL_1.MP~2", True),
        ("PXL_1.MP(1).jpg", "PXL_1(1).MP", True),
        ("MVIMG_1.jpg", "MVIMG_1.MV", True),
        ("PXL_1.MP.jpg", "PXL_2.MP", False),
        ("holiday.jpg", "holiday_3.mov", False),
        ("holiday.jpg", "holiday_4.dng", False),
    ],
)
def test_a_companion_belongs_to_its_still(local, folder, still, other, is_one):
    files = {still: STILL, other: dng() if other.endswith("dng") else CLIP}
    add(local, folder, files)
    assert names(local).keys() == ({still} if is_one else files.keys())
    first, second = upload(local, files)
    assert (first["id"] == second["id"]) == is_one


def test_companions_that_were_pictures_leave_their_labels_to_the_still(local, folder, monkeypatch):
    files = {f"{APPLE}.jpeg": STILL, f"{APPLE}_4.dng": dng(), f"{APPLE}_3.mov": CLIP}
    with monkeypatch.context() as patched:
        patched.setattr(file_names, "may_be_companion", lambda _: False)
        add(local, folder, files)
    for name, image_id in names(local).items():
        patch(local, image_id, tags=[name.rpartition(".")[2]])
    ok(local.post("/v1/sessions", json={"positives": [2], "negatives": [3]}))
    ok(local.post("/v1/sessions", json={"crops": [{"id": 3, "box": [0, 0, 0.5, 0.5]}]}))
    ok(local.post("/v1/concepts", json={"name": "rockets", "session_id": 2}))
    add(local, folder)
    assert [(each["id"], each["tags"]) for each in listed(local)] == [(1, ["dng", "jpeg", "mov"])]
    assert ids_of(ok(local.get("/v1/missing")), "items") == [3]
    assert listed(local)[0]["concepts"] == ["rockets"]
    for session in (1, 2):
        marks = ok(local.get(f"/v1/sessions/{session}"))["marks"]
        assert [(m["positive"], m["whole"]) for m in marks if m["image_id"] == 1] == [(True, True)]
    with local.collection.store.database.read() as connection:
        judged = connection.exec_driver_sql("SELECT image_id FROM marks ORDER BY id")
        assert judged.scalars().all() == [1, 3, 3, 1]


SYSTEM_FOLDERS = ["Network Trash Folder", "Temporary Items", "Network Recycle Bin 1", "trashbox"]
SYSTEM_FOLDERS += ["RECYCLER", "resource.frk", "@SynoResource", "@Transcode", "@__desc"]


def test_a_network_drives_own_folders_are_passed_over(local, folder):
    own = [f"{name}/a.png" for name in ("Recycled art", "Resources", "trash", "@home")]
    paths = own + [f"share/{name}/a.png" for name in SYSTEM_FOLDERS]
    files = {path: noise(at) for at, path in enumerate(paths)}
    assert add(local, folder, files).skipped == len(SYSTEM_FOLDERS)
    assert [each["status"] for each in upload(local, files)].count("failed") == len(SYSTEM_FOLDERS)
    assert names(local).keys() == set(own)


def test_of_a_bin_that_was_indexed_only_the_labelled_stay(embedded, folder, monkeypatch):
    write(folder, {f"Network Trash Folder/{n}.png": noise(n) for n in range(2)})
    with monkeypatch.context() as patched, running(embedded) as client:
        patched.setattr(exclusions.Exclusions, "reason", lambda *_: None)
        add(client, folder)
        patch(client, 2, tags=["mine"])
    with running(embedded, [folder]) as client:
        in_step(client)
        assert [(each["id"], each["tags"]) for each in listed(client)] == [(2, ["mine"])]
        assert ids_of(ok(client.get("/v1/missing")), "items") == [1]
