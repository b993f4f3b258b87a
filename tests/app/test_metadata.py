"""Ranges over numbers and dates that are written as text, nested keys, and what keys cost."""

import json
import tracemalloc

import numpy as np
import pytest

from app.filter import Filter
from app.filtering.table import ROWS
from app.runtime import open_collection
from app.storage import filters, labels
from tests.app.api import ids_of, listed, ok, refused, running, search
from tests.app.codes import collection_of

DAYS = ["04/03/2024", "25/12/2023", "13/02/2024"]
TIMES = ["2024-05-01T23:30:00-07:00", "2024-05-02T06:00:00+09:00", "2024-05-02 08:00Z"]


def codes(count):
    return np.random.default_rng(0).integers(0, 256, (count, 8), np.uint8)


def store(collection, entries):
    """The first is picture 1's."""
    with collection.store.database.write() as writing:
        for image_id, metadata in enumerate(entries, 1):
            labels.set_metadata(writing, image_id, metadata)


@pytest.fixture
def shop(settings, tmp_path):
    with running(collection_of(codes(6), settings, tmp_path)) as client:
        yield client


def holding(shop, values, key="x"):
    store(shop.collection, [{key: each} for each in values] + [None] * (6 - len(values)))


def ask(shop, wanted, key="x"):
    return shop.get("/v1/images/ids", params={"filter": json.dumps({"metadata": {key: wanted}})})


def test_ranges_compare_what_texts_mean(shop):
    for values, wanted, expected in [
        (["$59.25", "$120.00", "$9.00", "ask us"], {"$lt": 60}, [1, 3]),
        (["12.5", "100", 7, "n/a", "007"], {"$gt": 10}, [1, 2]),
        (["12.5", "100", 7, "n/a"], {"$gte": "20"}, [2]),
        (["12.5", "100", 7, "n/a"], {"$gte": "20", "$as": "text"}, [4]),
        (["12,50 €", "1.400 €", "EUR 99", "9,- €"], {"$gt": 50}, [2, 3]),
        (["1.400", "2.5"], {"$lt": 2}, [1]),
        (["1.400", "7"], {"$gt": 100, "$as": "decimal-comma"}, [1]),
        (["1.400", "7"], {"$gt": 2, "$as": "decimal-point"}, [2]),
        (["$1,299", "$999", "-$5", "($2.50)"], {"$lt": 1000, "$gt": -3}, [2, 4]),
        (["₹1,23,456", "1\u202f234,5", "1'000.50"], {"$gt": 1100}, [1, 2]),
        (["$5", "¥500", "$700", "3 USD"], {"$lt": "$600"}, [1, 4]),
        (["₩12,000", "900원"], {"$gt": 1000}, [1]),
        (["HK$1,200", "HK$5"], {"$gt": 1000}, [1]),
        (["1 299 ₽", "950 руб.", "99 RUB"], {"$gt": 100}, [1, 2]),  # noqa: RUF001
        (["12,50 TL", "₺9,\u2013", "R2", "RM7"], {"$lt": 10}, [2]),
        (["R 129.99", "R9.50"], {"$gt": 10}, [1]),
        (["2024年3月4日", "2023. 12. 25.", "2024년 11월 1일"], {"$gte": "2024-02-01"}, [1, 3]),
        (["25. 12. 2023", "4. 3. 2024", "04/Mar/2024"], {"$gte": "2024-01-01"}, [2, 3]),
        (["4 Mai 2023", "4 April 2024"], {"$gte": "2024-01-01", "$as": "day-first"}, [2]),
        (["5 kg", "12kg", ["1 kg", "30 kg"]], {"$gt": 10}, [2, 3]),
        ([*DAYS, "n/a"], {"$gte": "2024-01-01"}, [1, 3]),
        (DAYS, {"$gte": "2024-03"}, [1]),
        (DAYS, {"$lt": "2024"}, [2]),
        (DAYS, {"$gt": "01/03/2024"}, [1]),
        (["3/4/24 1:30 PM", "12/25/23"], {"$gt": "2024-03-04T13:00", "$lt": "2024-04-01"}, [1]),
        (["04/03/2024"], {"$lt": "2024-04-01", "$as": "day-first"}, [1]),
        (["04/03/2024"], {"$lt": "2024-04-01", "$as": "month-first"}, []),
        (["4 March 2024", "Feb 3, 2024", "2024/3/9", "2024-03"], {"$gt": "2024-02-20"}, [1, 3, 4]),
        (TIMES, {"$gte": "2024-05-02T00:00:00Z"}, [1, 3]),
        (TIMES, {"$lte": "2024-05-02T08:30:00+02:00"}, [1, 2]),
        (TIMES, {"$gte": "2024-05-02"}, [2, 3]),
        (["2024-05-02 07:00", "2024-05-02T05:00:00"], {"$gt": "2024-05-02T06:00+09:00"}, [1]),
        (["ABC99", "ABC100"], {"$gt": "ABC5"}, [1]),
    ]:
        holding(shop, values)
        assert ok(ask(shop, wanted))["ids"] == expected, (values, wanted)
        assert [image["metadata"]["x"] for image in listed(shop)[: len(values)]] == values


def test_a_range_with_no_single_meaning_is_refused_with_the_cause_and_the_cure(shop):
    for values, wanted, *phrases in [
        (["7", "1.400"], {"$lt": 60}, "image 2 has '1.400'", "thousands", '"$as": "decimal-comma"'),
        (["1.5", "1,5", "1,400"], {"$lt": 60}, "image 3 has '1,400'"),
        (["04/03/2024"], {"$lt": "2025-01-01"}, "'04/03/2024'", '"$as": "day-first"'),
        (["2024-01-01"], {"$lt": "04/03/2024"}, "the bound is '04/03/2024'"),
        (["$5", "€7"], {"$lt": 60}, "'$5'", "'€7'", "currencies", '"60 EUR"'),
        (["5 kg", "700 g"], {"$lt": 60}, "units"),
        (["10k", "20k"], {"$lt": 60}, "'10k'", "no picture has a number"),
        (["4 April 2024", "4 Mai 2023"], {"$gte": "2024-01-01"}, "'4 Mai 2023'", "as a date"),
        (["25-12-23"], {"$gte": "2024-01-01"}, "'25-12-23'", "as a date"),
        ([45355], {"$lt": "2024-01-01"}, "45355", "no picture has a date"),
    ]:
        holding(shop, values)
        refused(ask(shop, wanted), 422, *phrases)


def test_identifiers_stay_text(shop):
    holding(shop, ["5123", "612", "49"], "sku")
    assert ok(ask(shop, {"$gte": "5", "$lt": "6"}, "sku"))["ids"] == [1]
    assert ok(ask(shop, 612, "sku"))["ids"] == []
    refused(ask(shop, {"$lt": 700}, "sku"), 422, "$as")
    assert ok(ask(shop, {"$lt": 700, "$as": "decimal-point"}, "sku"))["ids"] == [2, 3]


def test_a_turkish_capital_is_the_same_tag(shop):
    ok(shop.post("/v1/tags", json={"ids": [1], "add": ["İzmir"]}))
    ok(shop.post("/v1/tags", json={"ids": [2], "add": ["izmir"]}))
    assert [each["images"] for each in ok(shop.get("/v1/facets"))["tags"]] == [2]


def test_how_a_key_is_written_follows_its_pictures(shop):
    march = {"$gte": "2024-03-01", "$lt": "2024-04-01"}
    holding(shop, ["04/03/2024", "25/12/2023", "03/04/2024"])
    assert ok(ask(shop, march))["ids"] == [1]
    ok(shop.patch("/v1/images/2", json={"metadata": {"x": "12/25/2023"}}))
    assert ok(ask(shop, march))["ids"] == [3]
    ok(shop.patch("/v1/images/5", json={"metadata": {"x": "25/12/2023"}}))
    refused(ask(shop, march), 422, "day or the month")
    ok(shop.delete("/v1/images/2"))
    assert ok(ask(shop, march))["ids"] == [1]


def test_a_session_is_not_given_a_filter_that_is_refused(shop):
    holding(shop, ["1.400"])
    doubtful = {"filter": {"metadata": {"x": {"$lt": 60}}}}
    refused(shop.post("/v1/sessions", json={"positives": [2], **doubtful}), 422, "1.400")
    session = ok(shop.post("/v1/sessions", json={"positives": [2]}))
    assert session["id"] == 1
    refused(shop.patch("/v1/sessions/1", json=doubtful), 422, "1.400")
    assert ids_of(ok(shop.get("/v1/sessions/1"))) == ids_of(session)


def test_dots_reach_nested_keys(shop):
    entries = [
        {"dims": {"w": 10, "h": {"cm": 5}}},
        {"dims": {"w": 30}},
        {"dims.w": 10, "dims": {"w": 30}},
        {"dims": [{"w": 50}, {"w": [5]}, 7]},
        {"dims": 10},
        {"a.b": {"c": "red"}},
    ]
    store(shop.collection, entries)
    assert ok(ask(shop, {"$lt": 20}, "dims.w"))["ids"] == [1, 3, 4]
    assert ok(ask(shop, {"$exists": False}, "dims.w"))["ids"] == [5, 6]
    assert ok(ask(shop, 5, "dims.h.cm"))["ids"] == [1]
    assert ok(ask(shop, "red", "a.b.c"))["ids"] == [6]
    grouped = ids_of(search(shop, positives=[6], group_by="dims.w"))
    assert len({1, 3} & set(grouped)) == 1 and len(grouped) == 4


def cheap(collection, below):
    wanted = Filter.model_validate({"metadata": {"price": {"$lt": below}}})
    return collection.listing.ids(collection.current.view(), wanted).tolist()


def test_memory_follows_the_keys_that_are_filtered_on(embedded, tmp_path):
    others = {"history": list(range(1000, 1100))} | {f"key {n}": "text" for n in range(20)}
    with open_collection(collection_of(codes(2100), embedded, tmp_path)) as collection:
        store(collection, [others | {"price": n} for n in range(2100)])
        collection.current.view()
        tracemalloc.start()
        try:
            list(collection.current.tables.follow(collection.store.state()))
            assert cheap(collection, 2) == [1, 2]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 2 * 2100 * len(json.dumps(others))  # As objects, all of it takes ten times.


def test_a_change_reads_again_only_what_it_changed(settings, tmp_path, monkeypatch):
    with open_collection(collection_of(codes(3000), settings, tmp_path)) as collection:
        store(collection, [{"price": n} for n in range(3000)])

        def follow():
            for _ in range(2):  # Once while writes go on, and once when they have stopped.
                list(collection.current.tables.follow(collection.store.state()))

        def noting(name):
            read, sizes = getattr(filters, name), []
            monkeypatch.setattr(filters, name, lambda *a: sizes.append(len(a[-1])) or read(*a))
            return sizes

        follow()
        assert cheap(collection, 2) == [1, 2]
        rows, metadata = noting("read"), noting("read_metadata")
        collection.catalog.tag([70], ["new"], [])
        follow()
        assert cheap(collection, 3) == [1, 2, 3]
        assert set(rows + metadata) == {1}

        store(collection, [{"price": "$5000"}] * 100)
        follow()
        assert ROWS in rows
        assert cheap(collection, 102) == [101, 102]
        assert len(cheap(collection, 6000)) == 3000
        assert max(metadata) == 100
