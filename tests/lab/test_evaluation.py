import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from app.cli.main import likethese
from core.decoding import decode
from core.errors import InputError
from core.features.weights import PUBLISHED, models_folder
from lab.bench.ingestion import _camera_sized
from lab.bench.peer import run_peer
from tests.reference.photos import PHOTOS, open_photos, photo_paths


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four classes, each seven views of one photo and named for what it shows."""
    root, random = tmp_path_factory.mktemp("classes"), np.random.default_rng(0)
    for name, photo in zip(list(PHOTOS)[:4], open_photos(photo_paths()[:4]), strict=True):
        (root / name).mkdir()
        for view in range(7):
            box = (random.uniform(0, 0.2, 4) + np.array([0, 0, 0.8, 0.8])) * np.tile(photo.size, 2)
            photo.resize((224, 224), box=tuple(box)).save(root / name / f"{view}.jpg")
    return root


@pytest.fixture(scope="module")
def evaluate(folder, tmp_path_factory):
    """Runs `likethese eval` with the usual graphs and a feature cache of its own."""
    models, graphs = tmp_path_factory.mktemp("models"), models_folder(None) / "graphs"
    graphs.mkdir(parents=True, exist_ok=True)
    (models / "graphs").symlink_to(graphs)

    def run(command, *options, features="dinov2"):
        arguments = ["eval", command, str(folder), "--features", features, *map(str, options)]
        environment = {"LIKETHESE_MODELS": str(models)}
        result = CliRunner().invoke(likethese, arguments, env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in options else result.stdout

    return run


def test_search(evaluate):
    found = evaluate("search", "--examples", 1, "--augment", "--json")
    assert (found["images"], found["queries"], found["precision_over_float_svm"]) == (28, 4, 1)
    for name in ("likethese", "likethese, augmented examples", "mean of examples", "float SVM"):
        assert found["by_example"][name] == pytest.approx({"precision_at_25": 6 / 25, "map": 1})
    assert "by_words" not in found
    assert "images 14, classes 2" in evaluate("search", "--classes", 2)


def test_too_few_pictures_are_refused_by_folder(evaluate):
    with pytest.raises(InputError, match="needs at least 8 pictures, and has 7"):
        evaluate("search", "--examples", 7)


@pytest.mark.siglip2
def test_search_by_words(evaluate):
    found = evaluate("search", "--json", features="siglip2")
    assert found["by_words"]["likethese"]["map"] == found["map_over_float_text_search"] == 1
    words = evaluate("cutoff", "--json", features="siglip2")["words"]
    assert words["whole class"]["recall"] == 1
    assert words["whole class"]["precision"] > 0.9


def test_feedback(evaluate, tmp_path):
    # Four rounds run out of pictures to judge.
    found = evaluate("feedback", "--rounds", 4, "--plot", tmp_path / "recall.png", "--json")
    assert found["judgements"] == [0, 10, 20, 30, 40]
    for name in ("likethese, best results", "float Rocchio"):
        assert found["curves"][name]["recall"] == [1] * 5
        assert found["curves"][name]["confirmed"] == [0, 1, 1, 1, 1]
    assert Image.open(tmp_path / "recall.png").format == "PNG"


def test_cutoff(evaluate):
    found = evaluate("cutoff", "--json")
    for start, present in (("one example", 6), ("five examples", 2)):
        perfect = {"matches": present, "present": present, "precision": 1, "recall": 1}
        assert found[start]["whole class"] == found[start]["a third"] == perfect
        assert found[start]["filtered out"] == {"matches": 0, "present": 0}


def test_a_constant_can_be_varied(evaluate):
    def found(candidates):
        return evaluate("cutoff", "--tune", f"candidates={candidates}", "--json", features="hog")

    assert found(5) == found(5) != found(500)


@pytest.mark.parametrize("command", ["eval feedback . --plot a.png", "bench approximate --plots ."])
def test_a_missing_plots_extra_is_named_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match="the plots extra"):
        CliRunner().invoke(likethese, command.split(), catch_exceptions=False)


@pytest.mark.trial
def test_themes(evaluate):
    found = evaluate("themes", "--json")
    assert sum(theme["count"] for theme in found["items"]) == found["images"] == 28
    assert found["purity"] > 0.9 and "label_fits" not in found


@pytest.mark.siglip2
def test_themes_and_examples_are_named(evaluate):
    found = evaluate("themes", "--json", features="siglip2")
    assert all(theme["label"] for theme in found["items"])
    assert found["label_stays"] == 1 and found["examples_unnamed"] == 0


def test_duplicates(evaluate):
    found = evaluate("duplicates", "--json", features="hog")
    assert found["copies"]["all"]["grouped"] > 0.9
    assert found["copies"]["mirrored"]["ranks_first"] == 1
    assert all(len({Path(path).parent for path in group}) == 1 for group in found["groups"])


def test_the_ingestion_benchmarks_large_files_are_distinct_and_a_cameras_size(tmp_path):
    paths = _camera_sized(photo_paths()[:2], tmp_path)
    picture = decode(paths[0], min_side=224)
    assert (picture.width * picture.height, picture.warning) == (12_000_000, None)
    assert 2e6 < paths[0].stat().st_size < 8e6
    assert paths[0].read_bytes() != paths[1].read_bytes()


def test_a_peer_without_pytorch_is_named():
    with pytest.raises(InputError, match=r"cannot run transformers on PyTorch: .*'torch'"):
        run_peer(Path(sys.executable), PUBLISHED["dinov2"], [])
