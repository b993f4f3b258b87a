import json

import pytest

from app.exports import tables
from app.exports.exports import _COLUMNS
from app.ingestion.manifest import BadRow, Manifest
from core.errors import InputError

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
        ("x", ["12", "012"], ["12", "012"], None),
        ("x", ["12", "1234567890123456789"], ["12", "1234567890123456789"], None),
        ("sku", ["12", "13"], ["12", "13"], None),
        ("x", ["TRUE", "false"], [True, False], None),
        ("x", ["[1, 2]", "[]"], [[1, 2], []], None),
        ("x", ["NA", "DE"], ["NA", "DE"], None),
        ("x", ["38", "40", "XL"], ["38", "40", "XL"], "line 4 has 'XL'"),
        ("price", ["5", "ask us", "7"], [5, "ask us", 7], "line 3 has 'ask us'"),
        ("x", ["5 kg", "7 kg"], ["5 kg", "7 kg"], "line 2 has '5 kg'"),
        ("x", ["1,234", "7"], ["1,234", "7"], "thousands or decimals"),
    ],
)
def test_a_column_has_one_type(saved, column, cells, values, warning):
    manifest = saved(f"name;{column}\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert repr([row.metadata.get(column) for row in manifest]) == repr(values)
    assert [warning in each for each in manifest.warnings] == [True] * bool(warning)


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
        ("Spring range\n\n" + CLEAN, "line 3"),
        ("path,Price,price\n", "two columns for 'price'"),
        ("a.jpg,5\nb.jpg,6\n", "no column named path"),
        ('[\n{"path": "a.jpg"}\n]', "one JSON document"),
        (b"PK\3\4\x14\0", "save as CSV"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        saved(content, needs_paths=True)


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
