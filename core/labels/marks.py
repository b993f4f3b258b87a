"""A concept's marks that are probably wrong, by cross-validation of the engine."""

import numpy as np
from scipy.special import logit

from core.labels.classes import Classes, Mistakes
from core.query.corpus import Corpus
from core.query.fitting import fit
from core.query.question import Options, Query
from core.query.tuning import TUNED
from core.query.vectors import Flags, Ids, Numbers, Scores, Vectors

_FOLDS = 5
_MOST_TAUGHT = 400  # Of each side. More change little, and training grows faster than they do.
_LEAST_FOR_CLASSES = 10  # Likewise.
_AT_ONCE = 4096


def wrong_marks(ids: Ids, sides: Classes, text: Vectors | None, corpus: Corpus) -> Mistakes:
    """`sides` has a label for each of the pictures: 1 if it is marked right, and otherwise 0.

    The engine finds small things in a picture's regions, and the regression learns from every mark.
    The mean of their logits does better than either.
    """
    is_right = sides.labels == 1
    logits = logit(_held_out(ids, is_right, sides.owners, text, corpus))
    if np.bincount(sides.labels, minlength=2).min() >= _LEAST_FOR_CLASSES:
        whole = np.diff(sides.held_out_logits(np.arange(len(ids))))[:, 0]
        logits = (logits + whole.clip(-16, 16)) / 2
    return Mistakes.of(np.arange(len(ids)), 1 - sides.labels, np.where(is_right, -logits, logits))


def _held_out(
    ids: Ids, is_right: Flags, groups: Numbers, text: Vectors | None, corpus: Corpus
) -> Scores:
    """That each shows the thing, by a model that saw no mark of its group; NaN without one."""
    random, found = np.random.default_rng(0), np.full(len(ids), np.nan)
    # Dealt in turn, the right ones first, so that every fold leaves some of those to learn from.
    order = np.lexsort((random.random(len(ids)), ~is_right))
    _, firsts, places = np.unique(groups[order], return_index=True, return_inverse=True)
    folds = np.argsort(np.argsort(firsts))[places] % _FOLDS
    for fold in np.unique(folds):
        taught, judged = order[folds != fold], order[folds == fold]
        right, wrong = (ids[taught[is_right[taught] == side]] for side in (True, False))
        if not len(right) and text is None:
            continue
        query = Query(right[:_MOST_TAUGHT].tolist(), wrong[:_MOST_TAUGHT].tolist(), text=text)
        model = fit(query, corpus, Options(), 0, None, TUNED).model
        for some in np.split(judged, range(_AT_ONCE, len(judged), _AT_ONCE)):
            found[some] = model.probabilities(ids[some], corpus.pictures)
    return found
