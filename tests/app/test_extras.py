"""What a plain install lacks is named, with the way to add it."""

import os
import subprocess
import sys

import pytest

from core.errors import InputError
from tests.app.test_training import command
from tests.core.shapes import class_folders, shape

PLAIN = """
import importlib, pkgutil, sys
for name in ("cv2", "matplotlib", "skimage"):
    sys.modules[name] = None
import app, core, lab
for package in (app, core, lab):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if "plot" not in module.name and not module.name.startswith("lab.bench"):
            importlib.import_module(module.name)
"""
COMPILE = """
import numpy as np
import core.descriptors.learners.catalog, core.features.classic
from core.svm import fit_svm
assert fit_svm(np.eye(2, dtype="f4"), np.array([1, -1])).tolist() == [1, -1]
"""


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKETHESE_MODELS", str(tmp_path / "models"))
    return class_folders(tmp_path / "pictures", ["disc", "rows"], range(3))


@pytest.mark.trial
def test_only_plots_and_benchmarks_import_an_extra_as_they_load():
    subprocess.run([sys.executable, "-c", PLAIN], check=True)


@pytest.mark.trial
def test_a_classic_collection_opens_without_opencv(pictures, tmp_path, monkeypatch):
    data = ("--data", tmp_path / "data")
    command("add", pictures, "--features", "classic", *data)
    monkeypatch.setitem(sys.modules, "cv2", None)
    command("check", *data)
    shape("disc", 9).save(tmp_path / "new.png")
    for arguments in (("add",), ("search", "--like")):
        with pytest.raises(InputError, match=r'pip install "\.\[classic\]"'):
            command(*arguments, tmp_path / "new.png", *data)


def test_proposals_and_plots_name_their_extras(pictures, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    compare = ("eval", "descriptors", pictures, "--features", "hog", "--examples", 1)
    with pytest.raises(InputError, match="needs the plots extra"):
        command(*compare, "--plot", tmp_path / "plot.png")
    assert not (tmp_path / "models").exists()
    with pytest.raises(InputError, match="needs the classic extra"):
        command(*compare, "--encodings", "objpool")


@pytest.mark.trial
def test_loops_compile_where_nothing_can_be_written(tmp_path):
    # Numba may then keep its cache only in the named folder, which cannot be made.
    (tmp_path / "file").touch()
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    settings["NUMBA_CACHE_DIR"] = str(tmp_path / "file/cache")
    subprocess.run([sys.executable, "-c", COMPILE], env=os.environ | settings, check=True)
