"""What the engine promises whatever the data: one scan, one order, and pages that fit."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from core.errors import InputError
from core.evaluation.labelled import filter_of
from core.query.classifier import Classifier
from core.query.corpus import Corpus
from core.query.engine import answer, warm_up
from core.query.question import Options, Query
from core.query.tuning import TUNED
from index.local import LocalIndex
from tests.core.generated import blobs, centres, examples_of

FOLDING = Options(fold_duplicates=True)


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    warm_up()


class CountingIndex(LocalIndex):
    """The real index, noting how many results each scan returned, and each sample drawn."""

    def __init__(self, bits):
        super().__init__(bits)
        self.scans, self.samples = [], []

    def top_k(self, *arguments, **options):
        ranking = super().top_k(*arguments, **options)
        self.scans.append(len(ranking.ids))
        return ranking

    def sample(self, count):
        self.samples.append(count)
        return super().sample(count)


@pytest.fixture(params=[True, False], ids=["features", "codes"])
def crowded(request):
    """Ids 1 to 1,500 match."""
    pictures = blobs([1500] + [300] * 12, bits=256, noise=0.8, features=request.param)
    return replace(pictures, new_index=CountingIndex)


@pytest.mark.parametrize(("rerank", "fold"), [(True, True), (True, False), (False, False)])
def test_a_round_with_many_matches_scans_once(crowded, rerank, fold):
    query = Query([1, 2, 3, 4, 5], [1501, 1801])
    options = Options(rerank=rerank, fold_duplicates=fold)
    first = answer(query, crowded.corpus, options, depth=100, matches=True, suggestions=12)
    assert len(crowded.index.scans) == 1
    assert (len(first.ranking.ids), len(first.suggestions.ids)) == (100, 12)
    assert len(first.matches.ids) == pytest.approx(1500, rel=0.02)
    later = answer(query, crowded.corpus, options, depth=2000, matches=True, cursor=first.cursor)
    assert len(crowded.index.scans) == 2
    assert np.array_equal(later.matches.ids, first.matches.ids)
    assert np.array_equal(later.ranking.ids[:100], first.ranking.ids)


def test_a_plain_search_does_not_fetch_the_matches_or_sample_again(crowded):
    for example in (1, 2):
        found = answer(Query([example]), crowded.corpus, depth=20)
    assert crowded.index.scans == [TUNED.spread_among + 2] * 2
    assert len(crowded.index.samples) == len(set(crowded.index.samples))
    assert found.matches.ids.size == found.suggestions.ids.size == 0
    assert min(found.train_seconds, found.scan_seconds) > 0


@pytest.mark.parametrize(
    ("bits", "features", "rescorer"),
    [*product([1, 7, 64, 1001], [True, False], ["ridge", "svm", None]), (15_232, False, "ridge")],
)
def test_pages_matches_and_saved_concepts_agree(bits, features, rescorer):
    pictures = blobs([100, 80, 80, 40], bits=bits, noise=2.5, features=features)

    def ask(**wanted):
        options, tuning = Options(rerank=bool(rescorer)), replace(TUNED, rescorer=rescorer)
        query = Query([1, 2, 3], [101, 181])
        return answer(query, pictures.corpus, options, tuning=tuning, **wanted)

    whole = ask(depth=1000, suggestions=5)
    ids, scores, _ = whole.ranking
    assert sorted(ids) == sorted(set(range(1, 301)) - {1, 2, 3, 101, 181})
    assert np.array_equal(np.lexsort((ids, -scores)), np.arange(len(ids)))
    for depth in (1, TUNED.candidates, TUNED.candidates + 1, 250):
        assert np.array_equal(ask(depth=depth).ranking, whole.ranking.first(depth))
    matching, shallow = scores > whole.classifier.cutoff, ask(matches=True, suggestions=5)
    assert shallow.matches.ids.tolist() == [1, 2, 3, *ids[matching]]
    assert np.array_equal(shallow.suggestions, whole.suggestions)
    saved = Classifier.from_bytes(whole.classifier.to_bytes())
    assert np.array_equal(saved.accepts(examples_of(pictures, ids)), matching)
    assert saved.accepts(examples_of(pictures, [1, 2, 3])).any()
    assert saved.accepts(examples_of(pictures, [])).shape == (0,)


def test_pictures_marked_right_lead_the_matches_within_the_filter():
    pictures = blobs([30] * 10)
    allowed = filter_of(np.arange(1, 21) != 2)
    crop = examples_of(pictures, [7])
    query = Query([250, 2, 1], [8], positive_examples=crop, cropped=[7, 8], allowed=allowed)
    found = answer(query, pictures.corpus, depth=50, matches=True)
    ranked = set(range(1, 21)) - {1, 2, 7, 8}
    assert set(found.ranking.ids) == ranked
    assert found.matches.ids[:2].tolist() == [1, 7]
    assert set(found.matches.ids[2:]) == ranked
    assert np.all(np.diff(found.matches.scores) <= 0)


def test_an_upload_teaches_as_the_stored_picture_does():
    pictures = blobs([30] * 10, noise=2)
    stored = answer(Query([1, 2], [31]), pictures.corpus, depth=50)
    right, wrong = examples_of(pictures, [2]), examples_of(pictures, [31])
    query = Query([1], positive_examples=right, negative_examples=wrong, cropped=[2, 31])
    assert np.array_equal(answer(query, pictures.corpus, depth=50).ranking, stored.ranking)


def test_a_cursor_continues_past_better_pictures_that_came_later():
    pictures = blobs([1000, 1000], bits=256)
    index, early = LocalIndex(256), np.r_[1:6, 1001:2001]
    index.add(early, pictures.codes[early - 1])
    first = answer(Query([1]), Corpus(index), depth=10)
    index.add(np.arange(6, 1001), pictures.codes[5:1000])
    later = answer(Query([1]), Corpus(index), depth=40, cursor=first.cursor).ranking
    assert np.array_equal(later.first(10), first.ranking)
    assert len(set(later.ids)) == 40
    assert np.all(np.diff(later.scores) <= 0)


def test_a_page_is_full_however_many_copies_fold():
    pictures = blobs([10] * 4).part(np.tile(np.arange(1, 41), 50))
    corpus = Corpus(pictures.index, groups=lambda ids: {each: each % 40 for each in ids.tolist()})
    found = answer(Query([1]), corpus, FOLDING, depth=12)
    assert len({each % 40 for each in found.ranking.ids}) == 12
    first = found.ranking.ids[1]
    assert sorted([first, *found.duplicates[first]]) == list(range(first % 40, 2001, 40))
    assert len(answer(Query([1]), corpus, FOLDING, depth=99).ranking.ids) == 40


def test_an_examples_own_copies_lead_however_unlike_it_they_seem():
    pictures = blobs([3000, 3000], bits=256)
    allowed = filter_of(np.arange(1, 6001) != 5001)
    query = Query([1], [5002], own_copies=[1, 5000, 5001, 5002], allowed=allowed)
    first = answer(query, pictures.corpus, depth=10, matches=True)
    assert first.ranking.ids[0] == first.matches.ids[1] == 5000
    later = answer(query, pictures.corpus, depth=6000, cursor=first.cursor).ranking
    assert sorted(later.ids) == sorted(set(range(2, 6001)) - {5001, 5002})
    assert np.all(np.diff(later.scores) <= 0)


@pytest.mark.parametrize("features", [True, False])
def test_the_smallest_collections(features):
    def ask(pictures, *judged):
        return answer(Query(*judged), pictures.corpus, depth=5, matches=True, suggestions=5)

    alike, unlike = blobs([2], features=features), blobs([1, 1], features=features)
    assert ask(alike, [1]).matches.ids.tolist() == [1, 2]
    assert ask(unlike, [1]).matches.ids.tolist() == [1]
    assert ask(unlike, [1]).ranking.ids.tolist() == [2]
    for judged in ([[1, 2]], [[1], [2]]):
        found = ask(unlike, *judged)
        assert found.ranking.ids.size == found.suggestions.ids.size == 0
        accepted = found.classifier.accepts(examples_of(unlike, [1, 2]))
        assert accepted.tolist() == [True, len(judged) == 1]
    empty = Corpus(LocalIndex(unlike.bits), unlike.descriptor)
    upload = Query(positive_examples=examples_of(unlike, [1]))
    assert answer(upload, empty, FOLDING, depth=5, matches=True).ranking.ids.size == 0


def test_identical_pictures_even_on_both_sides():
    ids, scores, _ = answer(Query([1], [2]), blobs([300], noise=0).corpus, depth=300).ranking
    assert ids.tolist() == list(range(3, 301))
    assert np.isfinite(scores).all()


def test_queries_that_cannot_be_answered():
    corpus = blobs([5], features=False).corpus
    with pytest.raises(InputError, match="needs words or at least one positive"):
        answer(Query([], [1]), corpus)
    with pytest.raises(InputError, match="cannot be searched with words"):
        answer(Query([1], text=centres(1)[0]), corpus)
