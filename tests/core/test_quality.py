"""Each part of the engine earns its place: without it, the ranking is measurably worse."""

from dataclasses import replace

import numpy as np
import pytest

from core.errors import InputError
from core.query.engine import warm_up
from core.query.question import Options, Query
from core.query.tuning import parse_tuning
from core.query.vectors import unit
from lab.evaluation import feedback, search
from lab.evaluation.baselines import FloatSearch, ranking
from tests.core.generated import first, lifelike

CLASSES, EACH = 32, 40


@pytest.fixture(scope="module")
def collection():
    warm_up()
    return lifelike(CLASSES, EACH, bits=1024, noise=1.7)


def precision(pictures, rank):
    """Of the first 25 results, over the classes. `rank` takes a label and the class's ids."""
    rankings = (rank(label, pictures.members(label))[:25] for label in range(CLASSES))
    return np.mean([pictures.labels[ids - 1] == label for label, ids in enumerate(rankings)])


def ours(pictures, ask, **options):
    def rank(label, members):
        query = ask(label, members)
        return first(25, query, pictures.corpus, Options(**options)).ids

    return precision(pictures, rank)


def by_example(count):
    return lambda label, members: Query(members[:count])


def test_examples_and_reranking_each_help(collection):
    pictures, _ = collection
    five = ours(pictures, by_example(5))
    assert 0.8 < five < 0.95
    assert ours(pictures, by_example(2)) < five - 0.04
    assert ours(pictures, by_example(5), rerank=False) < five - 0.06


def test_codes_beat_the_mean_of_the_examples_on_floats(collection):
    pictures, _ = collection
    floats = FloatSearch(pictures, pictures.features, centred=True)
    mean = precision(pictures, lambda _, ids: ranking(floats.mean_of(ids[:5]), ids[:5]))
    assert 0.75 < mean < ours(pictures, by_example(5)) - 0.02
    short, _ = lifelike(CLASSES, EACH, bits=512, noise=1.7)
    assert mean < ours(short, by_example(5)) - 0.02


def test_words_and_an_example_are_better_than_either(collection):
    pictures, subjects = collection
    vagueness = unit(np.random.default_rng(3).standard_normal(subjects.shape, np.float32))
    texts = unit(subjects + 1.8 * vagueness)
    words = ours(pictures, lambda label, _: Query(text=texts[label]))
    both = ours(pictures, lambda label, ids: Query(ids[:1], text=texts[label]))
    assert ours(pictures, by_example(1)) < 0.7 < words < both - 0.04


def test_feedback_finds_more_than_rocchio_and_most_with_suggestions(collection):
    pictures, _ = collection
    trials = search.draw_trials(pictures, examples=1, each=1, seed=0)[::2]
    curves = feedback.simulate(pictures, pictures.features, trials, rounds=2)
    recall = {tool: measures["recall"][-1] for tool, measures in curves.items()}
    assert recall["float Rocchio"] < recall["likethese, best results"]
    assert recall["likethese, best results"] < recall["likethese, suggestions"] - 0.03
    f1 = curves["likethese, suggestions"]["f1"]
    assert f1[0] + 0.2 < f1[1] < f1[2] - 0.2


def test_a_worse_tuning_scores_lower(collection):
    pictures, _ = collection
    trials = search.draw_trials(pictures, examples=5, each=1, seed=0)[::2]
    blunt = replace(pictures, tuning=parse_tuning(["candidates=5"]))
    tuned, worse = (search.by_example(each, each.features, trials) for each in (pictures, blunt))
    for measure in ("precision_at_25", "map"):
        assert worse["likethese"][measure] < tuned["likethese"][measure] - 0.05
        assert worse["float SVM"][measure] == tuned["float SVM"][measure]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [("speed=1", "no constant is named 'speed'"), ("candidates=0.5", "int"), ("cost=nan", "nan")],
)
def test_a_bad_tuning_is_refused(setting, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_tuning([setting])
