"""Whether themes hold one thing each, and whether words name what pictures share."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from core.query.sharing import named
from core.query.themes import SAMPLE, labels_of, themes_of
from core.query.vectors import Ids
from lab.evaluation.labelled import Labelled
from lab.evaluation.things import Thing

_FITTING = 5
_LARGEST = 12
_EXAMPLES = 5
_TRIALS = 10


class Found(NamedTuple):
    label: str | None
    ids: Ids


def find_themes(pictures: Labelled, ids: Ids) -> list[Found]:
    _, members = themes_of(ids, pictures.corpus)
    if pictures.names is None:
        return [Found(None, each) for each in members]
    return list(map(Found, labels_of(members, pictures.corpus, pictures.names), members))


def commonest(things: Sequence[Thing], ids: Ids) -> Thing:
    return max(things, key=lambda thing: thing.is_in(ids).sum())


def measure(
    pictures: Labelled, things: Sequence[Thing], seed: int
) -> tuple[dict[str, float], list[Found]]:
    random = np.random.default_rng(seed)
    ids = random.permutation(len(pictures.codes))[:SAMPLE] + 1
    themes = find_themes(pictures, ids)
    pure = sum(commonest(things, each.ids).is_in(each.ids).sum() for each in themes)
    figures = {"themes": len(themes), "purity": pure / len(ids)}
    if pictures.names is None:
        return figures, themes
    fitting = {thing.name: _nearest_words(pictures, thing) for thing in things}

    def fits(theme: Found) -> bool:
        held = [thing for thing in things if thing.is_in(theme.ids).mean() >= 0.5]
        word = (theme.label or "").partition(",")[0].rstrip("0123456789 ")
        return any(word in fitting[each.name] for each in (commonest(things, theme.ids), *held))

    kept = []
    for _ in range(_TRIALS):
        later = find_themes(pictures, random.permutation(ids)[len(ids) // 100 :])
        for theme in themes[:_LARGEST]:
            heir = max(later, key=lambda each: np.isin(each.ids, theme.ids).sum())
            kept.append(heir.label == theme.label)
    figures["label_fits"] = sum(len(theme.ids) for theme in filter(fits, themes)) / len(ids)
    figures["label_stays"] = fmean(kept)
    return figures | _looks_like(pictures, things, fitting, random), themes


def _nearest_words(pictures: Labelled, thing: Thing) -> set[str]:
    assert pictures.names and thing.words is not None
    nearest = np.argsort(-(pictures.names.vectors @ thing.words))[:_FITTING]
    words = {pictures.names.words[each] for each in nearest}
    return words | ({"people"} if thing.name == "person" else set())


def _looks_like(
    pictures: Labelled,
    things: Sequence[Thing],
    fitting: dict[str, set[str]],
    random: np.random.Generator,
) -> dict[str, float]:
    def first_word(among: Ids) -> str | None:
        examples = pictures.corpus.pictures.bags(random.permutation(among)[:_EXAMPLES])
        return next(iter(named(examples, pictures.corpus, pictures.tuning).words), None)

    trials, every = [*things] * _TRIALS, np.arange(len(pictures.codes)) + 1
    said = [(thing, first_word(thing.ids)) for thing in trials]
    return {
        "examples_fit": fmean(word in fitting[thing.name] for thing, word in said),
        "examples_unnamed": fmean(word is None for _, word in said),
        "random_unnamed": fmean(first_word(every) is None for _ in trials),
    }
