"""From examples and words to a ranking: train a classifier, scan once, rescore the best."""

from core.query.augmenting import augment, pool_copies
from core.query.classifier import Classifier
from core.query.corpus import Corpus, Examples, Query
from core.query.duplicates import fold
from core.query.ranking import matches, rank, suggest
from core.query.training import train, warm_up

__all__ = [
    "Classifier",
    "Corpus",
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
