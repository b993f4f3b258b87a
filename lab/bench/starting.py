"""From starting `serve` until it is ready, for collections too small to take any of that time."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from core.errors import InputError
from lab.bench.measuring import Figures, Setup
from lab.bench.server import run, serving

_CODES = 1000
_PICTURES = 8
_TURNS = 5


def start(setup: Setup) -> Figures:
    """Imported codes, which need no model, and with --images a few pictures."""
    checkouts: dict[str, Path | None] = {"likethese": None}
    if peer := setup.peer_checkout:
        if not (peer / "app" / "cli" / "main.py").is_file():
            raise InputError(f"{peer} is not a checkout of likethese")
        checkouts["peer"] = peer
    table, ratios = [], {}
    with tempfile.TemporaryDirectory(dir=setup.work) as scratch:
        codes = Path(scratch, "codes.npy")
        np.save(codes, setup.generator.draw(_CODES, np.random.default_rng(0)))
        makers: dict[str, list[object]] = {"codes": ["import-codes", codes]}
        if setup.images:
            makers[setup.features] = ["add", "--features", setup.features]
            makers[setup.features] += islice(setup.photos(), _PICTURES)
        for kind, maker in makers.items():
            times = _times(checkouts, maker, Path(scratch))
            for name, (seconds, cpu) in times.items():
                table.append(
                    {"collection": kind, "server": name, "seconds": seconds, "cpu_seconds": cpu}
                )
            if peer:
                ratios[f"{kind}: likethese / peer"] = times["likethese"][0] / times["peer"][0]
    return {"table": table, "ratios": ratios}


def _times(
    checkouts: dict[str, Path | None], maker: list[object], scratch: Path
) -> dict[str, list[float]]:
    """Medians, by the clock and of the CPU. Each serves a collection of its own making, in turn."""
    data = {name: Path(tempfile.mkdtemp(dir=scratch), "data") for name in checkouts}
    for name, checkout in checkouts.items():
        run(*maker, "--data", data[name], checkout=checkout)
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in checkouts}
    for _ in range(1 + _TURNS):  # The first compiles kernels and builds graphs.
        for name, checkout in checkouts.items():
            with serving(data[name], checkout) as server:
                cpu = psutil.Process(server.pid).cpu_times()
                times[name].append((server.seconds_to_ready, cpu.user + cpu.system))
    return {name: np.median(each[1:], axis=0).tolist() for name, each in times.items()}
