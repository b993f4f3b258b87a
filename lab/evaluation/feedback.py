"""A simulated user starts from one example and judges ten pictures a round, without error."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm import tqdm

from core.errors import InputError
from core.query.engine import rank
from core.query.question import Query
from core.query.vectors import Ids, Vectors
from lab.evaluation.baselines import FloatSearch, ranking
from lab.evaluation.labelled import Labelled
from lab.evaluation.search import OURS, Trial
from lab.evaluation.things import ROUND

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curves = dict[str, dict[str, list[float]]]


class Screen(NamedTuple):
    ranking: Ids
    to_judge: Ids
    matches: Ids | None = None


Tool = Callable[[Ids, Ids], Screen]


def simulate(pictures: Labelled, features: Vectors, trials: Sequence[Trial], rounds: int) -> Curves:
    """For each tool and measure, its mean after 0 to `rounds` rounds.

    `recall` is the share of the class in an answer of the class's size: the pictures judged right,
    then the top of the ranking. `confirmed` is the share judged right. `f1` scores the answer that
    the user gets without knowing that size: those judged right and the estimated matches.
    """
    depth = int(np.bincount(pictures.labels).max()) + ROUND

    def ours(searched: Labelled, suggestions: int) -> Tool:
        def tool(positives: Ids, negatives: Ids) -> Screen:
            query, corpus = Query(positives, negatives), searched.corpus
            found = rank(query, corpus, depth=depth, matches=True, tuning=searched.tuning)
            best, asked = found.page(depth).results.ids, found.suggestions(suggestions).ids
            to_judge = np.concatenate([asked, best[~np.isin(best, asked)]])[:ROUND]
            return Screen(best, to_judge, found.matches().ids)

        return tool

    def rocchio(*, centred: bool) -> Tool:
        floats = FloatSearch(pictures, features, centred=centred)

        def tool(positives: Ids, negatives: Ids) -> Screen:
            judged = np.concatenate([positives, negatives])
            best = ranking(floats.rocchio(positives, negatives), judged)
            return Screen(best, best[:ROUND])

        return tool

    tools = {
        f"{OURS}, suggestions": ours(pictures, ROUND),
        f"{OURS}, best results": ours(pictures, 0),
        "float Rocchio": rocchio(centred=False),
        "float Rocchio, centred": rocchio(centred=True),
    }
    curves = {}
    for name, tool in tools.items():
        sessions = [
            _session(pictures, trial, tool, rounds)
            for trial in tqdm(trials, name, leave=False, disable=None)
        ]
        curves[name] = {
            measure: np.mean([session[measure] for session in sessions], axis=0).tolist()
            for measure in sessions[0]
        }
    return curves


def _session(pictures: Labelled, trial: Trial, tool: Tool, rounds: int) -> dict[str, list[float]]:
    wanted = np.setdiff1d(pictures.members(trial.label), trial.positives)
    positives, negatives = trial.positives, trial.positives[:0]
    history: dict[str, list[float]] = {"recall": [], "confirmed": []}
    for _ in range(rounds + 1):
        screen = tool(positives, negatives)
        confirmed = len(positives) - len(trial.positives)
        ranked = np.isin(screen.ranking[: len(wanted) - confirmed], wanted).sum()
        history["recall"].append((confirmed + ranked) / len(wanted))
        history["confirmed"].append(confirmed / len(wanted))
        if screen.matches is not None:
            matches = np.setdiff1d(screen.matches, trial.positives)
            found = np.isin(matches, wanted).sum()
            history.setdefault("f1", []).append(2 * found / (len(matches) + len(wanted)))
        right = np.isin(screen.to_judge, wanted)
        positives = np.concatenate([positives, screen.to_judge[right]])
        negatives = np.concatenate([negatives, screen.to_judge[~right]])
    return history


def save_plot(curves: Mapping[str, Mapping[str, list[float]]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, measures in curves.items():
        judgements = ROUND * np.arange(len(measures["recall"]))
        axes.plot(judgements, measures["recall"], "o-" if OURS in name else "s--", label=name, ms=4)
    axes.set(xlabel="judgements", ylabel="recall in an answer of the class's size")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    save_figure(figure, path)


def save_figure(figure: "Figure", path: Path) -> None:
    try:
        figure.savefig(path, dpi=80)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {error}") from error
