"""Pictures of the rows that have curves."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from lab.bench.measuring import Figures, K

_LINES = {
    "IndexPQ": ("FAISS IndexPQ (exact)", "tab:gray", "s-"),
    "IndexPQFastScan": ("FAISS IndexPQFastScan (approximate)", "tab:orange", "s--"),
    "IndexIVFPQFastScan, one core": ("FAISS IVF fast scan, one core", "tab:red", "s:"),
    "IndexIVFPQFastScan, every core": ("FAISS IVF fast scan, every core", "tab:orange", "s--"),
    "likethese": ("likethese", "tab:blue", "o-"),
    "likethese_approximate": ("likethese, exact: false", "tab:green", "o--"),
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:g}")


def draw(rows: dict[str, Figures], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for row, name, plot in (("scaling", "size", _by_size), ("approximate", "recall", _by_recall)):
        if "table" in rows.get(row, {}):
            paths.append(folder / f"performance-{name}.png")
            plot(rows[row]).savefig(paths[-1], dpi=90)
    return paths


def _by_size(row: Figures) -> Figure:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    sizes = [point["size"] for point in row["table"]]
    for name, (label, colour, style) in _LINES.items():
        if f"{name}_ms" in row["table"][0]:
            times = [point[f"{name}_ms"] for point in row["table"]]
            axes.loglog(sizes, times, style, color=colour, label=label)
    axes.set(xlabel=f"{row['codes']} codes", ylabel=f"milliseconds for the top {K}")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _by_recall(row: Figures) -> Figure:
    figure = Figure((11, 3.8), layout="constrained")
    for axes, case in zip(figure.subplots(1, len(row["table"])), row["table"], strict=True):
        for name, (label, colour, style) in _LINES.items():
            curve = [p for p in row["curves"] if (p["codes"], p["method"]) == (case["codes"], name)]
            if curve:
                times, recalls = ([point[key] for point in curve] for key in ("ms", "recall"))
                axes.semilogx(times, recalls, style, color=colour, label=label)
        chosen = case["approximate_ms"], case["recall"]
        axes.plot(
            *chosen, "*", color="tab:green", markersize=14, label="exact: false, as it chooses"
        )
        axes.plot(case["exact_ms"], 1, "D", color="black", markersize=5, label="exact")
        axes.set(title=f"{case['size']:,} {case['codes']} codes", xlabel="milliseconds")
        axes.xaxis.get_major_locator().set_params(subs=(1, 2, 3, 5, 7))
        axes.xaxis.set_major_formatter(_PLAIN)
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(f"recall at {K}")
    figure.axes[0].legend(fontsize="small", loc="lower right")
    return figure
