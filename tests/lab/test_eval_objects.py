import json

import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from core.errors import InputError
from lab.evaluation.object_list import read_objects
from tests.app.clutter import cluttered

CLEAN = "file,label,left,top,right,bottom\na.jpg,café,0,0.5,1.001,1\nb.jpg,café,,,,\n"


@pytest.mark.trial
def test_regions_find_small_things_that_wholes_miss(tmp_path):
    rows = ["file,label,left,top,right,bottom"]
    for number, thing in enumerate(["cat"] * 5 + ["cup"] * 4 + [None] * 11):
        content, box = cluttered(number, thing)
        (tmp_path / f"{number}.jpg").write_bytes(content)
        rows += [",".join(map(str, [f"{number}.jpg", thing, *box]))] * bool(thing)
    (tmp_path / "labels.csv").write_text("\n".join(rows))

    def evaluate(*options):
        arguments = ["eval", "objects", str(tmp_path), "--features", "dinov2", "--json"]
        arguments += ["--regions", "24", *options]
        return json.loads(CliRunner().invoke(likethese, arguments, catch_exceptions=False).stdout)

    found = evaluate()
    assert (found["images"], found["classes"], found["regions"]) == (20, 1, 24)
    assert found["asked_by"]["one crop"] == {"map": 1, "box_on_object": 1}
    assert "box_on_object" not in evaluate("--regions", "0")["asked_by"]["one crop"]
    with pytest.raises(InputError, match="no label is left"):
        evaluate("--exclude", "cat")
    (tmp_path / "3.jpg").unlink()
    with pytest.raises(InputError, match=r"3\.jpg is labelled, but"):
        evaluate()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("café", "Café", 1),
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,,\r\n",
        "\n" + CLEAN.replace(",", ", ").replace("file", "File").replace("é", "e\u0301"),
    ],
)
def test_labels_read_alike_however_they_were_saved(text, tmp_path):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_objects(tmp_path / "labels") == {"café": {"a.jpg": [(0, 0.5, 1, 1)], "b.jpg": []}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (b"", "is empty"),
        (CLEAN.replace("0.5", "120").encode(), "line 2: a box is"),
        (CLEAN.replace("0.5", "0,5").encode(), "line 2: it has 7 cells"),
        (CLEAN.replace("b.jpg", "").encode(), "line 3: it needs a file"),
    ],
)
def test_labels_that_cannot_be_read_name_the_cause(content, cause, tmp_path):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_objects(tmp_path / "labels")
