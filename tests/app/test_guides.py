"""The guides' commands, as written. Their Python programs are run by tests/client."""

import csv
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from app.cli.main import likethese
from tests.app.pictures import write_pictures

DOCS = Path(__file__).parents[2] / "docs"


def shell_lines(page):
    blocks = re.findall("```sh\n(.*?)```", page.read_text().replace("\\\n", ""), re.S)
    return "".join(blocks).splitlines()


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs lines of a guide in an empty home folder, and gives what they printed."""
    monkeypatch.chdir(tmp_path)

    def run(lines, features="hog"):
        settings = {"LIKETHESE_DATA": str(tmp_path / "data"), "LIKETHESE_FEATURES": features}
        said = ""
        for line in lines:
            program, *arguments = shlex.split(line.replace("~", str(tmp_path)))
            if program == "export":
                settings.update([arguments[0].split("=")])
            else:
                done = CliRunner().invoke(likethese, arguments, env=settings)
                assert done.exit_code == 0, (line, done.output, done.exception)
                said += done.output
        return said

    return run


@pytest.mark.parametrize("features", ["hog", pytest.param("siglip2", marks=pytest.mark.siglip2)])
def test_the_photo_library(follow, features):
    write_pictures(Path("Pictures"))
    # `add` indexes the folder as `serve` does, and then returns.
    lines = [
        line.replace("likethese serve", "likethese add")
        for line in shell_lines(DOCS / "guides/photo-library.md")
    ]
    if features == "hog":
        lines = [line.replace('--text "a cat"', "--like Pictures/chelsea") for line in lines]
    follow(lines, features)
    assert "likethese|cats" in Path("Pictures/chelsea/0.jpg.xmp").read_text()
    assert not list(Path("Pictures/rocket").glob("*.xmp"))
    assert zipfile.is_zipfile("one-of-each.zip") and zipfile.is_zipfile("library.zip")


def test_the_training_set(follow):
    write_pictures(Path("photos"), ("chelsea", "coffee"))
    Path("photos/chelsea").rename("photos/some-cats")
    Path("photos/coffee").rename("photos/no-cats")
    write_pictures(Path("photos/unsorted"), ("chelsea", "rocket"), each=16)
    for subject in ("chelsea", "rocket"):
        for n in range(3):  # These would be identical to the examples.
            Path(f"photos/unsorted/{subject}/{n}.jpg").unlink()
    for side, folder in (("train", "chelsea"), ("val", "rocket")):
        shutil.copytree(f"photos/unsorted/{folder}", f"labelled/{side}/cat")
    shutil.copytree("photos/no-cats", "labelled/train/cup")

    said = follow(shell_lines(DOCS / "guides/training-set.md"))
    assert "cup: 3 pictures, 26 negatives" in said
    assert len(list(Path("labelled-yolo/labels/val").iterdir())) == 13
    assert "0 groups between 16 and 13 pictures" in said and Path("clean.csv").exists()
    assert "Of your matches, " in said and "unlabelled images were labelled" in said
    for name in ("cats", "not cats"):
        assert all(list(Path("cats-dataset", side, name).iterdir()) for side in ("train", "val"))
    rows = csv.DictReader(Path("cats-dataset/manifest.csv").read_text("utf-8-sig").splitlines())
    assert {"9", "10"} <= {row["id"] for row in rows}


def test_the_shops_manifest(follow):
    guide = DOCS / "guides/product-search.md"
    [products] = re.findall("```csv\n(.*?)```", guide.read_text(), re.S)
    Path("products.csv").write_text(products)
    paths = write_pictures(Path("photos"))
    for row, path in zip(csv.DictReader(products.splitlines()), paths, strict=False):
        path.rename(row["photo"])
    assert "7 added" in follow(each for each in shell_lines(guide) if "--manifest" in each)


def test_the_shops_key(follow):
    [line] = [each for each in shell_lines(DOCS / "guides/product-search.md") if " keys " in each]
    said = follow(["likethese collections create shop", line, "likethese keys list"])
    assert "the shop's page" in said and "stock" in said


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    lines = [
        shlex.split(line, comments=True)[1:]
        for page in DOCS.glob("**/*.md")
        for line in shell_lines(page)
        if line.startswith("likethese ")
    ]
    assert lines
    for words in lines:
        command = likethese
        while isinstance(command, click.Group) and not (command.params and command != likethese):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, command.name
