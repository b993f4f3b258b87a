import pytest

from likethese import Upload
from tests.app.test_copies import photo
from tests.app.test_leaks import cropped


def test_leaks_are_listed_and_left_out(shop, tmp_path):
    shop.upload([photo("coffee"), cropped("astronaut")], tags=["train"])
    shop.upload([photo("coffee"), Upload(photo("astronaut"))], tags=["val"])
    train, val = {"tags": ["train"]}, {"tags": ["val"]}
    assert [(each.ids, each.against) for each in shop.duplicates(train, against=val)] == [
        ([1], [1])
    ]
    assert [each.ids for each in shop.duplicates(train, against=val, near=True)] == [[3, 2]]
    saved = shop.export_one_of_each(tmp_path / "clean.jsonl", train, against=val, format="jsonl")
    assert len(saved.read_text().splitlines()) == 1
    with pytest.warns(UserWarning, match="no picture"):
        shop.duplicates(train, against={"tags": ["vla"]})
