"""Files that belong together reach the server together, and under their own names."""

import random

import pytest

from likethese import Upload
from tests.app.pictures import noise, picture
from tests.core.metadata import takeout
from tests.core.video_files import clip

LONG = "Screenshot_2019-07-14-12-20-56-123_com.android.chrome"
TAKEOUT = {
    "a.png": "a.png.supplemental-metadata.json",
    "a-edited.png": "a.png.supplemental-metadata.json",
    "a(1).png": "a.png.supplemental-metadata(1).json",
    "a(2).png": "a.png(2).json",
    "b c-modifié.png": "b c.png.json",
    f"{LONG}.png": f"{LONG[:46]}.json",
    f"{'x' * 41}.png": f"{'x' * 41}.png..json",
    "d.3gp": "d.3gp.suppl.json",
}


@pytest.mark.parametrize("given", ["folder", "list", "generator", "bytes"])
def test_no_batch_parts_a_takeout_sidecar_from_its_picture(shop, tmp_path, given):
    for at, (name, sidecar) in enumerate(TAKEOUT.items()):
        (tmp_path / name).write_bytes(noise(at))
        title = name.replace("-edited", "")
        (tmp_path / sidecar).write_bytes(takeout(title, description=sidecar))
    paths = sorted(tmp_path.iterdir())
    if given != "folder":
        random.Random(0).shuffle(paths)
    files = {"folder": tmp_path, "list": paths, "generator": iter(paths)}
    files["bytes"] = [Upload(path.read_bytes(), name=path.name) for path in paths]
    outcomes = shop.upload(files[given], batch_size=1)
    assert [(each.name, each.error) for each in outcomes] == [(path.name, None) for path in paths]
    assert {o.name: shop.get(o).caption for o in outcomes if o.status == "added"} == TAKEOUT


def test_no_batch_parts_a_clip_from_its_still(shop):
    shot = "A1B2C3D4-0000-4000-8000-000000000001"
    files = {f"{shot}.jpeg": picture("coffee"), "PXL_1.MP.jpg": picture("rocket")}
    files |= {f"{shot}_3.mov": clip(("coffee", 1)), "PXL_1.MP": clip(("rocket", 1))}
    given = [Upload(content, name=name) for name, content in files.items()]
    assert [each.id for each in shop.upload(given, batch_size=1)] == [1, 2, 1, 2]


def test_a_name_arrives_as_it_is(shop):
    names = ['12" vinyl.png', "12%22 vinyl.png", "%2522.png", "100%.png", "%20%25.png", "it's.png"]
    outcomes = shop.upload([Upload(noise(at), name=name) for at, name in enumerate(names)])
    assert [shop.get(each).name for each in outcomes] == names
