"""Embeddings and manifests in the files that other programs write."""

import pickle
import re
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.ingestion.sources.manifests.manifest import Manifest
from app.ingestion.sources.vectors.arrays import VectorFile
from core.errors import InputError
from tests.app.pictures import picture
from tests.app.test_chosen_facts import stored
from tests.app.test_commands import likethese  # noqa: F401

ROWS = np.random.default_rng(0).standard_normal((24, 20)).astype(np.float16)
LISTS, SKUS = ROWS.tolist(), [f"{n:03}" for n in range(len(ROWS))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path, row_group_size=10)


def shards(folder, numbers=range(12)):
    """As clip-retrieval writes them, two rows each."""
    for name in ("img_emb", "text_emb", "metadata"):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
    for n in numbers:
        rows = slice(2 * n, 2 * n + 2)
        np.save(f"{folder}/img_emb/img_emb_{n}.npy", ROWS[rows])
        np.save(f"{folder}/text_emb/text_emb_{n}.npy", -ROWS[rows])
        paths = [f"images/{sku}.jpg" for sku in SKUS[rows]]
        parquet(f"{folder}/metadata/metadata_{n}.parquet", image_path=paths, sku=SKUS[rows])


def parts(folder):
    Path(folder).mkdir()
    Path(folder, "_SUCCESS").touch()
    for n in range(12):
        parquet(f"{folder}/part-{n}.parquet", v=LISTS[2 * n :][:2], sku=SKUS[2 * n :][:2])


WRITERS = {
    "lists.parquet": lambda to: parquet(to, box=[[1, 2, 3, 4]] * 24, v=LISTS, SKU=SKUS),
    "halves.parquet": lambda to: parquet(
        to, sku=SKUS, v=pa.FixedSizeListArray.from_arrays(ROWS.ravel(), 20)
    ),
    "nested.parquet": lambda to: parquet(to, sku=SKUS, v=ROWS[:, None].tolist()),
    "wide.parquet": lambda to: parquet(
        to, sku=SKUS, **{f"dim_{n}": ROWS[:, n].tolist() for n in sorted(range(20), key=str)}
    ),
    "packed.npz": lambda to: np.savez_compressed(to, sku=SKUS, v=ROWS[:, None], model="clip"),
    "by-column.npz": lambda to: np.savez(to, sku=SKUS, v=np.asfortranarray(ROWS)),
    "clip": shards,
    "parts": parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_form_gives_the_same_rows_from_any_start(name):
    WRITERS[name](name)
    file = VectorFile(Path(name))
    for start in (0, 13):
        assert np.array_equal(np.concatenate(list(file.batches(7, start))), ROWS[start:])
    assert [row.metadata["sku"] for row in Manifest(file.path, table=file.table())] == SKUS


def test_a_folder_of_shards_may_grow_and_finds_its_pictures(likethese):  # noqa: F811
    Path("images").mkdir()
    for sku in SKUS:
        Path(f"images/{sku}.jpg").write_bytes(picture("rocket", side=16))
    shards("out", [0, 10])
    assert likethese("import-vectors", "out", "--json")[1]["added"] == 4
    shards("out")
    assert likethese("import-vectors", "out", "--json")[1]["added"] == 20
    assert likethese("import-vectors", "out", "--json")[1]["already_imported"] == 24
    images = stored()
    assert [each["name"] for each in images[:4]] == [f"images/{n:03}.jpg" for n in (0, 1, 20, 21)]
    assert [each["width"] for each in images] == [16] * 24
    assert np.array_equal(next(VectorFile(Path("out"), "text_emb").batches(2)), -ROWS[:2])
    parquet("out/metadata/metadata_3.parquet", image_path=["a.jpg"])
    assert "img_emb_3.npy has 2 rows, but" in likethese("import-vectors", "out")[1]
    Path("out/metadata/metadata_3.parquet").unlink()
    assert "img_emb_3.npy has no metadata" in likethese("import-vectors", "out")[1]


def test_bad_rows_of_parquet_fail_alone(likethese):  # noqa: F811
    parquet("v.parquet", v=[None, [1.0, 2.0], [float("nan"), 1.0], [None, 1.0], [], [2.0, 1.0]])
    done = likethese("import-vectors", "v.parquet", "--json")[1]
    causes = {each["row"]: "NaN" in each["reason"] for each in done["failures"]}
    assert (done["added"], causes) == (2, {0: False, 2: True, 3: True, 4: False})


UNREAD = {
    "v.pt": (lambda to: zipfile.ZipFile(to, "w").close(), "PyTorch"),
    "v.h5": (lambda to: Path(to).write_bytes(b"\x89HDF\r\n"), "HDF5"),
    "v.pkl": (lambda to: Path(to).write_bytes(pickle.dumps(ROWS)), "pickle"),
    "ragged.npy": (lambda to: np.save(to, np.array([[1], [1, 2]], object)), "different lengths"),
    "tokens.npy": (lambda to: np.save(to, ROWS.reshape(24, 2, 10)), "[24, 2, 10]"),
    "ragged.parquet": (lambda to: parquet(to, v=[*LISTS, [1.0]]), "row 24 of 'v' has 1 numbers"),
    "two.parquet": (lambda to: parquet(to, a=LISTS, b=LISTS), "'a', 'b'. Say which with --column"),
    "none.parquet": (lambda to: parquet(to, v=SKUS), "has no vectors"),
    "cut.parquet": (lambda to: Path(to).write_bytes(b"PAR1 and so on"), "not a whole Parquet"),
    "cut.npz": (lambda to: Path(to).write_bytes(b"PK\3\4 and so on"), "not a whole .npy or .npz"),
    "v.npz": (lambda to: np.savez(to, v=ROWS, ids=np.array(SKUS, object)), "'ids' is pickled"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_what_is_not_read_is_named(likethese, name):  # noqa: F811
    write, cause = UNREAD[name]
    write(name)
    status, said = likethese("import-vectors", name)
    assert status and cause in said


def test_parquet_names_its_extra(monkeypatch):
    parquet("v.parquet", v=LISTS)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="needs the parquet extra"):
        VectorFile(Path("v.parquet"))


def test_a_parquet_manifest_keeps_its_types():
    parquet(
        "m.parquet",
        **{"External ID": [7], "Tags": [["a", "b"]], "zip": ["123"], "__index_level_0__": [5]},
        price=pa.array([9.99], pa.float32()),
        cost=[Decimal("1.50")],
        weight=[float("nan")],
        day=[date(2020, 1, 2)],
        at=pa.array([10**9 + 1], pa.timestamp("ns")),
        image=[{"bytes": b"\xff"}],
    )
    [row] = manifest = Manifest(Path("m.parquet"))
    assert (row.external_id, row.tags) == ("7", ["a", "b"])
    dates = {"day": "2020-01-02", "at": "1970-01-01T00:00:01"}
    assert row.metadata == {"zip": "123", "price": 9.99, "cost": 1.5} | dates
    assert manifest.warnings == ["The column 'image' holds bytes or vectors: left out."]


def test_a_workbook_is_read_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Stock")
    for row in (
        ["Spring range"],
        [],
        ["Photo", "External ID", "Kilos", "Added", "Article", "Sale", "Total"],
        ["a.jpg", 7, 1.234, datetime(2020, 1, 2), "00123", True, "=1+2"],
        ["b.jpg", "008", 2, datetime(2020, 3, 4, 5, 6), 456, False, "#N/A"],
        ["c.jpg", 9, 1, None, None, None, "=2+2"],
        ["d.jpg", 1.23456789012346e17],
    ):
        sheet.append(row)
    sheet["B4"].number_format = sheet["B99"].number_format = "000"
    book.save("unsaved.xlsx")
    with zipfile.ZipFile("unsaved.xlsx") as old, zipfile.ZipFile("m.xlsx", "w") as new:
        for name in old.namelist():  # A spreadsheet stores each formula's value.
            new.writestr(
                name, re.sub(rb"1\+2</f><v ?(/|></v)>", b"1+2</f><v>3</v>", old.read(name))
            )
    a, b, c, d = manifest = Manifest(Path("m.xlsx"), needs_paths=True)
    assert (a.line, a.path.name, a.external_id, b.external_id) == (4, "a.jpg", "007", "008")
    assert list(a.metadata.values()) == [1.234, "2020-01-02", "00123", True, 3]
    assert list(b.metadata.values()) == [2, "2020-03-04T05:06:00", "456", False]
    assert "formula in G6 has no value" in c.reason and "rounded" in d.reason
    assert manifest.warnings == ["Of its 2 sheets, only 'Stock' was read."]


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [("m.xls", b"\xd0\xcf\x11\xe0", "old .xls"), ("m.xlsx", b"PK\3\4", "not a whole .xlsx")],
)
def test_workbooks_that_are_not_read(name, start, cause):
    Path(name).write_bytes(start + bytes(100))
    with pytest.raises(InputError, match=cause):
        Manifest(Path(name))


def test_a_path_finds_its_file_in_another_unicode_form():
    file = Path("e\u0301te\u0301/caf\xe9.jpg").absolute()
    file.parent.mkdir()
    file.touch()
    Path("m.csv").write_text("path\n\xe9t\xe9/cafe\u0301.jpg\n", encoding="utf-8")
    [row] = Manifest(Path("m.csv"))
    assert row.path.samefile(file)
