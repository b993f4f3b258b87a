"""Every kernel against the oracle. Numba fixes its target at import, so each gets a process."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from index.kernels.intrinsics import FEATURES
from index.local import LocalIndex
from tests.index.oracle import LENGTHS, check_against_oracle

CHECK = """
from index.local import LocalIndex
from index.kernels.scan import KERNEL
from tests.index.oracle import check_against_oracle
for bits in {lengths}:
    for seed in range(3):
        check_against_oracle(LocalIndex, bits, seed)
print(KERNEL.NAME, getattr(KERNEL, "WIDTH", 64))
"""


@pytest.mark.parametrize(
    "bits", [pytest.param(bits, marks=[pytest.mark.trial] * (bits > 3000)) for bits in LENGTHS]
)
def test_this_cpu(bits):
    for seed in range(3):
        check_against_oracle(LocalIndex, bits, seed)


@pytest.mark.parametrize(
    ("cpu", "feature", "kernel", "lengths"),
    [
        pytest.param("haswell", "avx2", "shuffle 32", [9, 1024], id="avx2 briefly"),
        pytest.param("haswell", "avx2", "shuffle 32", LENGTHS, marks=pytest.mark.trial),
        pytest.param("core2", "ssse3", "shuffle 16", LENGTHS, marks=pytest.mark.trial),
        pytest.param("generic", "", "", LENGTHS, marks=pytest.mark.trial),
    ],
)
def test_other_cpus(cpu, feature, kernel, lengths, request):
    if feature and feature not in FEATURES:
        pytest.skip(f"this CPU cannot run {feature}")
    kernel = kernel or ("popcount 64" if platform.machine() == "x86_64" else "shuffle 16")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": feature and f"+{feature}"}
    done = subprocess.run(
        [sys.executable, "-c", CHECK.format(lengths=lengths)],
        env=os.environ | target,
        cwd=request.config.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == kernel, done.stderr


def test_it_runs_with_nowhere_to_keep_compiled_code(request, tmp_path):
    copy = tmp_path / "index"
    shutil.copytree(request.config.rootpath / "index", copy, ignore=lambda *_: ["__pycache__"])
    # A file in a folder's place cannot be written into, even by root.
    (copy / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], f"{copy}/__pycache__")
    script = "from index import contents as c; print(c.__file__, c.Contents(8).contains([1]))"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | nowhere,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{copy}/contents.py [False]\n", done.stderr
