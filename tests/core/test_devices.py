"""The choice of device. The CPU stands in for accelerators, which tests cannot count on."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from core.errors import InputError
from core.features.catalog import load_extractor
from tests.core.test_models import features, save_model

CPU, CUDA, COREML = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "CoreML"))
PICTURES = [Image.new("RGB", (9, 9), colour) for colour in ("red", "teal", "gold")]


@pytest.fixture
def machine(monkeypatch):
    """Has the providers in `installed`, which fail as `fault` says. `runs` is what each ran."""
    state = SimpleNamespace(installed=[], fault=None, runs=[])

    class StandIn(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers, **more):
            self.asked = providers[0][0]
            self.fault = state.fault if self.asked != CPU else None
            self.is_probe = isinstance(path, bytes)
            if self.fault == "load":
                raise RuntimeError("no driver")
            super().__init__(path, options, [CPU], **more)

        def get_providers(self):
            return [CPU] if self.fault == "start" else [self.asked, CPU]

        def run(self, outputs, feed):
            if self.fault == "run":
                raise RuntimeError("out of memory")
            (result,) = super().run(outputs, feed)
            if self.fault == "result":
                return [result * np.nan]
            if not self.is_probe:
                state.runs.append((self.asked, len(result)))
            return [result]

    monkeypatch.setattr(onnxruntime, "InferenceSession", StandIn)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*state.installed, CPU])
    monkeypatch.setenv("LIKETHESE_DEVICE", "auto")
    return state


@pytest.mark.parametrize(
    ("device", "installed", "runs", "warns"),
    [
        ("auto", [COREML], [(CPU, 1)] * 3, False),
        ("auto", [CUDA], [(CUDA, 3)], False),
        ("cpu", [CUDA], [(CPU, 1)] * 3, False),
        ("coreml", [COREML], [(COREML, 1)] * 3, False),
        ("cuda", [COREML], [(CPU, 1)] * 3, True),
    ],
)
def test_which_device_runs(machine, monkeypatch, tmp_path, caplog, device, installed, runs, warns):
    machine.installed = installed
    monkeypatch.setenv("LIKETHESE_DEVICE", device)
    features(save_model(tmp_path / "model.onnx", ("batch", 3, 8, 8)), PICTURES)
    assert machine.runs == runs
    assert ("runs on the CPU" in caplog.text) == warns


@pytest.mark.parametrize("installed", [[], [CUDA]])
def test_cudas_libraries_are_loaded_first(machine, monkeypatch, tmp_path, capsys, installed):
    def preload_dlls():
        machine.fault = None
        print("Failed to load an optional library")

    monkeypatch.setattr(onnxruntime, "preload_dlls", preload_dlls)
    machine.installed, machine.fault = installed, "load"
    features(save_model(tmp_path / "model.onnx"), PICTURES[:1])
    assert machine.runs == [([*installed, CPU][0], 1)]
    printed = capsys.readouterr()
    assert not printed.out and bool(printed.err) == bool(installed)


@pytest.mark.parametrize("fault", ["load", "start", "run", "result"])
def test_a_failed_accelerator_leaves_the_work_to_the_cpu(machine, tmp_path, caplog, fault):
    expected = features(save_model(tmp_path / "model.onnx"), PICTURES)
    machine.installed, machine.fault = [CUDA], fault
    extractor = save_model(tmp_path / "model.onnx")
    for _ in range(2):
        assert np.array_equal(features(extractor, PICTURES), expected)
    assert caplog.text.count("failed on cuda") == 1


def test_a_published_model_falls_back_to_its_8_bit_graph(machine):
    expected = features(load_extractor("dinov2"), PICTURES[:1])
    machine.installed, machine.fault = [CUDA], "run"
    assert np.array_equal(features(load_extractor("dinov2"), PICTURES[:1]), expected)


def test_an_unknown_device_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("LIKETHESE_DEVICE", "gpu")
    with pytest.raises(InputError, match="use one of auto, cpu"):
        features(save_model(tmp_path / "model.onnx"), PICTURES)
