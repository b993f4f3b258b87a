import json

import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from app.exports import tables
from app.exports.exports import _COLUMNS
from app.ingestion.sources.manifests.manifest import BadRow, Manifest
from app.runtime import open_collection
from core.errors import InputError
from tests.app.api import listed, running
from tests.app.codes import collection_of
from tests.app.pictures import picture
from tests.app.test_metadata import codes, store

CLEAN = """path,name,external_id,tags,price,article
a.jpg,Café chair,007,red|sale,1299.5,00123
sub/b.jpg,Table,8,,15,456
"""


@pytest.fixture
def saved(tmp_path):
    def save(content, name="manifest.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Manifest(path, **options)

    return save


def outline(manifest):
    rows = [row.line if isinstance(row, BadRow) else row.name for row in manifest]
    assert len(rows) == manifest.count
    return rows


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1299.5", "1.299,50"),
        "Spring range,,\nExported,today\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n" + CLEAN.replace("\n", ",\n  \n") + ",,,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,name,external_id,tags,price", "File Name,NAME,External ID,Tags,Price "),
        CLEAN.replace("é", "e\u0301").replace("sub/", "sub\\"),
        CLEAN.replace("red|sale", "\"['red', 'sale']\"").replace("1299.5", '"1,299.50"'),
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        '{"path": "a.jpg", "name": "Café chair", "external_id": "007", "tags": ["red", "sale"],'
        ' "metadata": {"price": 1299.5}, "article": "00123", "weight": NaN}\n\n'
        '{"file": "sub/b.jpg", "name": " Table ", "external_id": 8, "tags": [], "price": 15,'
        ' "article": "456"}',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(saved, tmp_path, content):
    manifest = saved(content)
    first = {"price": 1299.5, "article": "00123"}
    assert [(r.path, r.name, r.external_id, r.tags, r.metadata) for r in manifest] == [
        (tmp_path / "a.jpg", "Café chair", "007", ["red", "sale"], first),
        (tmp_path / "sub/b.jpg", "Table", "8", [], {"price": 15, "article": "456"}),
    ]
    assert (manifest.count, manifest.warnings) == (2, [])


@pytest.mark.parametrize(
    ("column", "cells", "values", "warning"),
    [
        ("x", ["1", "-2.5", "1e-3", "", "n/a"], [1, -2.5, 0.001, None, None], None),
        ("x", ["12,5", "1 234,5", "7"], [12.5, 1234.5, 7], None),
        ("x", ["\uff11\uff12\uff0e\uff15", "\u22123"], [12.5, -3], None),
        ("x", ["12", "012"], ["12", "012"], None),
        ("x", ["12", "1234567890123456789"], ["12", "1234567890123456789"], None),
        ("sku", ["12", "13"], ["12", "13"], None),
        ("x", ["TRUE", "false"], [True, False], None),
        ("x", ["[1, 2]", "[]"], [[1, 2], []], None),
        ("x", ["NA", "DE"], ["NA", "DE"], None),
        ("x", ["38", "40", "XL"], ["38", "40", "XL"], None),
        ("price", ["5", "ask us", "7"], [5, "ask us", 7], "line 3 has 'ask us'"),
        ("x", ["5 kg", "7 kg"], ["5 kg", "7 kg"], None),
        ("x", ["1,234", "7"], ["1,234", "7"], "thousands or decimals"),
        ("x", ["7", "1.400"], ["7", "1.400"], "line 3 has '1.400'"),
        ("x", ["1.400", "0.250"], [1.4, 0.25], None),
        ("x", ["1.400", "12,50"], [1400, 12.5], None),
        ("x", ["$59.25", "$9"], ["$59.25", "$9"], None),
        ("phone_price", ["599", "99"], [599, 99], None),
        ("phone_battery", ["4000", "900"], [4000, 900], None),
        ("phone_number", ["599", "99"], ["599", "99"], None),
        ("home_phone", ["599", "99"], ["599", "99"], None),
        ("x", ["04/03/2024", "25/12/2023", "n/a"], ["2024-03-04", "2023-12-25", None], None),
        ("x", ["4/3/24 1:05 PM", "12/25/23"], ["2024-04-03T13:05:00", "2023-12-25"], None),
        ("x", ["4 Mar 2024", "2024-03-04 10:00Z"], ["2024-03-04", "2024-03-04 10:00Z"], None),
        ("x", ["04.03.2024"], ["04.03.2024"], "--type x=day-first"),
        ("x", ["1.2.10", "2024.1.5", "12-05-33"], ["1.2.10", "2024.1.5", "12-05-33"], None),
    ],
)
def test_a_column_has_one_type(saved, column, cells, values, warning):
    manifest = saved(f"name;{column}\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert repr([row.metadata.get(column) for row in manifest]) == repr(values)
    assert [warning in each for each in manifest.warnings] == [True] * bool(warning)


def metadata(manifest):
    return repr([row.metadata for row in manifest])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("kind,price\nphoto,3\n", {"kind": "photo", "price": 3}),
        (",kind\n0,image\n", {"kind": "image"}),
        ('price,sizes\n"12,50","38,40"\n', {"price": 12.5, "sizes": "38,40"}),
        ('price,weight\n"1,400",1.400\n', {"price": 1400, "weight": "1.400"}),
    ],
)
def test_cells_between_commas(saved, content, expected):
    assert metadata(saved(content)) == repr([expected])


def test_a_stated_type_settles_a_column(saved):
    content = "Price,Added,code,sku\n€1.400,04/03/2024,12,13\n"
    types = {"Price": "decimal-comma", "added": "month-first", "code": "text", "sku": "number"}
    manifest = saved(content, types=types)
    expected = {"price": 1400, "added": "2024-04-03", "code": "12", "sku": 13}
    assert (metadata(manifest), manifest.warnings) == (
        repr([expected | {"price_currency": "€"}]),
        [],
    )
    lines = '{"price": "1.400", "code": 12, "other": "5"}\n{"price": 1.5}'
    assert metadata(saved(lines, types={"price": "decimal-comma", "code": "text"})) == repr(
        [{"price": 1400, "code": "12", "other": "5"}, {"price": 1.5}]
    )
    with pytest.raises(InputError, match="'prize'"):
        saved(content, types={"prize": "number"})
    with pytest.raises(InputError, match="price=decimal-comma"):
        saved(content, types={"price": "number"})


def test_a_key_keeps_the_type_that_the_collection_has(embedded, saved, tmp_path):
    with open_collection(collection_of(codes(2), embedded, tmp_path)) as collection:

        def after(held, *cells):
            store(collection, [{"x": held}, {"x": held}])
            manifest = saved("x;name\n" + "".join(f"{cell};a\n" for cell in cells))
            manifest.keep_types_of(collection.store.database)
            assert manifest.warnings == [] or "XL" in cells
            return [row.metadata for row in manifest]

        assert after("A12", "123") == [{"x": "123"}]
        assert after(38, "40", "XL") == [{"x": 40}, {"x": "XL"}]
        assert after(38, "$9.50") == [{"x": 9.5, "x_currency": "$"}]
        assert after(38, "$9", "€8") == [{"x": "$9"}, {"x": "€8"}]
        assert after("25/12/2023", "04/03/2024") == [{"x": "04/03/2024"}]
        assert after("25/12/2023", "04/03/2024", "1/13/2024")[0] == {"x": "2024-04-03"}
        for held, cell in [(38, "1.400"), ("2023-12-25", "04/03/2024")]:
            with pytest.raises(InputError, match=f"line 2 has '{cell}'.*--type"):
                after(held, cell, "XL")


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"x,1,,extra", "4 cells"),
        (b"x", "1 cells"),
        (b'"x,1,', "quote"),
        (b"caf\xe9,1,", "UTF-8"),
        (b"x\0,1,", "NUL"),
        (b"x" * 5000 + b",1,", "name: "),
        (b"x" * 2**21 + b",1,", "too long"),
        (b"x,4.00638E+12,", "spreadsheet"),
        (b"x,1,{broken", "metadata is not JSON"),
        (b"x,1,[1]", "not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_and_keeps_its_place(saved, bad, reason):
    manifest = saved(b'name,external_id,metadata\n"a\nb",1,\n' + bad + b'\nc,2,\n"d",3,\n')
    assert outline(manifest) == ["a\nb", 4, "c", "d"]
    assert reason in list(manifest)[1].reason


def test_a_bad_line_of_json_keeps_its_place(saved):
    lines = ['{"name": "a"}', '{"name": ', "[1]", '{"tags": {}}', '{"x": "\\ud800"}', '{"name": 5}']
    assert outline(saved("\n".join(lines), "rows.jsonl")) == ["a", 2, 3, 4, 5, "5"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("path,Price,price\n", "two columns for 'price'"),
        ("a.jpg,5\nb.jpg,6\n", "no column named path"),
        ('[\n{"path": "a.jpg"}\n]', "one JSON document"),
        (b"PK\3\4\x14\0", "save as CSV"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        saved(content, needs_paths=True)


def test_what_a_manifest_says_is_found_by_filters(embedded, tmp_path):
    for n in range(3):
        (tmp_path / f"{n}.jpg").write_bytes(picture("rocket", n))
    (tmp_path / "shop.csv").write_text(
        "path,external_id,tags,price,phone_price,added,weight\n"
        "0.jpg,a,Beach,$59.25,599,04/03/2024,1.400\n"
        "1.jpg,b,town,$120.00,1200,25/12/2023,900\n"
        "2.jpg,c,beach,$9.00,99,13/02/2024,2.000\n"
    )

    def add(*more):
        given = ["--data", str(embedded.data), "--manifest", str(tmp_path / "shop.csv"), *more]
        done = CliRunner().invoke(likethese, ["add", *given], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    with running(embedded) as client:
        assert "--type weight=decimal-comma" in add()
        assert "3 updated" in add("--type", "weight=decimal-comma")
        for wanted in (
            {"tags": ["beach"]},
            {"metadata": {"price": {"$lt": 60}}},
            {"metadata": {"phone_price": {"$lt": 600}}},
            {"metadata": {"added": {"$gte": "2024-01-01"}}},
            {"metadata": {"weight": {"$gt": 1000}}},
        ):
            found = listed(client, filter=json.dumps(wanted))
            assert [each["external_id"] for each in found] == ["a", "c"], wanted
        with pytest.raises(InputError, match="--type"):
            add()


def test_a_url_is_no_path(saved):
    content = "image,name\nhttps://shop.example/a.jpg,a\n,b\n"
    assert next(iter(saved(content))).metadata == {"image": "https://shop.example/a.jpg"}
    assert outline(saved(content, needs_paths=True)) == [2, 3]


@pytest.mark.parametrize("write", [tables.csv_file, tables.json_lines])
def test_an_export_reads_back(saved, tmp_path, write):
    own = {"name": "=1+1", "tags": ["a, b"], "metadata": {"sku": "007", "sizes": [1, None]}}
    row = dict.fromkeys(_COLUMNS) | own | {"id": 3, "paths": [str(tmp_path / "a.jpg")]}
    [read] = saved(b"".join(write(_COLUMNS, [[row]])))
    assert read.path == tmp_path / "a.jpg"
    assert json.loads(read.model_dump_json(include=set(own))) == own
