"""The client's calls about labels, and its batch of searches."""

import zipfile

import pytest

from likethese import InvalidError, Upload
from tests.app.pictures import SUBJECTS, picture


@pytest.fixture
def unlabelled(shop):
    shop.upload(Upload(picture(x, n), external_id=f"{x}/{n}") for x in SUBJECTS for n in range(6))
    return shop


def test_a_few_labels_lead_to_the_rest(unlabelled):
    shop = unlabelled
    for image in map(shop.get, shop.sample(4, "diverse")):
        shop.label(image, image.external_id.split("/")[0], by="kind")
    found = shop.classify([picture("rocket", 9), "coffee/1", picture("chelsea", 9)], by="kind")
    assert [labels[0].name for labels in found] == ["rocket", "coffee", "chelsea"]
    for each in shop.predictions("kind", min_probability=0):
        shop.label([image.id for image in each.images], each.label, by="kind")
    assert all(x.external_id.startswith(x.metadata["kind"]) for x in shop.images())
    shop.label("rocket/0", "coffee", by="kind")
    [doubt] = shop.mistakes(by="kind", filter={"external_ids": ["rocket/0"]})
    assert (doubt.external_id, doubt.label, doubt.suggested) == ("rocket/0", "coffee", "rocket")
    shop.label(doubt.id, doubt.label, by="kind", checked=True)
    assert doubt.id not in [each.id for each in shop.mistakes(by="kind")]


def test_a_batch_gives_results_and_errors_in_order(unlabelled):
    [vector] = unlabelled.encode(picture("coffee", 2))
    searches = [{"vectors": [vector], "limit": 1}] * 30 + [{}, {"like": "rocket/0", "limit": 1}]
    *first, error, last = unlabelled.search_batch(searches)
    assert [each.results[0].external_id for each in first] == ["coffee/2"] * 30
    assert isinstance(error, InvalidError) and last.results[0].external_id.startswith("rocket")
    with pytest.raises(InvalidError, match="do not understand text"):
        unlabelled.encode(["a cup", "a rocket"])


def test_labels_go_in_from_a_folder_and_come_out_with_their_split(unlabelled, tmp_path):
    (tmp_path / "set").mkdir()
    table = "external_id,label,split\ncoffee/0,cup,train\ncoffee/1,cup,val\ngone,cup,val"
    (tmp_path / "set/labels.csv").write_text(table)
    done = unlabelled.import_labels(tmp_path / "set", by="kind")
    assert (done.classes[0].pictures, done.unmatched[0].name) == (2, "gone")
    wanted = {"metadata": {"split": "val"}}
    out = unlabelled.export_dataset(
        None, tmp_path / "a.zip", by="kind", split="split", filter=wanted
    )
    [file] = [name for name in zipfile.ZipFile(out).namelist() if name.endswith(".jpg")]
    assert file.startswith("val/cup/")
