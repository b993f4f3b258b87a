"""From examples and words to an answer: train a classifier, scan once, rescore the best."""

from core.query.augmenting import augment, pool_copies
from core.query.classifier import Classifier
from core.query.engine import warm_up
from core.query.old_api import Query, fold, matches, rank, suggest, train
from core.query.vectors import Examples

__all__ = [
    "Classifier",
    "Examples",
    "Query",
    "augment",
    "fold",
    "matches",
    "pool_copies",
    "rank",
    "suggest",
    "train",
    "warm_up",
]
