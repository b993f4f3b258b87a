"""Runs ONNX graphs, on an accelerator where ONNX Runtime has one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from core.features.extractor import Features

_CPU = "CPUExecutionProvider"
_ACCELERATORS = {
    # TF32 and half precision would make a picture's features depend on the size of its batch.
    "CUDAExecutionProvider": {"use_tf32": "0"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram"},
}
_MOST_THREADS_A_PICTURE = 4


def accelerators() -> list[str]:
    return [name for name in _ACCELERATORS if name in onnxruntime.get_available_providers()]


@cache
def cores() -> int:
    """Those that this process may use, within a container's limit."""
    return int(joblib.cpu_count())


@cache
def products_saturate() -> bool:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits. Try the largest and see."""
    from onnx import TensorProto, helper, numpy_helper

    size = 64
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weights"], ["y"])],
        "probe",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [size, size])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [size, size])],
        [numpy_helper.from_array(np.full((size, size), 127, np.int8), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=[_CPU])
    (sums,) = session.run(None, {"x": np.full((size, size), 255, np.uint8)})
    return bool((sums != size * 255 * 127).any())


class Session:
    """One graph with one input. Safe to call from any thread."""

    def __init__(self, graph: Path, providers: Sequence[str] = ()) -> None:
        # A thread for each picture scales best; only large machines also split each picture.
        threads = min(_MOST_THREADS_A_PICTURE, max(1, cores() // 4))
        self._pictures_at_once = cores() // threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads if threads == 1 else cores()
        options.log_severity_level = 3
        # Idle threads must leave the cores to queries.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if products_saturate():
            # Selects a kernel for unsigned weights, which is exact everywhere but slower.
            options.add_session_config_entry("session.x64quantprecision", "1")
        chosen = [(name, _ACCELERATORS[name]) for name in providers]
        self._session = onnxruntime.InferenceSession(graph, options, providers=[*chosen, _CPU])
        self.accelerated = self._session.get_providers() != [_CPU]
        self.inputs = self._session.get_inputs()
        self.outputs = [output.name for output in self._session.get_outputs()]

    def run(self, batch: NDArray[Any], output: str | None = None) -> NDArray[Any]:
        feed = {self.inputs[0].name: batch}
        return np.asarray(self._session.run([output or self.outputs[0]], feed)[0])

    def vectors(
        self, items: Sequence[NDArray[Any]], run: Callable[[NDArray[Any]], NDArray[Any]]
    ) -> Features:
        """`run`'s rows at unit length. On the CPU each item runs alone, whatever its batch."""
        if len(items) == 1 or (self.accelerated and not isinstance(self.inputs[0].shape[0], int)):
            rows = run(np.stack(items))
        else:
            # New threads take the caller's priority, and no query waits behind another's batch.
            with ThreadPoolExecutor(self._pictures_at_once) as pool:
                rows = np.concatenate(list(pool.map(run, (item[None] for item in items))))
        rows = rows.astype(np.float32)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.asarray(rows / np.maximum(lengths, np.float32(1e-12)))
