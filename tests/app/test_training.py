"""`train`, `eval classify` and `eval descriptors`, as a user runs them."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn import metrics

from app.cli.main import likethese
from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder
from core.descriptors.learners import METHODS
from core.descriptors.learners.word_list import read_words
from core.errors import InputError
from lab.evaluation import classify
from lab.evaluation.transfer import load_task, overlapping
from tests.core.shapes import CLASSES, class_folders, shape


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("pictures") / "shapes")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command, with an empty feature cache, and returns its JSON."""
    monkeypatch.setenv("LIKETHESE_MODELS", str(tmp_path / "models"))
    return command


def command(*arguments):
    result = CliRunner().invoke(likethese, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("encoding", ["whole", "spcat", "splpool", "objpool"])
def test_a_trained_descriptor_searches_a_collection(run, shapes, tmp_path, encoding):
    out, data = tmp_path / "shapes.descriptor", ("--data", tmp_path / "data")
    options = ("--features", "hog", "--bits", 32, "--encoding", encoding, "--windows", 3)
    report = run("train", "picodes", shapes, *options, "--out", out)
    assert report["bits"] == {"whole": 32, "spcat": 160}.get(encoding, 64)
    others = class_folders(tmp_path / "others", seeds=range(20, 23))
    run("add", others, "--descriptor", out, *data)
    found = run("search", "--like", shapes / "cross/0.png", "--limit", 3, *data)["results"]
    assert ["cross" in result["name"] for result in found] == [True] * 3


def test_too_little_to_learn_from_names_the_folder(run, tmp_path):
    folder = class_folders(tmp_path / "few", ["disc"])
    arguments = ("train", "metaclass", folder, "--features", "hog", "--out", tmp_path / "out")
    with pytest.raises(InputError, match="few needs at least 2 class folders"):
        run(*arguments)
    class_folders(folder, ["rows"], range(3))
    with pytest.raises(InputError, match="rows needs at least 4 pictures, and has 3"):
        run(*arguments)
    (folder / "rows/broken.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match="rows needs at least 4 pictures, and has 3"):
        run(*arguments)
    assert not (tmp_path / "out").exists()


def test_unreadable_pictures_are_named_and_change_nothing(run, shapes, tmp_path, caplog):
    damaged = shutil.copytree(shapes, tmp_path / "shapes")
    (damaged / "disc/0 cut.png").write_bytes((shapes / "disc/1.png").read_bytes()[:500])
    (damaged / "rows/0 link.png").symlink_to("nowhere")
    (damaged / "only junk").mkdir()
    (damaged / "only junk/empty.jpg").touch()
    results = []
    for folder in (shapes, damaged):
        options = (folder, "--features", "hog", "--per-class", 6)
        run("train", "cca-itq", *options, "--bits", 8, "--out", tmp_path / "out")
        compared = run("eval", "descriptors", *options, "--examples", 2, "--repeats", 1)
        classified = run("eval", "classify", *options)
        digest = Descriptor.load(tmp_path / "out").digest
        results.append((digest, compared, classified["train"], classified["accuracy"]))
    assert results[0] == results[1]
    assert [caplog.text.count(name) for name in ("0 cut.png", "0 link.png", "empty.jpg")] == [3] * 3


def test_mistakes_are_refused_before_any_work(run, shapes, tmp_path):
    (tmp_path / "words").write_text("cat\ndog\n")
    for arguments, reason in [
        (("itq", shapes, "--bits", 10**9), "at most 16,384 bits"),
        (("itq", shapes, "--out", tmp_path / "nowhere/out"), "nowhere is not a folder"),
        (("itq", shapes, "--exclude", "disk"), "no class folder 'disk'"),
        (("classemes",), "give a FOLDER"),
        (("classemes", "--words", tmp_path / "words"), "do not understand words"),
    ]:
        with pytest.raises(InputError, match=reason):
            run("train", "--features", "hog", "--out", tmp_path / "out", *arguments)
    assert not (tmp_path / "models").exists()


def test_a_word_list_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeffCat \r\n\r\nfire\u00a0 engine\rcat\ncafé".encode())
    assert read_words(path) == ("Cat", "fire engine", "café")
    for encoding in ("utf-16", "utf-16-le"):
        path.write_text("cat\ncafé au lait", encoding)
        assert read_words(path) == ("cat", "café au lait")
    for content in ("cat\ncafé au lait".encode("cp1252"), b"cats\nd\0g"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="UTF-8"):
            read_words(path)


@pytest.mark.siglip2
def test_classemes_from_words_fire_on_their_words(tmp_path):
    (tmp_path / "words").write_text("a circle\nvertical stripes\na triangle\n")
    command("train", "classemes", "--words", tmp_path / "words", "--out", tmp_path / "out")
    encoder = Encoder(Descriptor.load(tmp_path / "out"))
    pictures = [encoder.prepare(shape(name, 0)) for name in ("disc", "stripes", "wedge")]
    assert encoder.descriptor.names == ("a circle", "vertical stripes", "a triangle")
    assert encoder.descriptor.real(encoder.extract(pictures)).argmax(0).tolist() == [0, 1, 2]


@pytest.mark.parametrize("classifier", ["svm", "krr", "lp-beta"])
def test_classify_scores_against_the_test_folders_names(run, shapes, tmp_path, classifier):
    test = class_folders(tmp_path / "test", ["rows", "wedge"], range(20, 24))
    shutil.move(test / "rows/20.png", test / "wedge/mislabelled.png")
    options = ("--features", "hog", "--classifier", classifier, "--augment", "flip,rotate")
    report = run("eval", "classify", shapes, "--test", test, *options)
    assert (report["accuracy"], report["train"], report["test"]) == (7 / 8, 48, 8)
    (test / "rows").rename(test / "lines")
    with pytest.raises(InputError, match="lines has no class folder"):
        run("eval", "classify", shapes, "--test", test, *options)


def test_descriptors_are_compared_on_classes_left_out_of_the_basis(run, shapes, tmp_path):
    test = class_folders(tmp_path / "test", ["disc", "wedge"], range(20, 28))
    options = ("--features", "hog", "--bits", "4,32", "--examples", "1,4", "--repeats", 1)
    report = run(
        "eval", "descriptors", test, "--basis", shapes, *options, "--plot", tmp_path / "p.png"
    )
    assert (report["left_out"], report["basis_classes"]) == (["disc", "wedge"], 4)
    rows = {(row["descriptor"], row["length"], row["examples"]): row for row in report["results"]}
    assert {name for name, _, _ in rows} >= {*METHODS, "mc", "mc-bit"} - {"metaclass"}
    assert rows["features", 1152, 4]["accuracy"] == rows["lsh", 32, 4]["map"] == 1
    with Image.open(tmp_path / "p.png") as plot:
        assert plot.width > 400


def test_several_labels_a_picture_give_map_for_each_encoding(run, tmp_path):
    lines = ["\ufeffLabel;File", ""]
    for number in range(24):
        names = [CLASSES[number % 2], CLASSES[2 + number // 2 % 2]]
        halves = np.hstack([shape(name, number) for name in names])
        Image.fromarray(halves).save(tmp_path / f"{number}.png")
        lines += [f"{name}; {number}.png" for name in names]
    (tmp_path / "labels.csv").write_text("\r\n".join([*lines, "rare;0.png"]), "utf-8")
    sound = load_task(tmp_path, examples=5)
    assert sound.classes == CLASSES[:4]
    (tmp_path / "1.png").write_text("no picture")
    rest = load_task(tmp_path, examples=5)
    assert rest.paths == sound.paths[:1] + sound.paths[2:]
    assert np.array_equal(rest.members, np.delete(sound.members, 1, axis=0))
    options = ("--features", "hog", "--encodings", "whole,spcat", "--plot", tmp_path / "plot.svg")
    whole, pyramid = run("eval", "descriptors", tmp_path, *options)["results"]
    assert pyramid["length"] == 5 * whole["length"]
    assert min(whole["map"], pyramid["map"]) > 0.95
    (tmp_path / "labels.csv").write_text("file,label\n0.png,cat\ngone.png,cat")
    with pytest.raises(InputError, match="line 3"):
        load_task(tmp_path, examples=5)


def test_no_picture_is_both_trained_on_and_tested(shapes):
    task = load_task(shapes, examples=4)
    for train, _, test in task.splits(3, repeats=3, seed=0):
        assert not set(train) & set(test)
        assert task.members[train].sum(0).tolist() == [3] * 6
        assert task.members[test].sum(0).tolist() == [4] * 6


def test_classes_overlap_by_whole_words():
    basis = ["lesser_panda", "cougar", "Leopard", "water_jug", "mantis", "class_1"]
    tested = ["panda", "cougar_face", "Leopards", "water_lilly", "ant", "class_2"]
    assert overlapping(basis, tested) == {"lesser_panda", "cougar", "Leopard"}


def test_the_measures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    scores, labels = random.normal(size=(90, 4)), random.integers(4, size=90)
    members = labels[:, None] == np.arange(4)
    expected = metrics.balanced_accuracy_score(labels, scores.argmax(1))
    assert classify.accuracy(scores, members) == pytest.approx(expected)
    expected = metrics.average_precision_score(members, scores)
    assert classify.mean_average_precision(scores, members) == pytest.approx(expected)
