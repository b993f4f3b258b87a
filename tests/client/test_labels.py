"""The client's calls about labels, and its batch of searches."""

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
