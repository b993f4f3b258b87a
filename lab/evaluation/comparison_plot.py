"""Plots of a comparison of descriptors: one panel for each setting that was varied."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from core.errors import InputError
from lab.evaluation.comparison import Row

_FAMILIES = ("features", "lsh", "itq", "picodes", "cca-itq", "classemes", "mc-lsh", "mc")
_COLOURS = ("black", "C7", "C0", "C3", "C9", "C2", "C1", "C4")


def save_plot(rows: Sequence[Row], title: str, path: Path) -> None:
    panels: list[tuple[Callable[[Axes, Sequence[Row]], None], list[Row]]] = []
    for group in _grouped(rows, "dataset").values():
        if len(_grouped(group, "encoding")) > 1:
            panels.append((_by_encoding, _longest(_most_examples(group))))
        elif len(_longest(group)) < len(group):
            panels.append((_by_length, _most_examples(group)))
        else:
            panels += [(_by_examples, group)] * (len(_grouped(group, "examples")) > 1)
            panels.append((_by_depth, _most_examples(group)))
    figure = Figure((4.6 * len(panels) + 2, 4), layout="constrained")
    for axes, (draw, group) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        axes.set(ylabel="mAP" if group[0]["accuracy"] is None else "accuracy", axisbelow=True)
        axes.set_title(f"{group[0]['dataset']}, {title}", parse_math=False)
        axes.grid(alpha=0.3)
        draw(axes, group)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    try:
        figure.savefig(path, dpi=80)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {error}") from error


def _by_examples(axes: Axes, rows: Sequence[Row]) -> None:
    for group in _grouped(rows, "descriptor").values():
        _line(axes, group[0], {row["examples"]: _quality(row) for row in group})
    axes.set(xlabel="examples per class", xticks=list(_grouped(rows, "examples")))


def _by_depth(axes: Axes, rows: Sequence[Row]) -> None:
    for row in rows:
        _line(axes, row, row["precision"])
    axes.set(xlabel="k", ylabel="precision at k")


def _by_length(axes: Axes, rows: Sequence[Row]) -> None:
    for group in _grouped([row for row in rows if row["binary"]], "descriptor").values():
        _line(axes, group[0], {row["length"]: _quality(row) for row in group})
    for row in rows:
        if row["descriptor"] == "features":
            axes.axhline(_quality(row), color="black", linestyle="--", label="features")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set_xlabel("bits")


def _by_encoding(axes: Axes, rows: Sequence[Row]) -> None:
    encodings, names = _grouped(rows, "encoding"), list(_grouped(rows, "descriptor"))
    for place, (encoding, group) in enumerate(encodings.items()):
        centres = np.arange(len(names)) + (place - (len(encodings) - 1) / 2) / 5
        axes.bar(centres, [_quality(row) for row in group], 0.2, label=encoding)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")


def _line(axes: Axes, row: Row, points: dict[int, float]) -> None:
    name = row["descriptor"]
    colour = next((c for f, c in zip(_FAMILIES, _COLOURS, strict=True) if name.startswith(f)), None)
    style = ":" if name.endswith("zero") else "-" if row["binary"] else "--"
    axes.plot(list(points), list(points.values()), style, marker=".", color=colour, label=name)


def _quality(row: Row) -> float:
    return float(row["map"] if row["accuracy"] is None else row["accuracy"])


def _most_examples(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["examples"] == rows[-1]["examples"]]


def _longest(rows: Sequence[Row]) -> list[Row]:
    """Rows come in order of length, so the last of each kind is the longest."""
    return list({(r["descriptor"], r["encoding"], r["examples"]): r for r in rows}.values())


def _grouped(rows: Sequence[Row], key: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups
